"""From what a user names or passes, to specs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.datasets.load import rows_of
from harness.errors import Problems, nearest, user_error
from harness.models.function import function_name
from harness.models.providers import judge_from_environment
from harness.registry.registry import Registry
from harness.runs.options import ModelLike
from harness.specs.dataset import DatasetSpec
from harness.specs.eval import EvalSpec
from harness.specs.graders import GraderSpec, JudgeGraderSpec, map_stages, stages
from harness.specs.model import ModelSpec
from harness.stats.scores import Weights

EvalLike = str | Mapping[str, Any]
SpecLike = str | Mapping[str, Any]


class EvalSet(NamedTuple):
    members: list[str]
    weights: Weights
    notes: list[str]


class Resolver:
    def __init__(self, folders: Iterable[str | Path] = ()) -> None:
        self.registry = Registry(folders)
        self.functions: dict[str, Callable[..., Any]] = {}
        """Those passed from Python, by the name that stands for each in a spec."""

    def model(self, model: ModelLike) -> ModelSpec:
        if isinstance(model, str):
            return self.registry.model(model)
        if not callable(model):
            raise user_error(f"the model is a {type(model).__name__}", "pass a name or a function")
        path = self._named(model)
        return ModelSpec(name=f"py:{path}", provider="py", model=path)

    def models(self, model: ModelLike | None) -> list[ModelSpec]:
        """Several, as in `a,b`, answer side by side for a judge that compares them."""
        if isinstance(model, str):
            return [self.model(name) for name in model.split(",")]
        return [] if model is None else [self.model(model)]

    def judge(self, spec: SpecLike, **keys: Any) -> JudgeGraderSpec:
        """`keys` are further ones of the grader, such as `pass_threshold`."""
        written = {"type": "judge", "spec": spec, **keys}
        grader = self.registry.inline_eval({"grader": written}).grader
        assert isinstance(grader, JudgeGraderSpec)
        return grader

    def is_set(self, eval: EvalLike) -> bool:
        entries = self.registry.entries
        return (
            isinstance(eval, str) and eval not in entries("evals") and eval in entries("eval_sets")
        )

    def eval(self, eval: EvalLike) -> EvalSpec:
        """A judge's name stands for an eval that has that judge and no data."""
        if isinstance(eval, Mapping):
            return self.registry.inline_eval(self._with_functions_named(eval))
        if not isinstance(eval, str):
            raise user_error("the eval is neither a name nor a dict", "pass samples as data=[...]")
        entries = self.registry.entries
        if eval not in entries("evals") and eval in entries("modelgraded"):
            return EvalSpec(name=eval, grader=self.judge(eval))
        return self.registry.eval(eval)

    def evals(self, names: Iterable[str]) -> list[EvalSpec]:
        problems = Problems()
        specs = []
        for name in names:
            with problems.collect():
                specs.append(self.registry.eval(name))
        problems.raise_any()
        return specs

    def eval_set(self, name: str) -> EvalSet:
        registry = self.registry
        spec = registry.eval_set(name)
        (entry, _) = registry.resolve("eval_sets", name)
        matched = {pattern: registry.matching(pattern) for pattern in spec.evals}
        for pattern in spec.evals:
            if not matched[pattern] and pattern in registry.entries("eval_sets"):
                cause = f"{pattern!r} is a set, and a set holds only evals"
                raise entry.error(cause, "list its evals in its place", "evals")
        notes = [f"{p!r} in the set {name!r} matches no eval." for p in matched if not matched[p]]
        members = list(dict.fromkeys(member for names in matched.values() for member in names))
        if not members:
            fix = nearest(
                next(iter(spec.evals), ""), registry.entries("evals"), "see `harness list`"
            )
            raise entry.error(f"the set {name!r} matches no eval", fix, "evals")
        weights = spec.weights
        fix = "give each member of the set one weight"
        if isinstance(weights, dict):
            pairs = [(m, w) for p, w in weights.items() for m in registry.matching(p) or [p]]
            weights = dict(pairs)
            if twice := [member for member, weight in pairs if weights[member] != weight]:
                raise entry.error(
                    f"`weights` gives {twice[0]!r} two different weights", fix, "weights"
                )
            if odd := weights.keys() ^ set(members):
                cause = f"`weights` and `evals` do not both cover {min(odd)!r}"
                raise entry.error(cause, fix, "weights")
        return EvalSet(members, weights, notes)

    def with_judges(
        self,
        grader: GraderSpec,
        tested: Sequence[ModelSpec],
        judge: ModelSpec | None,
        fallback: ModelSpec | None = None,
    ) -> GraderSpec:
        """The grader with a model for each of its judges.

        `judge` replaces the main one's. A judge that has no model takes `judge`, else `fallback`,
        else the environment's, else the model under test.
        """
        main = stages(grader)[-1]

        def with_model(stage: GraderSpec) -> GraderSpec:
            if not isinstance(stage, JudgeGraderSpec):
                return stage
            if (judge and stage is main) or not stage.models:
                model = judge or fallback or judge_from_environment(self.registry.model)
                if not (model or tested):
                    raise user_error("the judge has no model", "name at least one, as with --judge")
                stage = stage.but(model=model or tested[0], panel=())
            if stage.multicomp_n == "from_models" and tested:
                if len(tested) < 2:
                    raise user_error(
                        "`from_models` compares two models or more", "name them as a,b"
                    )
                stage = stage.but(multicomp_n=len(tested))
            return stage

        return map_stages(grader, with_model)

    def _named(self, function: Callable[..., Any]) -> str:
        path = function_name(function)
        while self.functions.setdefault(f"py:{path}", function) != function:  # Two lambdas, say.
            path += "'"
        return path

    def _with_functions_named(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A function may stand for a grader, or for the `function` of one."""

        def named(grader: Any) -> Any:
            if callable(grader):
                return {"type": "python", "function": self._named(grader)}
            if isinstance(grader, list | tuple):
                return [named(each) for each in grader]
            if not isinstance(grader, Mapping):
                return grader
            inner = {key: named(grader[key]) for key in grader.keys() & {"rule", "judge", "not"}}
            function = named(grader["function"]) if callable(grader.get("function")) else {}
            return {**grader, **inner, **function}

        keys = dict(given)
        if "grader" in keys:
            keys["grader"] = named(keys["grader"])
        if isinstance(keys.get("graders"), Mapping):
            keys["graders"] = {name: named(each) for name, each in keys["graders"].items()}
        if isinstance(keys.get("metrics"), list | tuple):
            keys["metrics"] = [
                f"py:{self._named(m)}" if callable(m) else m for m in keys["metrics"]
            ]
        return keys


def dataset_of(data: object, replaced: DatasetSpec | None = None) -> DatasetSpec:
    """Other rows for an eval, which keeps its `where` and its `take`."""
    kept: dict[str, Any] = {"where": replaced.where, "take": replaced.take} if replaced else {}
    if isinstance(data, str | Path):
        return DatasetSpec(path=str(data), folders=(str(Path.cwd()),), **kept)
    return DatasetSpec(rows=rows_of(data), **kept)
