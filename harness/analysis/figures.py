"""The figures of a run. Their JSON is what `--json` prints; a field with a default is optional."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from harness.core.calls import Role
from harness.core.records import MAIN
from harness.core.results import Result
from harness.stats.annotators import Ceiling, PairKappa, Replacement
from harness.stats.intervals import Estimate, Interval
from harness.stats.scores import Mean, Score
from harness.store.table import Counts


class Selected(Result, frozen=True):
    """A limit, a split or a shard took this part of the data."""

    samples: int
    of: int | None
    """None for a run that did not store it."""


class Tokens(Result, frozen=True):
    """What was billed: a cached reply adds nothing. One unknown amount makes its sum None."""

    calls: int
    cached: int
    """The replies that were reused: from the cache, an equal call, or the run that is regraded."""
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class ModelUsage(Tokens, frozen=True):
    role: Role
    model: str
    cut_off: int
    dropped: list[str]
    """The default parameters that the model refused."""
    estimated_calls: int = 0
    """Those with no reported usage, and attempts that were sent but never answered."""
    estimated_usd: float = 0.0
    """Their part of `cost_usd`."""
    served: list[str] = []
    """The models that the server says it used under this name."""


class Usage(Tokens, frozen=True):
    models: list[ModelUsage]
    estimated_calls: int = 0
    estimated_usd: float = 0.0


class Agreement(Result, frozen=True):
    """A grader's choices against people's. Each sample counts once in every figure."""

    n: int
    accuracy: float | None
    accuracy_interval: Interval | None
    baseline: float | None
    """The accuracy of always giving the commonest label."""
    kappa: float | None
    kappa_interval: Interval | None
    confusion: dict[str, dict[str, float]]
    """Counts by people's label, and then by the judge's choice."""
    classes: dict[str, Mean]
    """The agreement on the samples of each label."""
    balanced_accuracy: float | None
    kappa_reason: str = ""
    """Why there is no kappa."""
    weighted_kappa: float | msgspec.UnsetType | None = msgspec.UNSET
    weighted_kappa_interval: Interval | msgspec.UnsetType | None = msgspec.UNSET


class ClassFigures(Result, frozen=True):
    precision: Mean
    """Its `n` counts the answers that name this class."""
    recall: Mean
    """Its `n` counts the samples of this class."""
    f1: float


class Classification(Result, frozen=True):
    """The answers against the samples' `ideal`, each taken as the name of a class."""

    macro_f1: Estimate
    classes: dict[str, ClassFigures]
    confusion: dict[str, dict[str, float]]
    """Counts by the ideal, and then by the answer."""


class PartFigures(Result, frozen=True):
    """A named check, field or score of a grader, over the samples that have it."""

    score: Score | None


class Correlation(Result, frozen=True):
    n: int
    pearson: Estimate | None
    spearman: Estimate | None
    kendall: Estimate | None
    offset: Estimate | None
    """The judge's mean score minus people's."""


class Annotators(Result, frozen=True):
    n: int
    names: list[str]
    alpha: float | None
    """Krippendorff's."""
    kappas: list[PairKappa]
    ceiling: Ceiling | None
    replacement: Replacement | None


class Position(Result, frozen=True):
    """A pairwise judge's two orders against each other, and against people."""

    consistency: float | None
    consistency_interval: Interval | None
    flips: int
    mean_accuracy: float | None
    mean_accuracy_interval: Interval | None = None
    kappa: float | msgspec.UnsetType | None = msgspec.UNSET
    kappa_interval: Interval | msgspec.UnsetType | None = msgspec.UNSET
    judges: dict[str, Mean] = {}
    """The consistency of each member of a panel."""


class Listed(Result, frozen=True):
    count: int
    ids: list[str]


class Audit(Result, frozen=True):
    """The judge's verdicts on a random share of what the rule accepted."""

    n: int
    rejected: int
    disagreement: float | None
    interval: Interval | None


class CascadeStats(Result, frozen=True):
    """Accuracies are in percent, as in OpenCompass, and average each sample's repeats first.

    The counts are of answers.
    """

    rule_accuracy: float | None
    llm_accuracy: float | None
    final_accuracy: float | None
    rule_correct: int
    rule_unsure: int
    llm_evaluated: int
    llm_correct: int
    judge_calls_saved: int
    disagreements: Listed
    """The answers on which the rule and the judge both gave a firm verdict, and differed."""
    audit: Audit | None = None


class PanelStats(Result, frozen=True):
    unanimous: float | None
    """The share of answers on which all members agree, of those with a verdict or a split vote."""
    with_the_panel: dict[str, float]
    """How often each member chose as the panel did, where the panel has a verdict."""


GateStatus = Literal["passed", "failed", "undecided", "incomplete"]


class Gate(Result, frozen=True):
    passed: bool
    status: GateStatus
    """`undecided`: a drop of the margin is not ruled out, but there is no clear drop."""
    reason: str
    margin: float | msgspec.UnsetType | None = msgspec.UNSET
    samples_needed: int | None = None
    """Where it is undecided: with this many, an unchanged build passes nine times in ten."""


Metrics = dict[str, int | float | None]


class Figures(Result, frozen=True, kw_only=True):
    """The results of one grader, or of several together, on a run or a slice of it."""

    samples: Counts
    score: Score | None
    metrics: Metrics
    """Under the names that OpenAI Evals or OpenCompass gives them."""
    pass_rate: Score | None = None
    """The share of samples that pass every grader that applies, among those to which any does."""
    parts: dict[str, PartFigures] = {}
    classification: Classification | None = None
    repeated: dict[str, Estimate] = {}
    """pass@k and all@k."""
    agreement: Agreement | None = None
    correlation: Correlation | None = None
    annotators: Annotators | None = None
    position: Position | None = None
    cascade_stats: CascadeStats | None = None
    criteria: dict[str, Mean] | None = None
    tags: dict[str, Mean] = {}
    panel: PanelStats | None = None
    graders: dict[str, "Figures"] = {}
    difference: Estimate | msgspec.UnsetType | None = msgspec.UNSET
    """This run minus the baseline, if one was named."""
    gate: Gate | None = None

    @property
    def by_grader(self) -> Mapping[str, "Figures"]:
        """Each grader's figures. Those of an eval's lone grader are the eval's own."""
        return self.graders or {MAIN: self}

    def of_grader(self, name: str) -> "Figures":
        return self.graders.get(name, self)


class TableRow(Result, frozen=True, kw_only=True):
    """One cell of a table: a model with a variant."""

    name: str
    """Its name among the table's members."""
    model: str
    variant: str | None
    run: str
    score: Score | None
    samples: Counts
    difference: Estimate | None
    """This cell minus the best, on the `n` samples that have a score in both."""
    n: int
    p_holm: float | None
    """The p-value behind `clear`, adjusted for comparing all pairs."""
    clear: bool
    """Whether it is worse than the best, even with all that went ungraded in its favour."""
    rank: tuple[int, int] | None
    """The best and the worst place that the clear differences leave open."""
    cost_usd: float | None
    """All that the cell was billed, with its judges."""
    answer_cost_usd: float | None
    """The mean price of one answer, even if it came from the cache."""
    latency_s: float | None
    """The median time of one answer."""
    stopped_early: bool


class ModelTable(Result, frozen=True):
    runs: list[TableRow]
    """The best comes first."""
    best: str | None
    """Its model. None if no cell has a score."""
    best_variant: str | None
    notes: list[str]


class Regression(Result, frozen=True):
    """A sample that scores worse than in the baseline. Long texts are cut."""

    id: str
    input: str
    before: str
    after: str
    reason: str


class Baseline(Result, frozen=True):
    """The run that `--baseline` names, and how the `n` samples that both have changed."""

    run: str
    model: str
    score: Score | None
    n: int
    improved: int
    worsened: int
    worsened_ids: list[str]
    notes: list[str] = []
    """What has changed in the grading since then."""
    corrected: Estimate | None = None
    """The difference that people's labels give."""
    corrected_graders: dict[str, Estimate] = {}
    """The same for each of several graders that has labels."""
    paired: bool = True
    added: int = 0
    removed: int = 0
    figures: dict[str, float] = {}
    """Its graders, parts, pass rate, latency and cost, under the names that a gate gives them."""
    regressions: list[Regression] = []
    """The worst ones."""


class Summary(Figures, frozen=True, kw_only=True):
    eval: str
    model: str
    judge: str | None
    run: str
    usage: Usage
    repeats: int
    repeats_vary: bool = False
    """The samples have different numbers of stored repeats, of which `repeats` is the highest."""
    cut_off: int
    """Samples with a reply that hit the token limit."""
    secrets_removed: int = 0
    """The records from which a secret was removed."""
    failures: dict[str, int]
    """The commonest causes, with their counts."""
    exceptions: dict[str, int] = {}
    """How the user's graders broke most often, with the counts."""
    notes: list[str]
    stopped_early: bool
    """`--stop-early` left samples unrun, here or in a cell. The score is then biased."""
    latency_p50_s: float | None = None
    latency_p95_s: float | None = None
    cost_per_sample_usd: float | None = None
    """These three are of the model under test, and a cached reply keeps its original ones."""
    run_tags: dict[str, str] = {}
    """The tags that `--tag` gave the run."""
    commit: str = ""
    variant: str | None = None
    baseline: Baseline | None = None
    runs: list[TableRow] = []
    """A table's cells, the best first. `best` and `best_variant` name that one."""
    best: str | msgspec.UnsetType | None = msgspec.UNSET
    best_variant: str | msgspec.UnsetType | None = msgspec.UNSET
    selected: Selected | None = None
    by: str = ""
    slices: dict[str, Figures] = {}
    """The figures for each value of the field `by`."""
    subsets: dict[str, "Summary"] = {}
    """The members of a set, or the cells of a table."""

    @property
    def complete(self) -> bool:
        """False if samples failed or were not run, or if a grader gave no verdict at all.

        A run that stopped early is complete: nothing that it lacks could change its outcome.
        """
        if self.subsets:
            return all(part.complete for part in self.subsets.values())
        no_verdict = any(each.samples.no_verdict for each in self.by_grader.values())
        return self.stopped_early or (self.samples.whole and not no_verdict)
