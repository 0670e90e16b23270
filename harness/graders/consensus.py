"""The one human label of a sample, from its `choice` or from its `annotators`."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median_high, median_low, multimode
from typing import Any

from harness.core.values import parse_json
from harness.errors import user_error
from harness.graders.grader import Grader
from harness.graders.labels import as_choice


def scale_levels(grader: Grader) -> dict[str, float]:
    """A rating scale's choices with their scores, lowest first. Other graders have none."""
    worth = {choice: grader.scores[choice] for choice in grader.choices} if grader.scores else {}
    ordered = len(worth) > 2 and len(set(worth.values())) == len(worth)
    is_scale = ordered and "tie" not in map(str.casefold, worth)
    return dict(sorted(worth.items(), key=lambda level: level[1])) if is_scale else {}


def with_label(fields: Mapping[str, Any], grader: Grader) -> dict[str, Any]:
    """Adds `choice`, and `_consensus` where that hides a finer score or an even vote."""
    found: dict[str, Any] = {}
    if votes := _votes(fields.get("annotators"), grader.choices):
        found["annotators"] = votes
    if votes and _is_blank(fields.get("choice")):
        found |= consensus(list(votes.values()), scale_levels(grader))
    elif between := _between_levels(fields.get("choice"), grader):
        found |= between
    else:
        found["choice"] = as_choice(fields.get("choice"), grader.choices)
    return {key: value for key, value in fields.items() if key != "annotators"} | found


def _votes(given: object, choices: Sequence[str]) -> dict[str, str]:
    """The votes are keyed by annotator. Those of a list are named by their place in it, from 1."""
    if _is_blank(given):
        return {}
    if isinstance(given, str) and given.lstrip().startswith(("[", "{")):  # A table's cell.
        given = parse_json(given)
    if isinstance(given, list):
        given = dict(enumerate(given, 1))
    if not isinstance(given, dict):
        fix = 'write it as ["Yes", null, "No"] or as {"ana": "Yes", "bo": "No"}'
        raise user_error("`annotators` is neither a list of labels nor a mapping to them", fix)
    return {str(who): as_choice(v, choices) for who, v in given.items() if not _is_blank(v)}


def consensus(votes: list[str], levels: Mapping[str, float]) -> dict[str, Any]:
    """The majority, or a scale's median. In an even vote, the first annotator's side wins."""
    if not levels:
        leaders = multimode(votes)
        return {"choice": leaders[0]} | ({"_consensus": {"even": True}} if len(leaders) > 1 else {})
    scores = [levels[vote] for vote in votes]
    middle = {median_low(scores), median_high(scores)}
    choice = next(vote for vote in votes if levels[vote] in middle)
    return {"choice": choice, "_consensus": {"score": fmean(scores), "even": len(middle) > 1}}


def _between_levels(label: Any, grader: Grader) -> dict[str, Any]:
    """A mean rating, such as 3.67, is its own score and counts as the nearest choice."""
    if label in grader.choices:
        return {}
    try:
        score = float(str(label))
        levels = {} if score.is_integer() else scale_levels(grader)
        if any(float(choice) != worth for choice, worth in levels.items()):
            return {}
    except ValueError:
        return {}
    if not (levels and min(levels.values()) < score < max(levels.values())):
        return {}
    choice = min(levels, key=lambda choice: abs(levels[choice] - score))
    return {"choice": choice, "_consensus": {"score": score}}


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
