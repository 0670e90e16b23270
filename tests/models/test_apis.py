"""What each API is sent, and what is read from its replies."""

import random

import msgspec
import pytest
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from harness.core.calls import CallFailed, Reply, Request, Token
from harness.errors import HarnessError
from tests.conftest import KEY
from tests.models.asking import ask, ask_all, spec
from tests.models.scripted import scripted

CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q": 1}'}}
TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CHAT = [
    {"role": "system", "name": "example_user", "content": "Hello"},
    {"role": "user", "content": [{"type": "text", "text": "Where?"}, IMAGE]},
    {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning": "private"},
    {"role": "tool", "tool_call_id": "c1", "content": "No map", "is_error": True},
]


def response(*output, **fields):
    return {"status": "completed", "output": list(output), **fields}


def message(text, **fields):
    part = {"type": "output_text", "text": text, "annotations": [], **fields}
    return {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }


def through_responses(body, request="hi", **entry):
    with scripted(lambda call: call.path == "/v1/responses" and body) as server:
        model = spec(base_url=server.url, api="responses", retries=0, **entry)
        return ask(request, model), server.calls[-1].body


def test_chat_gets_tools_and_images_but_not_our_own_keys(serve):
    server = serve({"reply": "Here"})
    ask(Request(CHAT, {"tools": [TOOL]}))
    [sent] = server.requests
    assert sent["tools"] == [TOOL] and sent["messages"] == [
        *CHAT[:2],
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "No map"},
    ]


@pytest.mark.parametrize("arguments", ['{"q": 1}', {"q": 1}])
def test_tool_calls_are_recorded_and_cached(serve, arguments):
    call = CALL | {"index": 0, "function": {"name": "find", "arguments": arguments}}
    serve({"finish_reason": "tool_calls", "message": {"tool_calls": [call]}})
    assert [ask(cache="all").tool_calls for _ in range(2)] == [[CALL]] * 2


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": f"Hm {KEY}"}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": f"Hm {KEY}"},
        {"reasoning": f"Hm {KEY}"},
        {"content": [THINKING, {"type": "text", "text": "No"}]},
        {"content": [THINKING | {"thinking": f"Hm {KEY}"}, {"type": "text", "text": "No"}]},
    ],
)
def test_reasoning_is_recorded_apart_from_the_answer(serve, fields):
    serve({"reply": "No", "message": fields})
    reply = ask(role="judge")
    assert (reply.text, reply.reasoning) == ("No", "Hm [key]")


def test_the_text_api_gets_calls_as_text_and_refuses_what_text_cannot_hold(serve):
    server = serve()
    requests = [Request(CHAT[2:]), Request(CHAT), Request("hi", {"tools": [TOOL]})]
    outcomes = ask_all(requests, spec(api="completions"))
    assert [type(outcome) for outcome in outcomes] == [Reply, CallFailed, HarnessError]
    [sent] = server.requests
    assert 'find({"q": 1})' in sent["prompt"] and "No map" in sent["prompt"]


def test_a_responses_request_has_the_form_that_the_sdk_describes():
    schema = {"name": "verdict", "strict": True, "schema": {"type": "object"}}
    settings = {
        "max_completion_tokens": 50,
        "reasoning_effort": "low",
        "verbosity": "low",
        "logprobs": True,
        "top_logprobs": 5,
        "tools": [TOOL],
        "tool_choice": {"type": "function", "function": {"name": "find"}},
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    _, sent = through_responses(response(message("Yes")), Request(CHAT, settings))
    image = {"type": "input_image", "image_url": IMAGE["image_url"]["url"], "detail": "auto"}
    assert sent == {
        "model": "fake",
        "input": [
            {"role": "system", "content": "example_user: Hello"},
            {"role": "user", "content": [{"type": "input_text", "text": "Where?"}, image]},
            {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"q": 1}'},
            {"type": "function_call_output", "call_id": "c1", "output": "No map"},
        ],
        "store": False,
        "max_output_tokens": 50,
        "reasoning": {"effort": "low"},
        "text": {"verbosity": "low", "format": {"type": "json_schema", **schema}},
        "include": ["message.output_text.logprobs"],
        "top_logprobs": 5,
        "tools": [{"type": "function", "strict": False, **TOOL["function"]}],
        "tool_choice": {"type": "function", "name": "find"},
    }
    described = TypeAdapter(ResponseCreateParamsNonStreaming)
    checked = described.validate_python(sent)
    assert checked.keys() == sent.keys() and list(checked["tools"]) == sent["tools"]


def test_a_responses_reply_is_read_whole():
    place = {"token": "Yes", "logprob": -0.5, "bytes": [], "top_logprobs": []}
    body = response(
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm"}]},
        message("Yes", logprobs=[place]),
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
    )
    rest = {"id": "r", "created_at": 0, "model": "m", "object": "response", "tool_choice": "auto"}
    Response.model_validate(body | rest | {"parallel_tool_calls": True, "tools": []})
    usage = {"input_tokens": 7, "output_tokens": 3}
    reply, _ = through_responses(body | {"usage": usage}, price={"input": 1e6, "output": 0})
    tokens = (Token("Yes", {"Yes": -0.5}),)
    assert reply == Reply("Yes", False, 7, 3, 7, tokens=tokens, reasoning="Hm", tool_calls=[CALL])


def test_how_a_response_ends():
    def ending(status, reason=None):
        body = response(
            message("So"), status=status, incomplete_details=reason and {"reason": reason}
        )
        return through_responses(body)[0]

    assert ending("incomplete", "max_output_tokens") == Reply("So", cut_off=True)
    assert "content filter" in str(ending("incomplete", "content_filter"))
    assert "broke off" in str(ending("failed"))


def test_the_responses_api_is_used_once_a_server_asks_for_it():
    def answer(call):
        if call.path == "/v1/chat/completions":
            return 404, {"error": {"message": "This model is only supported in v1/responses."}}
        if call.body and "text" in call.body:
            return 400, {"error": {"message": "No.", "param": "text.format.type"}}
        return call.body and response(message("Yes"))

    request = Request("hi", defaults={"response_format": {"type": "json_object"}})
    with scripted(answer) as server:
        replies = ask_all([request] * 2, spec(base_url=server.url))
    assert replies == [Reply("Yes", dropped=("response_format",))] * 2
    posted = [call.path for call in server.calls if call.body]
    assert posted == ["/v1/chat/completions", *["/v1/responses"] * 3]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_no_damaged_reply_ends_in_a_traceback(api):
    rng = random.Random(0)
    said = {"content": [THINKING], "reasoning": "Hm", "tool_calls": [CALL]}
    whole = response(
        message("Yes", logprobs=[{"token": "Yes", "logprob": -1}]),
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
        {"type": "reasoning", "summary": [{"text": "Hm"}]},
        choices=[{"message": said, "finish_reason": "stop"}],
        usage={"input_tokens": 5, "output_tokens": 1, "input_tokens_details": {"cached_tokens": 9}},
        service_tier="flex",
    )

    def damaged(value):
        if rng.random() < 0.07:
            return rng.choice([None, True, 3, "", "\udc80", [], [1], {}, {"a": 1}])
        if isinstance(value, dict):
            return {key: damaged(inner) for key, inner in value.items()}
        return list(map(damaged, value)) if isinstance(value, list) else value

    with scripted(lambda call: (200, damaged(whole))) as server:
        outcomes = ask_all(["hi"] * 200, spec("gpt-5.4", base_url=server.url, api=api, retries=0))
    replies = [outcome for outcome in outcomes if isinstance(outcome, Reply)]
    assert 50 < len(replies) < 200
    assert msgspec.json.decode(msgspec.json.encode(replies), type=list[Reply]) == replies
