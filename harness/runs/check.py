"""Validates a registry's entries and their data, without a model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from harness.core.results import Result
from harness.errors import HarnessError
from harness.graders.graders import Graders
from harness.registry.listing import LISTED
from harness.registry.registry import Kind, Registry
from harness.runs.eval_plan import EvalPlan
from harness.runs.finding_checks import planned_with_checks
from harness.runs.gating import check_written_gates
from harness.runs.plan import Plan
from harness.runs.resolve import Resolver
from harness.runs.trial import Trial
from harness.specs.eval import EvalSpec
from harness.specs.graders import JudgeGraderSpec
from harness.specs.model import ModelSpec
from harness.specs.run import RunSpec

_ANY_APP = ModelSpec(name="any", provider="py", model="any")
_Found = tuple[int | None, str | None]
"""The number of samples, and any problem that does not keep the entry from running."""


class Checked(Result, frozen=True):
    name: str
    ok: bool
    samples: int | None
    problem: str | None
    """If it is `ok`, one that does not keep it from running."""


def check(resolver: Resolver, names: Sequence[str] = ()) -> dict[str, list[Checked]]:
    """With no names, checks the user's own entries, or the shipped ones if there are none."""
    checker = _Checker(resolver, download=bool(names))
    checks: dict[str, Callable[[str], _Found]] = {
        "evals": checker.eval,
        "sets": checker.eval_set,
        "judges": checker.judge,
        "models": checker.model,
    }
    wanted = {
        title: list(_wanted(resolver.registry, kind, names)) for title, kind in LISTED.items()
    }
    known = {name for found in wanted.values() for name in found}
    wanted["evals"] += [name for name in names if name not in known]
    return {title: [_checked(name, checks[title]) for name in wanted[title]] for title in LISTED}


def _wanted(registry: Registry, kind: Kind, names: Sequence[str]) -> Iterator[str]:
    for name, entry in registry.entries(kind).items():
        own = not registry.paths or str(entry.file.parent.parent.resolve()) in registry.paths
        if name in names or (own and not names):
            yield name


def _checked(name: str, check: Callable[[str], _Found]) -> Checked:
    try:
        return Checked(name, True, *check(name))
    except HarnessError as error:
        return Checked(name, False, None, str(error))


def _plan(spec: EvalSpec, resolver: Resolver) -> EvalPlan:
    """An eval is sound if it runs with a model, or as logs that are graded with none."""

    def with_models(*models: ModelSpec) -> EvalPlan:
        def plan(spec: EvalSpec) -> EvalPlan:
            return EvalPlan(RunSpec(eval=spec, models=models), finds_checks=not spec.metaeval)

        return planned_with_checks(spec, resolver, plan)

    try:
        return with_models(_ANY_APP)
    except HarnessError:
        with suppress(HarnessError):
            return with_models()
        raise


class _Checker:
    def __init__(self, resolver: Resolver, download: bool) -> None:
        """`download`: also read data from the hub, which only a check by name should do."""
        self._resolver = resolver
        self._registry = resolver.registry
        self._download = download
        self._found: dict[str, _Found | HarnessError] = {}

    def eval(self, name: str) -> _Found:
        return self._read(name)

    def eval_set(self, name: str) -> _Found:
        members, _, notes = self._resolver.eval_set(name)
        counts = [self._read(spec.name)[0] for spec in self._resolver.evals(members)]
        return None if None in counts else sum(filter(None, counts)), "\n".join(notes) or None

    def judge(self, name: str) -> _Found:
        if (spec := self._registry.judge(name)).examples:
            file = self._registry.resolve("modelgraded", name)[0].file
            Trial(JudgeGraderSpec(type="judge", spec=spec), spec.examples, f"{file}, example")
        return None, None

    def model(self, name: str) -> _Found:
        self._registry.model(name)
        return None, None

    def _read(self, name: str) -> _Found:
        """Aliases and sets share the one reading of an eval's data."""
        name = self._registry.resolve("evals", name)[0].name
        if name not in self._found:
            try:
                self._found[name] = self._count(name)
            except HarnessError as error:
                self._found[name] = error
        if isinstance(found := self._found[name], HarnessError):
            raise found
        return found

    def _count(self, name: str) -> _Found:
        spec = self._registry.eval(name)
        Graders(spec.named_graders)
        if not (spec.dataset and (self._download or not spec.dataset.hf)):
            return None, None
        for each in [*map(spec.as_variant, spec.variants)] or [spec]:
            plan = _plan(each, self._resolver)
        if not spec.variants:  # A table's gate may name its runs, which depend on the models.
            check_written_gates(Plan(name, [plan], self._resolver))
        fields = plan.preparer.app_fields | plan.preparer.names.missing
        lacking = ", ".join(f"`{field}`" for field in sorted(fields))
        return (
            plan.size.samples,
            f"the data has no {lacking}: a py: model must return it" if lacking else None,
        )
