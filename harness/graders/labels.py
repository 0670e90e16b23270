"""A person's label as one of a grader's choices."""

from collections.abc import Sequence
from typing import get_args

from harness.core.records import Sample, Status
from harness.errors import user_error


def as_choice(label: object, choices: Sequence[str]) -> str:
    """Case, blanks at the ends and `4.0` for `4` make no difference."""
    text = str(label).strip()
    if label is None or not text:
        raise user_error("the sample has no human label", f"set `choice` to {' or '.join(choices)}")
    for same in (str, str.casefold, _number):
        matches = [choice for choice in choices if same(choice) == same(text)]
        if len(matches) == 1:
            return matches[0]
    raise user_error(f"the label {text!r:.60} is not a choice", f"use {' or '.join(choices)}")


def refuse_export(row: Sample, choices: Sequence[str], fix: str) -> None:
    """Raises for a row of a run's own export, whose `choice` is the judge's and no label.

    `fix` has a place for the name of the column that seems to hold people's labels.
    """
    names = {name.casefold() for name in row.fields}
    if not ({"choice", "status"} <= names and names & {"score", "reason"}):
        return
    if str(row.fields.get("status")) not in get_args(Status):
        return
    folded = {choice.casefold() for choice in choices}
    ours = "id", "repeat", "score", "choice"
    others = [name for name in row.fields if name not in ours and "." not in name]
    likely = [name for name in others if str(row.fields[name]).strip().casefold() in folded]
    cause = "this is a run's export, whose `choice` column holds the judge's own verdicts"
    raise user_error(cause, fix.format(likely[-1] if likely else "FIELD"), row.file)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")
