"""Takes the manual's pictures of the viewer, on an invented help desk. Needs Chromium on PATH."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import sync_playwright

import harness

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
_PAGES = {
    "viewer-run": "/run/help-desk?by=topic",
    "viewer-label": "/label/help-desk?grader=helpful",
    "viewer-conversation": "/sample/refunds?id=order-4821",
}
_TOPICS = {
    "billing": (
        "Why was I charged twice for order {}?",
        "One charge is a hold, and ends in 3 days.",
    ),
    "returns": ("Can I still return order {}?", "Yes, within 30 days. I have sent you a label."),
    "shipping": ("Where is order {}?", "It left our warehouse today, and arrives on Friday."),
}
_JUDGE = "py:manual.pictures.judge"
_CURT = "Please see our help pages."
_HELPFUL = {
    "question": "Does the answer solve the customer's problem?",
    "prompt": "Customer: {input}\nAnswer: {completion}\nDoes it solve the problem?",
    "choice_strings": ["Yes", "No"],
    "choice_scores": {"Yes": 1, "No": 0},
}


def judge(prompt: object) -> str:
    return "No" if _CURT in str(prompt) else "Yes"


def _help_desk() -> None:
    luck = random.Random(1)
    rows = []
    for order in range(4000, 4240):
        topic = luck.choice(list(_TOPICS))
        question, answer = _TOPICS[topic]
        if luck.random() < (0.45 if topic == "billing" else 0.1):
            answer = _CURT
        opening = f"About order {order}: " if luck.random() < 0.9 else ""
        rows.append({"id": order, "topic": topic, "input": question.format(order)})
        rows[-1]["completion"] = opening + answer
    graders = {
        "helpful": {"type": "judge", "spec": _HELPFUL},
        "names-the-order": {"expr": "id | string in completion"},
    }
    spec = {"name": "help-desk", "graders": graders}
    run = harness.run(spec, data=rows, judge=_JUDGE, out="runs/help-desk", progress=False)
    harness.labels(run, n=60, grader="helpful", output="sheet.jsonl")
    sheet = map(json.loads, Path("sheet.jsonl").read_text().splitlines())
    filled = [row | {"choice": "No" if luck.random() < 0.1 else judge(row)} for row in sheet]
    harness.labels(run, add=filled, grader="helpful", annotator="script")


def _call(name: str, arguments: dict[str, Any], result: str) -> list[dict[str, Any]]:
    call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


def _refund() -> None:
    messages = [
        {"role": "system", "content": "You run a shop's help desk."},
        {"role": "user", "content": "The lamp in order 4821 arrived broken."},
        *_call("find_order", {"order": 4821}, '{"item": "desk lamp", "paid": 40}'),
        *_call("refund", {"order": 4821, "amount": 400}, "ok"),
        {"role": "assistant", "content": "I am sorry about the lamp. I have refunded it."},
    ]
    expected = [
        {"name": "find_order", "arguments": {"order": 4821}},
        {"name": "refund", "arguments": {"order": 4821, "amount": 40}},
    ]
    rows = [{"id": "order-4821", "messages": messages, "expected_calls": expected}]
    spec = {"name": "refunds", "grader": {"type": "tool_calls"}}
    harness.run(spec, data=rows, out="runs/refunds", progress=False)


def _photograph() -> None:
    command = [str(Path(sys.executable).with_name("harness")), "view", "--port", "0", "--no-open"]
    as_ana = os.environ | {"LOGNAME": "ana"}
    with subprocess.Popen(command, env=as_ana, stderr=subprocess.PIPE, text=True) as viewer:
        try:
            assert viewer.stderr
            address = re.search(r"(http://\S+)/\?(token=\S+)", viewer.stderr.readline())
            assert address
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 860})
                for name, path in _PAGES.items():
                    page.goto(f"{address[1]}{path}&{address[2]}")
                    page.screenshot(path=IMAGES / f"{name}.png")
        finally:
            viewer.terminate()


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        _help_desk()
        _refund()
        _photograph()
