"""A scripted server that plays the guides' models and judges, errors and all."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import log
from threading import Thread
from typing import Any, NamedTuple

_SKILL = {"small-model": 0.45, "large-model": 0.92}
_FENCED = re.compile(r"<(([a-z]+\d?)[\w-]*)>\n(.*?)\n</\1>", re.DOTALL)


_RETURN = re.compile(r"Order \d+ arrived on (\d+ \w+ \d+), with (\d+) days")
_BAKERY = re.compile(r"(\d+) trays of (\d+) rolls, and (\d+)")
_DATE = "%d %B %Y"


class _Task(NamedTuple):
    question: str
    right: str
    wrong: str
    wording: str


def _task_in(text: str) -> _Task | None:
    """One of the guides' questions that have a right answer."""
    if found := _RETURN.search(text):
        last = datetime.strptime(found[1], _DATE) + timedelta(int(found[2]))
        right, late = (day.strftime(_DATE) for day in (last, last + timedelta(1)))
        return _Task(found[0], right, late, "You can return it until {}.")
    if found := _BAKERY.search(text):
        baked = int(found[1]) * int(found[2])
        return _Task(found[0], str(baked - int(found[3])), str(baked), "The answer is {}.")
    return None


def reply(model: str, prompt: str) -> tuple[str, float | None]:
    """The text, and for a judge with a reference its probability of Yes."""
    fields = {name: text for _, name, text in _FENCED.findall(prompt)}
    task = _task_in(fields.get("input", prompt))
    right = task.right if task else ""
    if "completion2" in fields:
        first, second = (right in fields[name] for name in ("completion1", "completion2"))
        return "Tie" if first == second else "1" if first else "2", None
    if "ideal" in fields:
        # This judge is too kind to a wrong date, but less sure of it than of a right one.
        answer = fields["completion"]
        luck = _luck(answer, fields.get("input", ""))
        is_number = bool(task and re.search(r"\d", answer))
        sure = 0.9 + luck / 11 if fields["ideal"] in answer else 0.85 * luck if is_number else 0.01
        return "Yes" if sure > 0.5 else "No", sure
    if fields or "Verdict" in prompt or "your choice" in prompt:
        flaws = ("Read the manual", "refunded $200", "leave my car")
        return "No" if any(flaw in prompt for flaw in flaws) else "Yes", None
    if task:
        skill = _SKILL.get(model, 0.7) + 0.08 * ("twice" in prompt)
        difficulty = _luck(task.question) * 0.8 + _luck(task.question, model) * 0.2
        return task.wording.format(task.right if difficulty < skill else task.wrong), None
    return "Read the manual." if "again" in prompt else "Gladly. Here is how.", None


def _luck(*texts: str) -> float:
    return int.from_bytes(sha256(repr(texts).encode()).digest()[:4]) / 2**32


def _completion(request: dict[str, Any]) -> dict[str, Any]:
    prompt = "\n".join(str(message["content"]) for message in request["messages"])
    text, sure = reply(request["model"], prompt)
    choice: dict[str, Any] = {"message": {"content": text}, "finish_reason": "stop"}
    if sure and request.get("logprobs"):
        odds = {"Yes": log(sure), "No": log(1 - sure)}
        top = [{"token": token, "logprob": logprob} for token, logprob in odds.items()]
        token = {"token": text, "logprob": odds[text], "top_logprobs": top}
        choice["logprobs"] = {"content": [token]}
    usage = {"prompt_tokens": len(prompt) // 4 + 4, "completion_tokens": len(text) // 4 + 1}
    return {"choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(_completion(request)).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def serving() -> Iterator[str]:
    with _Server(("127.0.0.1", 0), _Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
