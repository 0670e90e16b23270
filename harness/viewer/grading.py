"""What a page shows of a grade, beyond what the record stores."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from harness.core.messages import Prompt
from harness.core.records import Sample
from harness.errors import HarnessError
from harness.graders.judges.prompt import JudgePrompt
from harness.specs.graders import judge_stages
from harness.store.run import StoredRun
from harness.viewer.diff import word_diff
from harness.viewer.turns import formatted


class ComparedCall(NamedTuple):
    name: str
    remark: str
    """What is wrong with it, if anything."""
    arguments: list[tuple[str, str]]
    """The arguments, as pieces of a diff."""


def judge_prompt(run: StoredRun, grader: str, sample: Sample) -> Prompt | None:
    """Filled anew. None if the grader has no judge, or one that asks about several things."""
    spec = run.spec.eval.named_graders.get(grader)
    if not (spec and (stages := judge_stages(spec))):
        return None
    try:
        prompt = JudgePrompt(stages[-1], stages[-1].spec.instruction or "", run.answers.count)
        return prompt.fill(sample)
    except (HarnessError, KeyError):
        return None


def expected_calls(details: Mapping[str, Any]) -> Iterator[ComparedCall]:
    """`details` are those of a `tool_calls` grade."""
    failed = {call["name"] for call in details.get("failed", ())}
    for call, is_missing in _marked(details["expected"], details["missing"]):
        if not is_missing:
            yield _plain(call)
        elif pieces := _against_nearest(call, details["extra"]):
            yield ComparedCall(call["name"], "made with other arguments", pieces)
        else:
            yield _plain(call, "tried, but failed" if call["name"] in failed else "missing")


def actual_calls(details: Mapping[str, Any]) -> Iterator[ComparedCall]:
    for call, is_extra in _marked(details["actual"], details["extra"]):
        if not is_extra:
            yield _plain(call)
        elif pieces := _against_nearest(call, details["missing"]):
            yield ComparedCall(call["name"], "wrong arguments", pieces)
        else:
            yield _plain(call, "not expected")
    for call in details.get("failed", ()):
        yield _plain(call, "failed, so not counted")


def _marked(calls: list[Any], unpaired: list[Any]) -> Iterator[tuple[Any, bool]]:
    """Of several equal calls, only as many are marked as went unpaired."""
    left = list(unpaired)
    for call in calls:
        is_unpaired = call in left
        if is_unpaired:
            left.remove(call)
        yield call, is_unpaired


def _plain(call: Any, remark: str = "") -> ComparedCall:
    return ComparedCall(call["name"], remark, [("same", formatted(call["arguments"]))])


def _against_nearest(call: Any, others: list[Any]) -> list[tuple[str, str]] | None:
    """Its arguments, with what sets them apart from the most alike call of the same tool."""
    own = formatted(_sorted(call["arguments"]))
    rivals = (formatted(_sorted(x["arguments"])) for x in others if x["name"] == call["name"])
    diffs = [[p for p in word_diff(own, rival) or () if p[0] != "ins"] for rival in rivals]
    return max(diffs, key=_shared_length, default=None)


def _shared_length(pieces: list[tuple[str, str]]) -> int:
    return sum(len(text) for kind, text in pieces if kind == "same")


def _sorted(value: object) -> object:
    """The order of keys is no difference."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return list(map(_sorted, value)) if isinstance(value, list) else value
