"""An eval, and a set of evals."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator, model_validator

from harness.core.records import MAIN
from harness.specs.answers import AnswerSpec, answers_for
from harness.specs.base import Params, Spec
from harness.specs.dataset import DatasetSpec
from harness.specs.graders import GraderSpec
from harness.specs.template import SystemTemplate, Template, compile_template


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
    params: Params = {}
    """Laid over the eval's."""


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
        return {MAIN: self.grader} if self.grader else self.graders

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

    def as_variant(self, name: str) -> Self:
        variant = self.variants[name]
        system = self.system if variant.system is None else variant.system or None
        return self.but(system=system, params=self.params | variant.params, variants={})

    @model_validator(mode="after")
    def _graded_one_way(self) -> Self:
        if bool(self.grader) == bool(self.graders):
            cause = (
                "`grader` and `graders` are both given" if self.grader else "`grader` is missing"
            )
            raise ValueError(f"{cause}; give one `grader`, or several by name under `graders`")
        if MAIN in self.graders:
            raise ValueError(f"one of `graders` is named {MAIN!r}; say what it measures")
        if self.graders and self.metaeval:
            raise ValueError("a label answers one grader's question; give `metaeval` one `grader`")
        return self

    @field_validator("tools")
    @classmethod
    def _in_chat_form(cls, tools: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        """Also takes the flat forms of the Responses API and of Anthropic."""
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


class EvalSetSpec(Spec):
    name: str = ""
    description: str = ""
    evals: tuple[str, ...]
    """Names, in which `*` stands for any text."""
    weights: Literal["equal", "samples"] | dict[str, PositiveFloat] = "equal"
    """How the members' scores are pooled: equally, by their sizes, or as given by name."""
