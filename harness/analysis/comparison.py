"""What `compare` finds. Its JSON is what `--json` prints."""

import msgspec

from harness.analysis.figures import Gate, Selected
from harness.core.results import Result
from harness.stats.correction import Corrected
from harness.stats.intervals import Estimate, Interval, Scale
from harness.stats.scores import Score


class Side(Result, frozen=True):
    run: str
    eval: str
    model: str
    judge: str | None
    score: Score | None
    selected: Selected | None = None
    stopped_early: bool = False
    latency_p50_s: float | None = None
    latency_p95_s: float | None = None
    cost_per_sample_usd: float | None = None
    """These three are of the model under test, and a cached reply keeps its original ones."""


class DifferenceLabels(Result, frozen=True):
    changed: int
    """The samples whose answers differ."""
    samples: int
    """Those of them that were drawn at random and have both answers labelled."""
    skipped: int
    needed: int | None
    """`samples` in all, for an interval of `width` on these samples."""
    width: float


class CorrectedDifference(Corrected, frozen=True):
    on_these_samples: Interval | None = None
    """The narrower interval, which leaves out the luck of the samples."""


class Comparison(Result, frozen=True, kw_only=True):
    """The candidate minus the baseline."""

    baseline: Side | None = None
    candidate: Side | None = None
    difference: Estimate
    clear: bool
    """Whether it holds with all that went ungraded in favour of the run that is behind."""
    worst_case: Estimate
    """The difference with all that went ungraded counting against the candidate."""
    corrected: CorrectedDifference | msgspec.UnsetType | None = msgspec.UNSET
    """The difference that people would have found. None where their labels are too few."""
    labels: DifferenceLabels | None = None
    hidden_drop: float
    """`difference` minus `worst_case`."""
    p_value: float | None
    """From McNemar's exact test, where that applies."""
    p_holm: float | None = None
    changed: bool | None = None
    """Among several comparisons: whether the difference is significant after Holm's correction."""
    n: int
    improved: int
    worsened: int
    worsened_ids: list[str] | None = None
    improved_ids: list[str] | None = None
    detectable: float | None = None
    """The true change that these samples find four times in five; with `corrected`, the labels."""
    paired: bool = True
    """False under `--unpaired`, where `n` counts the samples of both runs."""
    added: int
    removed: int
    """The samples that only the candidate's data has, or only the baseline's. An edited sample is
    one of each. They are in no difference."""
    flipped: int | None = None
    """Where both runs grade the same answers: the samples whose score changed in any grader."""
    unpaired: int
    """Samples that have no score in one of the runs."""
    ungraded: int
    """Samples that failed or were not run, or that the candidate skipped or left out."""
    applicable: float = 1.0
    """The share of the baseline's samples that this grader did not skip."""
    clustered: bool = False
    """The samples fall into clusters, so more samples help only if they bring new ones."""
    no_verdict: bool = False
    """A grader gave no verdict on any sample of one of the runs."""
    scale: Scale
    higher_is_better: bool = True
    """If not, a rise is what counts as worse."""
    moments: tuple[float, float, float] | msgspec.UnsetType | None = msgspec.UNSET
    graders: dict[str, "Comparison"] = {}
    subsets: dict[str, "Comparison"] = {}
    by: str = ""
    slices: dict[str, "Comparison"] = {}
    gate: Gate | None = None
    notes: list[str]

    @property
    def direction(self) -> int:
        """Multiplies a difference into a gain."""
        return 1 if self.higher_is_better else -1


class LeaderboardEntry(Side, frozen=True):
    against_baseline: Comparison | msgspec.UnsetType | None = msgspec.UNSET


class Leaderboard(Result, frozen=True):
    baseline: Side
    leaderboard: list[LeaderboardEntry]
