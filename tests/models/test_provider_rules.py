"""Providers behave as their own types and documents say."""

import json
from typing import get_args

import pytest
from openai.types.chat.chat_completion import Choice
from openai.types.responses import ResponseOutputMessage, ResponseStatus
from openai.types.responses.response import IncompleteDetails

import harness
from harness.core.calls import CallFailed, Request
from harness.models.prices import cost_usd
from tests.conftest import write
from tests.models.asking import ask, error, spec
from tests.models.scripted import scripted
from tests.models.test_apis import CHAT, TOOL, message, response

ANSWERED, CUT_OFF, FAILED = "answered", "cut off", "failed"


def listed(model, field):
    """The values that the SDK allows for a field, which may be optional."""
    kinds = get_args(model.model_fields[field].annotation)
    return set(kinds if isinstance(kinds[0], str) else get_args(kinds[0]))


def reply_to(body, api):
    with scripted(lambda call: call.body and body) as server:
        return ask(model=spec(base_url=server.url, api=api, retries=0))


def outcomes(bodies, api):
    replies = {name: reply_to(body, api) for name, body in bodies.items()}
    return {
        name: FAILED if isinstance(reply, CallFailed) else CUT_OFF if reply.cut_off else ANSWERED
        for name, reply in replies.items()
    }


def test_each_finish_reason_is_handled():
    bodies = {
        reason: {"choices": [{"message": {"content": "x"}, "finish_reason": reason}]}
        for reason in listed(Choice, "finish_reason")
    }
    answered = dict.fromkeys(["stop", "tool_calls", "function_call"], ANSWERED)
    assert outcomes(bodies, "chat") == answered | {
        "length": CUT_OFF,
        "content_filter": FAILED,
    }


def test_each_status_of_a_response_is_handled():
    bodies = {status: response(message("x"), status=status) for status in get_args(ResponseStatus)}
    failed = dict.fromkeys(["failed", "in_progress", "cancelled", "queued"], FAILED)
    expected = failed | {"completed": ANSWERED, "incomplete": CUT_OFF}
    assert outcomes(bodies, "responses") == expected


def test_each_reason_for_an_incomplete_response_is_handled():
    bodies = {
        reason: response(status="incomplete", incomplete_details={"reason": reason})
        for reason in listed(IncompleteDetails, "reason")
    }
    early = ["max_output_tokens", "max_messages", "steered", "reasoning_deadline_exceeded"]
    expected = dict.fromkeys(early, CUT_OFF) | {"content_filter": FAILED}
    assert outcomes(bodies, "responses") == expected


def test_only_the_final_phase_is_the_answer():
    phases = sorted(listed(ResponseOutputMessage, "phase"))
    body = response(*(message(each) | {"phase": each} for each in phases))
    reply = reply_to(body, "responses")
    assert (reply.text, reply.reasoning) == ("final_answer", "commentary")
    assert phases == ["commentary", "final_answer"]


def test_a_tool_call_in_an_early_turn_ends_the_chat(serve):
    server = serve({"reply": "{}"})
    rows = [{"turns": ["Find it.", "Thanks."], "ideal": "x"}]
    [record] = harness.run({"grader": {"type": "exact"}, "tools": [TOOL]}, "m", data=rows)
    assert (record.status, len(server.requests)) == ("graded", 1)
    assert record.sample["messages"][-1]["tool_calls"]


def test_a_malformed_tool_call_is_a_wrong_answer(serve):
    refusal = error(400, "Failed to call a function.", code="tool_use_failed")
    serve(refusal | {"contains": "hard"}, {"reply": "x"})
    rows = [{"input": text, "ideal": "x"} for text in ("easy", "hard")]
    assert harness.run({"grader": {"type": "exact"}}, "m", data=rows).score == 0.5


def test_tool_calls_are_signed_for_a_server_that_asks(serve):
    refusal = error(400, "Function call is missing a thought_signature in functionCall parts.")
    server = serve(refusal | {"times": 1}, {"reply": "x"})
    assert ask(Request(CHAT)).text == "x"
    assert ["thought_signature" in json.dumps(each) for each in server.requests] == [False, True]


def test_other_spellings_have_the_same_price():
    def price(name, **entry):
        return cost_usd(spec(name, **entry), 1000, 1000)

    model = "mistralai/Mixtral-8x7B-Instruct-v0.1"
    new, old = (price(model, base_url=f"https://api.together.{end}/v1") for end in ("ai", "xyz"))
    assert new == old > 0
    assert price("gemini:models/gemini-2.5-flash") == price("gemini:gemini-2.5-flash") > 0


def test_variants_that_a_provider_cannot_tell_apart_are_refused():
    efforts = {name: {"params": {"reasoning_effort": name}} for name in ("low", "high")}
    quiz = {"grader": {"type": "exact"}, "variants": efforts}
    data = write("d.jsonl", [{"input": "q", "ideal": "x"}])
    with pytest.raises(harness.HarnessError, match="ignores `reasoning_effort`"):
        harness.dry_run(quiz, "anthropic:claude-sonnet-4-5", data=data)
    assert harness.dry_run(quiz, "gpt-5", data=data).samples == 2
