"""A causal language model in memory: it generates, or picks among choices, a batch at a time."""

import logging
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import transformers
from msgspec.structs import replace

from harness.core.calls import CallFailed, Reply, Request, Token
from harness.core.reasoning import split_reasoning
from harness.models.local.devices import compute_in_float32, placement
from harness.models.local.prefix_cache import PrefixCache
from harness.models.local.prompt import Tokens, encode
from harness.specs.model import ModelSpec

if TYPE_CHECKING:
    from harness.models.local.model import Sampling

BATCH_TOKENS = 16_384
"""Rows times their padded length, replies included. A longer request runs alone."""


@dataclass(eq=False)
class Task:
    prompt: Tokens
    choices: dict[str, Tokens]
    opening: str
    sampling: "Sampling"
    length: int
    """The most tokens that a row of it can come to."""


class Network:
    def __init__(self, spec: ModelSpec) -> None:
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        transformers.logging.set_verbosity_error()
        transformers.logging.set_tqdm_hook(
            lambda bar, args, kw: bar(*args, **kw | {"disable": True})
        )
        source = spec.model
        if source.startswith((".", "/", "~")):
            source = str(Path(source).expanduser().resolve(strict=True))
        device, dtype = placement()
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            source, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
        if missing := report["missing_keys"]:  # They would be filled in at random.
            raise ValueError(f"its files lack weights, such as {min(missing)}")
        if device == "cpu" and dtype != torch.bfloat16:
            compute_in_float32(model)
        self._model = model.to(device)
        self._prefix_cache = PrefixCache(self._model)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            source, trust_remote_code=False
        )
        self._chat = spec.api == "chat" and bool(self._tokenizer.chat_template)
        self._context: int = getattr(
            model.config.get_text_config(),
            "max_position_embeddings",
            self._tokenizer.model_max_length,
        )
        ends = model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self._ends = {*ends, self._tokenizer.eos_token_id} - {None}

    def prepare(self, request: Request, sampling: "Sampling") -> Task:
        prompt, choices, opening = encode(
            self._tokenizer, request.prompt, request.choices, self._chat
        )
        room = self._context - len(prompt)
        longest = max(map(len, choices.values()), default=1)
        if room < longest:
            raise CallFailed(
                f"the prompt has {len(prompt):,} tokens, which leaves no room for a reply "
                f"in the model's context of {self._context:,}"
            )
        seeded = sampling.seed is not None and sampling.temperature != 0
        # Each prompt and repeat draws its own numbers, or their samples would be correlated.
        seed = hash((sampling.seed, request.draw, prompt)) if seeded else None
        sampling = replace(sampling, max_tokens=min(sampling.max_tokens, room), seed=seed)
        length = len(prompt) + (longest if choices else sampling.max_tokens)
        return Task(prompt, choices, opening, sampling, length)

    def next_batch(self, waiting: list[Task]) -> list[Task]:
        """The oldest task, and those of its kind that are nearest to it in length."""
        first = waiting[0]
        # A seed repeats only in a batch of one. On a CPU, one prompt to pick for fills the cores.
        is_on_cpu = self._model.device.type == "cpu"
        is_seeded = first.sampling.seed is not None
        runs_alone = is_on_cpu if first.choices else is_seeded
        if runs_alone:
            return [first]
        kind = bool(first.choices), first.sampling
        alike = [task for task in waiting if (bool(task.choices), task.sampling) == kind]
        alike.sort(key=lambda task: abs(task.length - first.length))
        while len(alike) > 1 and len(alike) * max(task.length for task in alike) > BATCH_TOKENS:
            alike.pop()
        return alike

    def run(self, tasks: list[Task], abandoned: Callable[[], bool]) -> list[Reply]:
        def check(*_: object) -> None:
            if abandoned():
                raise RuntimeError("interrupted")

        # Before every layer, since reading one long prompt can take minutes.
        layers = [m for m in self._model.modules() if isinstance(m, torch.nn.ModuleList)]
        hooks = [layer.register_forward_pre_hook(check) for stack in layers for layer in stack]
        try:
            with torch.inference_mode():
                return self._pick(tasks) if tasks[0].choices else self._generate(tasks)
        finally:
            for hook in hooks:
                hook.remove()

    def _padded(self, rows: list[Tokens]) -> dict[str, Any]:
        width = max(map(len, rows))
        # A row's own first token pads it, so that a repetition penalty finds nothing new.
        ids = [row[:1] * (width - len(row)) + row for row in rows]
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
        return {
            "input_ids": torch.tensor(ids, device=self._model.device),
            "attention_mask": torch.tensor(mask, device=self._model.device),
        }

    def _generate(self, tasks: list[Task]) -> list[Reply]:
        sampling = tasks[0].sampling
        stops = (sampling.stop,) if isinstance(sampling.stop, str) else sampling.stop
        inputs = self._padded([task.prompt for task in tasks])
        width = inputs["input_ids"].shape[1]
        replies: dict[int, Reply] = {}

        def finished(ids: Any, *_: object, **__: object) -> Any:
            for row, new in enumerate(ids[:, width:].tolist()):
                if row not in replies and (reply := self._ended(tasks[row], new, stops)):
                    replies[row] = reply
            return torch.tensor([row in replies for row in range(len(tasks))], device=ids.device)

        options: dict[str, Any] = {"top_k": self._model.generation_config.top_k or 0}
        if sampling.top_p is not None:
            options |= {"do_sample": True, "top_p": sampling.top_p}
        if sampling.temperature is not None:
            options |= {"do_sample": sampling.temperature > 0, "temperature": sampling.temperature}
        with torch.random.fork_rng(enabled=sampling.seed is not None):
            if sampling.seed is not None:
                torch.manual_seed(sampling.seed)
            self._model.generate(
                **inputs,
                **options,
                max_new_tokens=sampling.max_tokens,
                num_beams=1,
                use_cache=True,  # Some checkpoints keep the `false` that they were trained with.
                stopping_criteria=[finished],
            )
        return [replies[row] for row in range(len(tasks))]

    def _ended(self, task: Task, new: list[int], stops: tuple[str, ...]) -> Reply | None:
        done = new[-1] in self._ends
        full = len(new) == task.sampling.max_tokens
        if not (done or full or stops):
            return None
        text = self._decode(new[:-1] if done else new, task.opening)
        if found := [text.index(stop) for stop in stops if stop in text]:
            text = text[: min(found)]
            done = True
        if not (done or full):
            return None
        return Reply(
            task.opening + text,
            cut_off=not done,
            input_tokens=len(task.prompt),
            output_tokens=len(new),
            cost_usd=0.0,
        )

    def _decode(self, tokens: list[int], opening: str) -> str:
        """Special tokens are left out, except in a reply with reasoning, which they may delimit."""
        whole: str = self._tokenizer.decode(tokens)
        _, reasoning = split_reasoning(whole)
        if opening or reasoning:
            return whole
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _pick(self, tasks: list[Task]) -> list[Reply]:
        forks = [_forks(task.choices.values()) for task in tasks]
        # The row for the longest path gives the logits at each shorter one too.
        rows = [
            (number, path)
            for number, paths in enumerate(forks)
            for path in sorted(paths - {path[:-1] for path in paths if path})
        ]
        following: list[dict[Tokens, Any]] = [{} for _ in tasks]
        step = max(1, BATCH_TOKENS // max(task.length for task in tasks)) if len(tasks) > 1 else 1
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            texts = [tasks[number].prompt + path for number, path in some]
            logits = self._last_logits(texts, 1 + max(len(path) for _, path in some)).cpu()
            for row, (number, path) in enumerate(some):
                for depth in range(len(path) + 1):
                    at = logits[row, depth - len(path) - 1]
                    following[number][path[:depth]] = at.double().log_softmax(-1)
        return list(map(_likeliest, tasks, following))

    def _last_logits(self, rows: list[Tokens], count: int) -> Any:
        if len(rows) == 1:
            return self._prefix_cache.logits(rows[0], count)
        inputs = self._padded(rows)
        positions = (inputs["attention_mask"].cumsum(-1) - 1).clamp(min=0)
        return self._model(
            **inputs, position_ids=positions, logits_to_keep=count, use_cache=False
        ).logits


def _forks(choices: Collection[Tokens]) -> set[Tokens]:
    """The beginnings that two choices share, after which the next token must be weighed."""
    shared = Counter(choice[:n] for choice in choices for n in range(len(choice) + 1))
    return {(), *(path for path, count in shared.items() if count > 1)}


def _likeliest(task: Task, following: dict[Tokens, Any]) -> Reply:
    """`following` has the next token's log-probabilities at each fork."""
    scores = []
    for choice in task.choices.values():
        score = sum(
            following[choice[:n]][t] for n, t in enumerate(choice) if choice[:n] in following
        )
        if choice in following:  # "1" is the choice only if it does not go on to "10".
            size = len(choice)
            onward = [c[size] for c in task.choices.values() if c[:size] == choice and c[size:]]
            others = following[choice].clone()
            others[onward] = -torch.inf
            score += others.logsumexp(-1)
        scores.append(score)
    normalised = torch.stack(scores).log_softmax(-1)
    if normalised.isnan().any():
        raise RuntimeError("its logits are not numbers")
    chances = dict(zip(task.choices, normalised.tolist(), strict=True))
    best = max(chances, key=chances.__getitem__)
    size = len(task.choices[best])
    return Reply(
        best,
        input_tokens=len(task.prompt),
        output_tokens=size,
        cost_usd=0.0,
        tokens=(Token(best, chances),),
    )
