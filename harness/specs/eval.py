"""An eval, and a set of evals."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from harness.core.records import CHECKS, MAIN
from harness.errors import nearest
from harness.specs.answers import AnswerSpec, answers_for
from harness.specs.base import Params, Spec
from harness.specs.dataset import DatasetSpec
from harness.specs.grader_keys import ONE_OR_MORE
from harness.specs.graders import ChecksSpec, GraderSpec, JudgeGraderSpec, own_name, stages
from harness.specs.template import Syntax, SystemTemplate, Template, compile_template
from harness.specs.tool_calls import unused_tools

CLASSIFICATION, ATTEMPTS = METRICS = "classification", "attempts"


class FewShot(Spec):
    """Worked examples, placed before the input's last message."""

    dataset: DatasetSpec
    """Rows of `{"sample": [messages]}`, or of `input` and `ideal`."""
    count: NonNegativeInt | None = None
    """How many of them are used. By default, all."""


class Variant(Spec):
    """Another way to ask the model under test."""

    system: str | None = None
    """Takes the place of the eval's. An empty one sends no system message."""
    prompt: str | None = None
    """Takes the place of the eval's."""
    params: Params = {}
    """Laid over the eval's."""


class GateSpec(Spec):
    """What a build must meet, as the flags of these names say it. A flag overrides its key."""

    fail_under: float | dict[str, float] = {}
    """The least that each figure may be, by its name. A bare number is for every grader."""
    fail_over: float | dict[str, float] = {}
    """The most that each figure may be."""
    margin: NonNegativeFloat | None = None
    """With a baseline, a drop this large must be ruled out."""
    fail_if_worse: bool = False
    """With a baseline, a clear drop fails."""


class EvalSpec(Spec):
    name: str = ""
    description: str = ""
    dataset: DatasetSpec | None = None
    """Without one, the samples come from `--data` or from Python."""
    fields: dict[str, str] = {}
    """Which column plays which part, as in `{input: question}`."""
    derive: dict[str, str] = {}
    """Fields computed from the row, each by a Jinja template."""
    grader: GraderSpec | None = None
    graders: Annotated[dict[str, GraderSpec], Field(max_length=100)] = {}
    """Several, by name, in place of `grader`. They share one answer."""
    scale: tuple[float, float] = (0.0, 1.0)
    """The mean of several graders is shown from the first number to the second."""
    metrics: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Figures of the whole run: `classification`, `attempts`, or `py:` and a function."""
    gate: GateSpec | None = None
    template: Syntax = "braces"
    """The syntax of the fields in `prompt`."""
    prompt: str | None = None
    """The user's message, filled from the sample. Without it, the sample's `input` is sent."""
    system: str | None = None
    """A system message, sent before each input. `{name}` is filled from the sample."""
    fill_system: bool = True
    """False sends `system` as it is written, braces and all."""
    tools: tuple[dict[str, Any], ...] = ()
    """Tool definitions for the model under test. Its calls are recorded, not run."""
    few_shot: FewShot | None = None
    input_role: Literal["user", "system"] = "user"
    """The role in which a plain-text input is sent."""
    params: Params = {}
    """Sampling parameters for the model under test, such as `temperature`."""
    defaults: Params = {}
    """As `params`, but left out for a model that refuses them."""
    variants: Annotated[dict[str, Variant], Field(max_length=100)] = {}
    """Each is run with each model, and all are shown in one table."""
    metaeval: bool = False
    """Compare each verdict with the sample's human label, `choice`."""
    cluster: str | None = None
    """The field that groups samples which are not independent."""
    metric_names: Literal["openai-evals", "opencompass"] = "openai-evals"
    """Whose names the summary's `metrics` have."""

    @property
    def named_graders(self) -> dict[str, GraderSpec]:
        """An eval that names no grader is graded by its samples' checks."""
        if self.grader:
            return {MAIN: self.grader}
        return self.graders or {CHECKS: ChecksSpec(type="checks")}

    @property
    def checks(self) -> ChecksSpec | None:
        found = self.named_graders.get(CHECKS)
        return found if isinstance(found, ChecksSpec) else None

    @property
    def metric_functions(self) -> list[str]:
        return [name.removeprefix("py:") for name in self.metrics if name not in METRICS]

    @property
    def prompt_template(self) -> Template | None:
        return compile_template(self.prompt, self.template) if self.prompt else None

    @property
    def answers(self) -> AnswerSpec:
        return answers_for(self.named_graders.values())

    @property
    def system_template(self) -> Template | None:
        return SystemTemplate(self.system) if self.system and self.fill_system else None

    def with_graders(self, graders: Mapping[str, GraderSpec]) -> Self:
        if list(graders) == [MAIN]:
            return self.but(grader=graders[MAIN], graders={})
        return self.but(grader=None, graders=dict(graders))

    def with_checks(self, checks: ChecksSpec) -> Self:
        """Raises `ValueError` if they cannot stand beside the eval's graders."""
        own = {own_name(self.grader): self.grader} if self.grader else self.graders
        if CHECKS in own and own[CHECKS].type != "checks":
            raise ValueError("the samples have `checks`, and so is a grader named; rename one")
        graders = own | {CHECKS: checks}
        _check_directions(graders)
        return self.with_graders(graders)

    def as_variant(self, name: str) -> Self:
        variant = self.variants[name]
        system = self.system if variant.system is None else variant.system or None
        prompt = self.prompt if variant.prompt is None else variant.prompt or None
        params = self.params | variant.params
        return self.but(system=system, prompt=prompt, params=params, variants={})

    @model_validator(mode="after")
    def _graded_one_way(self) -> Self:
        if self.grader and self.graders:
            fix = "give one `grader`, or several by name under `graders`"
            raise ValueError(f"`grader` and `graders` are both given; {fix}")
        if MAIN in self.graders:
            raise ValueError(f"one of `graders` is named {MAIN!r}; say what it measures")
        if self.metaeval and not self.grader:
            raise ValueError("a label answers one grader's question; give `metaeval` one `grader`")
        others = (each for name, each in self.named_graders.items() if name != CHECKS)
        if any(stage.type == "checks" for each in others for stage in stages(each)):
            raise ValueError("a grader has the type `checks`; remove it, since a run adds that one")
        return self

    @model_validator(mode="after")
    def _tools_exist(self) -> Self:
        """A mistyped name would leave that tool's calls unchecked."""
        known = [tool["function"]["name"] for tool in self.tools]
        graders = (stage for each in self.named_graders.values() for stage in stages(each))
        named = [tool for s in graders if s.type == "tool_calls" for tool in s.only or ()]
        if known and (unknown := unused_tools(named, known)):
            fix = nearest(unknown[0], known, f"use one of {', '.join(known)}")
            raise ValueError(f"`only` names {unknown[0]!r}, which is not among `tools`; {fix}")
        return self

    @field_validator("graders")
    @classmethod
    def _directions_are_known(cls, graders: dict[str, GraderSpec]) -> dict[str, GraderSpec]:
        _check_directions(graders)
        return graders

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float]) -> tuple[float, float]:
        if scale[0] >= scale[1]:
            raise ValueError("it is not a lowest and a highest score; write it as [1, 10]")
        return scale

    @field_validator("metrics")
    @classmethod
    def _metrics_exist(cls, metrics: tuple[str, ...]) -> tuple[str, ...]:
        for name in metrics:
            if name not in METRICS and not name.startswith("py:"):
                raise ValueError(
                    f"{name!r} is no metric; use classification, attempts or py:module.function"
                )
        return metrics

    @field_validator("prompt", "variants")
    @classmethod
    def _prompts_compile(cls, value: Any, info: ValidationInfo) -> Any:
        prompts = [each.prompt for each in value.values()] if isinstance(value, dict) else [value]
        for prompt in filter(None, prompts):
            compile_template(prompt, info.data.get("template", "braces"))
        return value

    @field_validator("tools")
    @classmethod
    def _in_chat_form(cls, tools: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        """The tools in chat form. It also reads Responses' and Anthropic's flat forms."""
        functions = [dict(tool.get("function", tool)) for tool in tools]
        for function in functions:
            if not function.get("name") or function.pop("type", "function") != "function":
                raise ValueError(
                    "a tool is no named function; write {name, description, parameters}"
                )
            if "input_schema" in function:
                function["parameters"] = function.pop("input_schema")
        return tuple({"type": "function", "function": function} for function in functions)

    @field_validator("derive")
    @classmethod
    def _templates_compile(cls, derive: dict[str, str]) -> dict[str, str]:
        for source in derive.values():
            compile_template(source, "jinja")
        return derive


def _check_directions(graders: Mapping[str, GraderSpec]) -> None:
    """The mean of several graders must know which way each one points."""
    for name, grader in graders.items():
        is_open = isinstance(grader, JudgeGraderSpec) and grader.spec.needs_direction
        if is_open and grader.higher_is_better is None and len(graders) > 1:
            raise ValueError(
                f"a high score of `{name}` may be good or bad; "
                "give that grader `higher_is_better: false`, or `true`"
            )


class EvalSetSpec(Spec):
    name: str = ""
    description: str = ""
    evals: tuple[str, ...]
    """Names, in which `*` stands for any text."""
    weights: Literal["equal", "samples"] | dict[str, PositiveFloat] = "equal"
    """How the members' scores are pooled: equally, by their sizes, or as given by name."""
    gate: GateSpec | None = None
    """It holds beside each member's own."""


class WrittenGates(NamedTuple):
    """What the registry has under `gate`, for a whole run and for the members of a set."""

    whole: GateSpec | None = None
    members: Mapping[str, GateSpec] = {}

    @classmethod
    def of_set(cls, gate: GateSpec | None, evals: Mapping[str, EvalSpec]) -> "WrittenGates":
        return cls(gate, {name: each.gate for name, each in evals.items() if each.gate})
