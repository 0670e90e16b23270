import asyncio
import math
import os
import sys

import pytest

from harness.core.calls import CallFailed, Request
from harness.core.reasoning import split_reasoning
from harness.errors import HarnessError
from harness.models.local.model import LocalModel, Sampling
from harness.specs.model import ModelSpec

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # As a run does before it imports torch.
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from harness.models.local import network as local_network  # noqa: E402

pytestmark = pytest.mark.local_model

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FRANCE = "What is the capital of France?"
PROMPTS = ["Hi", FRANCE, "Name three things that a baker might need, and say why for each."]


def spec(model=SMALL, **fields):
    return ModelSpec(name=f"hf:{model}", provider="hf", model=str(model), **fields)


def ask(model, *requests):
    """Each request's reply, or the error that it raised."""

    async def together():
        return await asyncio.gather(*map(model.reply, requests), return_exceptions=True)

    return asyncio.run(together())


@pytest.fixture(scope="module")
def small():
    """In float32, where a batch's rounding is too slight to hide a fault."""
    model = LocalModel(spec())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local_network, "placement", lambda: ("cpu", torch.float32))
        model._load()
    yield model
    asyncio.run(model.close())


@pytest.fixture(scope="module")
def base_folder(tmp_path_factory):
    """A tiny model with learned positions, a context of 32 and no chat template."""
    folder = tmp_path_factory.mktemp("base")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL)
    tokenizer.chat_template = None
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"n_positions": 32, "n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    config = transformers.GPT2Config(vocab_size=len(tokenizer), eos_token_id=2, **shape)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


@pytest.fixture
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMALL)


def test_replies_say_how_they_ended(small):
    whole, cut, stopped = ask(
        small,
        Request(FRANCE, {"max_tokens": 8}),
        Request(FRANCE, {"max_tokens": 2}, defaults={"max_tokens": 30, "reasoning_effort": "low"}),
        Request(FRANCE, {"stop": [" is", "of Fr"]}),
    )
    assert (whole.text, whole.cut_off) == ("The capital of France is Paris.", False)
    assert (whole.input_tokens, whole.output_tokens, whole.cost_usd) == (37, 8, 0.0)
    assert (cut.text, cut.cut_off, cut.dropped) == ("The capital", True, ("reasoning_effort",))
    assert (stopped.text, stopped.cut_off, stopped.output_tokens) == ("The capital ", False, 4)


def test_batches_keep_to_the_budget_and_change_no_reply(small, monkeypatch):
    sizes, run = [], small._network.run
    monkeypatch.setattr(small._network, "run", lambda t, a: sizes.append(len(t)) or run(t, a))
    requests = [Request(prompt, {"max_tokens": 10}) for prompt in PROMPTS]
    together = ask(small, *requests)
    monkeypatch.setattr(local_network, "BATCH_TOKENS", 10)
    assert ask(small, *requests) == together
    assert sizes == [3, 1, 1, 1]


def test_a_seed_repeats_a_draw_whatever_else_is_waiting(small):
    params = {"max_tokens": 5, "temperature": 1.5, "seed": 7}
    [alone] = ask(small, Request("Say anything.", params))
    other_draw, again = ask(
        small, Request("Say anything.", params, draw=(1, 0)), Request("Say anything.", params)
    )
    assert again.text == alone.text != other_draw.text


def test_picks_the_likelier_choice(small):
    [reply] = ask(small, Request(FRANCE, {"logprobs": True}, choices=("Madrid", "Paris", "Oslo")))
    [token] = reply.tokens
    assert reply.text == token.text == "Paris"
    assert sum(map(math.exp, token.alternatives.values())) == pytest.approx(1)


def test_choices_that_begin_alike_get_their_own_probabilities(small):
    network, prompt = small._network, "What is 5 + 5? Give only the number."
    ids = network.prepare(Request(prompt), Sampling()).prompt
    digit = network._tokenizer.convert_tokens_to_ids

    def p(token, after=""):
        with torch.inference_mode():
            logits = network._model(torch.tensor([[*ids, *map(digit, after)]])).logits
        return logits[0, -1].softmax(-1)[digit(token)].item()

    one, ten, two = p("1"), p("0", "1"), p("2")
    exact = {"1": one * (1 - ten), "10": one * ten, "9": p("9")}
    exact |= {"20": two * p("0", "2"), "25": two * p("5", "2")}
    [reply] = ask(small, Request(prompt, choices=tuple(exact)))
    expected = {choice: math.log(chance / sum(exact.values())) for choice, chance in exact.items()}
    assert reply.tokens[0].alternatives == pytest.approx(expected, abs=1e-3)
    assert reply.text == max(exact, key=exact.get)


def test_padding_does_not_move_a_pick(base_folder, monkeypatch):
    monkeypatch.setattr(local_network, "placement", lambda: ("cpu", torch.float32))
    network = local_network.Network(spec(base_folder))
    menus = [("Yes", "No"), ("1", "10", "2", "21"), ("very good", "very bad", "fair")]
    requests = [Request(p, choices=menu) for p, menu in zip(PROMPTS, menus, strict=True)]
    tasks = [network.prepare(request, Sampling()) for request in requests]
    for task, batched in zip(tasks, network.run(tasks, lambda: False), strict=True):
        [alone] = network.run([task], lambda: False)
        expected = pytest.approx(alone.tokens[0].alternatives, abs=1e-4)
        assert batched.tokens[0].alternatives == expected


def test_a_prompt_that_cannot_be_read_fails_alone(base_folder):
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}]
    prompts = ["word " * 40, "", picture, "\ud800", "one two", "a a a a a a a a a a"]
    *failed, short, longer = ask(LocalModel(spec(base_folder)), *map(Request, prompts))
    assert [type(error) for error in failed] == [CallFailed] * 4
    assert "context of 32" in str(failed[0])
    assert [(r.output_tokens, r.cut_off) for r in (short, longer)] == [(30, True), (22, True)]


def test_the_models_own_parameters_win(base_folder):
    model = LocalModel(spec(base_folder, params={"max_tokens": 3}))
    assert ask(model, Request("Hi", {"max_tokens": 9}))[0].output_tokens == 3


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"temprature": 0}, "did you mean 'temperature'"),
        ({"logprobs": True}, "no parameter 'logprobs'"),
        ({"max_tokens": 0}, "`max_tokens`"),
        ({"temperature": "warm"}, "`temperature`"),
        ({"stop": [""]}, "`stop"),
    ],
)
def test_a_wrong_parameter_stops_the_run(params, message):
    [error] = ask(LocalModel(spec()), Request("Hi", params))
    assert isinstance(error, HarnessError)
    assert message in str(error)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(HarnessError, match=r"pip install '\.\[local\]'"):
        LocalModel(spec())


def test_a_folder_that_is_no_whole_model_is_refused(base_folder, tmp_path):
    deeper = transformers.AutoModelForCausalLM.from_pretrained(base_folder)
    deeper.config.n_layer = 2
    deeper.save_pretrained(tmp_path / "deeper")
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}'
    )
    for folder, cause in [("deeper", "lack weights"), ("own", "custom code"), ("gone", "No such")]:
        errors = ask(LocalModel(spec(tmp_path / folder)), Request("Hi"), Request("Ho"))
        assert [type(error) for error in errors] == [HarnessError] * 2
        assert cause in errors[0].problems[0].cause


def test_tools_are_refused_and_a_default_response_format_is_left_out(small):
    refused, picked = ask(
        small,
        Request("Hi", {"tools": [{"type": "function", "function": {"name": "search"}}]}),
        Request(FRANCE, defaults={"response_format": {"type": "json_object"}}, choices=("A", "B")),
    )
    assert isinstance(refused, HarnessError)
    assert "cannot be given tools" in str(refused)
    assert picked.dropped == ("response_format",)


def test_a_reply_gets_back_the_tag_that_its_template_opened(small, monkeypatch):
    tokenizer = small._network._tokenizer
    monkeypatch.setattr(tokenizer, "chat_template", tokenizer.chat_template + "{{ '<think>\\n' }}")
    [reply] = ask(small, Request(FRANCE, {"max_tokens": 3}))
    assert reply.text.startswith("<think>\n")
    answer, reasoning = split_reasoning(reply.text)
    assert not answer
    assert reasoning


@pytest.mark.parametrize(
    ("opening", "written", "parts"),
    [
        ("[THINK]", "Hm.[/THINK]Paris", ("Paris", "Hm.")),
        ("", "[THINK]Hm.[/THINK]Paris", ("Paris", "Hm.")),
        ("", "<|im_start|>Paris", ("Paris", "")),
    ],
)
def test_special_tokens_stay_where_they_delimit_reasoning(
    small, tokenizer, monkeypatch, opening, written, parts
):
    tokenizer.add_tokens(["[THINK]", "[/THINK]"], special_tokens=True)
    monkeypatch.setattr(small._network, "_tokenizer", tokenizer)
    task = local_network.Task((1,), {}, opening, Sampling(), 99)
    reply = small._network._ended(task, [*tokenizer.encode(written), tokenizer.eos_token_id], ())
    assert split_reasoning(reply.text) == parts


def test_a_judge_reads_only_what_the_last_prompt_did_not_hold(small):
    read, embedding = [], small._network._model.get_input_embeddings()
    requests = [Request(f"{FRANCE} {end}", choices=("Yes", "No")) for end in ("Paris", "Rome")]
    small._network._prefix_cache.clear()
    with embedding.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].shape[1])):
        first, _ = ask(small, *requests)
    assert read == [first.input_tokens, 7]


def test_a_cancelled_request_stops_computing_and_the_next_is_served(small):
    passes = []

    async def interrupt():
        long = asyncio.ensure_future(small.reply(Request("Write a long essay on rivers.")))
        while not passes:
            await asyncio.sleep(0.01)
        long.cancel()
        return await small.reply(Request(FRANCE, {"max_tokens": 1}))

    with small._network._model.register_forward_hook(lambda *_: passes.append(1)):
        assert asyncio.run(interrupt()).text == "The"
    assert len(passes) < 20
