"""A tuned judge against its original, on rows that had no part in tuning it."""

from collections.abc import Iterator
from typing import Self

from msgspec.structs import asdict, replace

from harness.analysis.figures import Agreement, Usage
from harness.analysis.summary import summary_of
from harness.core.results import Result
from harness.specs.judge import JudgeSpec
from harness.store.run import StoredRun
from harness.workflows.metaeval import Gain, Verdicts, main_kappa


class Attempt(Result, frozen=True):
    """A change against the best judge before it, on the dev half. Both are optimistic."""

    change: str
    n: int
    kappa_without: float
    kappa_with: float
    kept: bool


class HeldOutAgreement(Agreement, frozen=True, kw_only=True):
    run: str
    """The stored metaeval that the figures are from."""


class Rows(Result, frozen=True):
    choosing: int
    """The size of the dev half, on which changes are chosen."""
    measuring: int
    """The size of the test half, on which the result is measured."""


class Tuning(Result, frozen=True):
    eval: str
    judge: str
    run: str
    rows: Rows
    attempts: list[Attempt]
    changes: list[str]
    """What sets the judge of `after` apart. With none, `after` is `before`."""
    before: HeldOutAgreement | None
    """None if the tuning stopped early, as are `after` and `difference`."""
    after: HeldOutAgreement | None
    difference: Gain | None
    improved: bool
    name: str | None
    output: str | None
    """The new judge's name and file. None where the original is kept."""
    usage: Usage
    complete: bool
    notes: list[str]

    @classmethod
    def begun(cls, eval: str, judge: str, run: str, rows: Rows, usage: Usage) -> Self:
        """A tuning that has tried nothing yet."""
        return cls(
            eval,
            judge,
            run,
            rows,
            attempts=[],
            changes=[],
            before=None,
            after=None,
            difference=None,
            improved=False,
            name=None,
            output=None,
            usage=usage,
            complete=False,
            notes=[],
        )


def with_test_results(tuning: Tuning, before: StoredRun, after: StoredRun) -> Tuning:
    """The tuning with the figures of its test half.

    A gain must be clear in kappa, which favouring a label cannot raise.
    """
    gain = Verdicts(after).gain_over(Verdicts(before))
    tuned = _held_out(after)
    is_clear = bool(gain and gain.kappa and gain.kappa.sign > 0 and not gain.clearly_worse)
    improved = is_clear and main_kappa(tuned).sign > 0
    return replace(
        tuning, before=_held_out(before), after=tuned, difference=gain, improved=improved
    )


def changes(original: JudgeSpec, tuned: JudgeSpec) -> Iterator[str]:
    if tuned.prompt != original.prompt:
        yield "a rewritten prompt"
    if added := len(tuned.worked_examples) - len(original.worked_examples):
        yield f"{added} worked examples" if added > 1 else f"{added} worked example"
    if tuned.threshold != original.threshold:
        yield f"a threshold of {tuned.threshold}"


def _held_out(run: StoredRun) -> HeldOutAgreement | None:
    agreement = summary_of(run).agreement
    return HeldOutAgreement(**asdict(agreement), run=str(run.path)) if agreement else None
