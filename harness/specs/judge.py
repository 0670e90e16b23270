"""A judge: a prompt, the choices that it offers, and what each is worth."""

import math
from collections.abc import Iterable, Sequence
from itertools import count, cycle
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from harness.errors import HarnessError
from harness.specs.base import Params, Spec
from harness.specs.template import Syntax, compile_template

INVALID = "__invalid__"
MAX_CHOICES = 1000
TRANSCRIPT = "transcript"

EvalType = Literal["cot_classify", "cot_classify_jp", "classify_cot", "classify"]
MatchFn = Literal["include", "exact", "endswith", "starts_or_endswith"]
FromN = Literal["from_n", "from_n_abc", "from_n_ABC"]


class PromptMessage(Spec):
    role: Literal["system", "developer", "user", "assistant"]
    content: str
    name: str | None = None


class Swap(Spec):
    """Ask a pairwise judge in both orders."""

    fields: tuple[str, str]
    """The two fields that change places."""
    choices: dict[str, str]
    """What each choice means once the two fields have changed places."""


def _bare_criterion(value: Any) -> Any:
    return {"criterion": value} if isinstance(value, str) else value


class Criterion(Spec):
    criterion: str = Field(min_length=1)
    weight: PositiveFloat = 1
    points: float | None = None
    """Earned where the criterion is met, in place of a `weight`. A negative number is a penalty."""
    name: str | None = None
    tags: tuple[str, ...] = ()
    """The summary has a score for each tag."""

    @field_validator("points")
    @classmethod
    def _counts_once(cls, points: float | None, info: ValidationInfo) -> float | None:
        if points == 0:
            raise ValueError("a criterion of 0 points counts for nothing; remove it")
        # A stored spec spells out the default weight.
        if points is not None and info.data.get("weight", 1) != 1:
            raise ValueError("the criterion has both `weight` and `points`; keep one")
        return points


Rubric = Annotated[
    tuple[Annotated[Criterion, BeforeValidator(_bare_criterion, str | Criterion)], ...],
    Field(min_length=1),
]


class JudgeSpec(Spec):
    # Each check sits on a field below those that it reads, so all errors show in one pass.
    name: str = ""
    description: str = ""
    question: str = ""
    """What people are asked, so that their labels outlive edits of the prompt. No judge sees it."""
    needs_direction: bool = False
    """A high score may be good or bad, so an eval with several graders must say which."""
    range: tuple[float, float] | None = None
    """The judge gives any number between these two, in place of one of `choice_strings`."""
    choice_strings: FromN | tuple[str, ...]
    """The verdicts to choose from. `from_n` gives one for each answer shown."""
    choice_scores: Literal["from_strings"] | dict[str, float] | None = None
    """Each choice's score. `from_strings` reads the choices as numbers."""
    swap: Swap | None = None
    input_outputs: Annotated[dict[str, str], Field(min_length=1)] = {"input": "completion"}
    """Each field that the model under test is asked, with the field for its answer."""
    output_template: str | None = None
    """How each of several answers is written, under `multicomp_n`."""
    format_type: Literal["in_message", "out_message"] = "in_message"
    """`out_message` shows the input and the answer as earlier turns of the judge's own chat."""
    template: Syntax = "braces"
    """The syntax of the prompt's fields."""
    prompt: str | tuple[PromptMessage, ...]
    fence: tuple[str, ...] = ()
    """Fields to wrap in tags that their text cannot close."""
    show_reasoning: bool = False
    """Show the judge an answer's reasoning too."""
    eval_type: EvalType = "cot_classify"
    """Whether the judge reasons before its choice, after it, or not at all."""
    instruction: str | None = None
    """Appended in place of the `eval_type`'s instruction. Empty appends nothing."""
    match_fn: MatchFn | None = None
    """Read the verdict by this rule of OpenAI Evals, in place of the parser."""
    json_field: str | None = None
    """The judge answers in JSON, and this field is its verdict."""
    structured: bool = False
    """Ask for the reasoning and the choice through a JSON schema, which allows only a choice."""
    rubric: Literal["from_sample"] | Rubric | None = None
    """Ask once for each criterion, which the prompt shows as `{criterion}`."""
    logprobs: bool = False
    """Score by the probability of each choice, where the server gives it."""
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    """Make the better of two choices only where it has at least this probability."""
    worked_examples: tuple[dict[str, Any], ...] = ()
    """Cases shown to the judge before its prompt: any fields, and the `choice` that people made."""
    params: Params = {}
    """Sampling parameters for the judge's model."""
    defaults: Params = {}
    """As `params`, but left out for a model that refuses them."""
    examples: tuple[dict[str, Any], ...] = ()
    """Samples with the `choice` that the judge must make; `harness try` runs them."""

    @property
    def placeholders(self) -> frozenset[str]:
        return _placeholders(self.prompt, self.template)

    def choices(self, n: int = 1) -> tuple[str, ...]:
        """The choices when the judge is shown `n` answers."""
        return _choices(self.choice_strings, n)

    def scores(self, n: int = 1) -> dict[str, float] | None:
        if self.choice_scores == "from_strings":
            return {choice: float(choice) for choice in self.choices(n)}
        return self.choice_scores

    @model_validator(mode="before")
    @classmethod
    def _choices_of_the_range(cls, given: Any) -> Any:
        """People label, and a local model picks, by these steps of the range."""
        if not isinstance(given, dict) or given.get("range") is None:
            return given
        made = {"choice_strings": _steps(given["range"]), "choice_scores": "from_strings"}
        if any(key in given and given[key] != value for key, value in made.items()):
            raise ValueError("`range` takes the place of the choices and their scores; keep one")
        return given | made

    @field_validator("choice_strings", mode="before", json_schema_input_type=str | int | list[Any])
    @classmethod
    def _distinct_choices(cls, value: Any) -> Any:
        if value in get_args(FromN):
            return value
        if isinstance(value, str):
            if not value.isalnum():
                raise ValueError("text gives one choice per character; list words as [Yes, No]")
            value = list(value)
        if isinstance(value, list | tuple):
            if len(value) > MAX_CHOICES:
                raise ValueError(f"there are over {MAX_CHOICES:,} choices; offer fewer")
            distinct = {str(choice).strip() for choice in value} - {"", INVALID}
            if len(distinct) < max(len(value), 2):
                raise ValueError("a choice is blank, repeated or alone; list them as [Yes, No]")
        return value

    @field_validator("choice_scores")
    @classmethod
    def _every_choice_scores(cls, scores: Any, info: ValidationInfo) -> Any:
        choices = _choices(info.data.get("choice_strings", ()), 2)
        if scores == "from_strings" and (words := [c for c in choices if not _is_number(c)]):
            raise ValueError(f"{_listed(words)} is no number; give each choice its score")
        if isinstance(scores, dict) and (unscored := [c for c in choices if c not in scores]):
            raise ValueError(f"no score for the choice {_listed(unscored)}; give it one")
        return scores

    @field_validator("swap")
    @classmethod
    def _choices_pair_up(cls, swap: Swap | None, info: ValidationInfo) -> Swap | None:
        if swap and "choice_strings" in info.data:
            choices = _choices(info.data["choice_strings"], 2)
            pairs = swap.choices
            if not pairs or any(a not in choices or pairs.get(b) != a for a, b in pairs.items()):
                raise ValueError("`choices` must pair two choices; write it as {1: 2, 2: 1}")
        return swap

    @field_validator("output_template")
    @classmethod
    def _lays_out_an_answer(cls, layout: str | None) -> str | None:
        if layout is not None:
            fix = "use {output}, with any of {i}, {i_abc}, {i_ABC} and {n}"
            if "output" not in compile_template(layout).names:
                raise ValueError(f"it never shows the answer; {fix}")
            try:
                laid_out(layout, [""])
            except HarnessError:
                raise ValueError(f"{layout!r} cannot be filled; {fix}") from None
        return layout

    @field_validator("prompt")
    @classmethod
    def _shows_the_answer(cls, prompt: Any, info: ValidationInfo) -> Any:
        given = info.data
        if not {"template", "swap", "input_outputs", "format_type"} <= given.keys():
            return prompt
        shown = _placeholders(prompt, given["template"])
        answers = given["swap"].fields if given["swap"] else given["input_outputs"].values()
        if TRANSCRIPT in shown and not given["swap"]:
            shown |= {"completion"}
        hidden = " and ".join(f"{{{name}}}" for name in answers if name not in shown)
        if not prompt or (hidden and given["format_type"] == "in_message"):
            raise ValueError(
                f"the judge is never shown the answer; add {hidden} to the prompt (in doubled "
                "braces only with `template: jinja`), or name its field in `input_outputs`"
            )
        return prompt

    @field_validator("fence", "rubric")
    @classmethod
    def _in_the_prompt(cls, value: Any, info: ValidationInfo) -> Any:
        if value and {"prompt", "template"} <= info.data.keys():
            needed = value if info.field_name == "fence" else ["criterion"]
            shown = _placeholders(info.data["prompt"], info.data["template"])
            if hidden := [name for name in needed if name not in shown]:
                raise ValueError(f"the prompt does not show {_listed(hidden)}; add it in braces")
        return value

    @field_validator("rubric", "logprobs")
    @classmethod
    def _has_scores(cls, value: Any, info: ValidationInfo) -> Any:
        # A `choice_scores` that was refused is missing here, and has its own error.
        if value and "choice_scores" in info.data and info.data["choice_scores"] is None:
            raise ValueError("the choices have no scores; add `choice_scores`")
        return value

    @field_validator("threshold")
    @classmethod
    def _has_a_better_choice(cls, threshold: float | None, info: ValidationInfo) -> float | None:
        given = info.data
        if threshold is None or not {"choice_strings", "choice_scores", "logprobs"} <= given.keys():
            return threshold
        if not given["logprobs"]:
            raise ValueError("it needs each choice's probability; add `logprobs: true`")
        choices = _choices(given["choice_strings"], 0)
        scores = given["choice_scores"]
        worth = {float(c) if scores == "from_strings" else scores[c] for c in choices}
        if len(choices) != 2 or len(worth) != 2 or given.get("swap"):
            raise ValueError("it needs two choices with different scores, and no `swap`; remove it")
        return threshold

    @field_validator("worked_examples")
    @classmethod
    def _each_has_a_choice(cls, examples: Any, info: ValidationInfo) -> Any:
        choices = _choices(info.data.get("choice_strings", ()), MAX_CHOICES)
        for number, example in enumerate(examples, 1):
            if choices and str(example.get("choice")) not in choices:
                offered = _listed(choices[:10])
                raise ValueError(f"example {number} has no valid `choice`; give one of {offered}")
            if len(example) < 2:
                raise ValueError(f"example {number} shows nothing; add the answer that was judged")
        return examples


def is_boolean(choices: Iterable[str]) -> bool:
    """Whether these choices are booleans, and not text, in JSON."""
    return {choice.lower() for choice in choices} == {"true", "false"}


def laid_out(layout: str, answers: Sequence[str]) -> str:
    """Several answers as one text, each by an `output_template`."""
    fill = compile_template(layout).fill
    return "".join(
        fill({"i": i, "i_abc": letter, "i_ABC": letter.upper(), "n": len(answers), "output": text})
        for i, letter, text in zip(count(1), cycle(ascii_lowercase), answers)
    ).strip()


def _choices(choice_strings: FromN | tuple[str, ...], n: int) -> tuple[str, ...]:
    match choice_strings:
        case "from_n":
            return tuple(str(i + 1) for i in range(n))
        case "from_n_abc":
            return tuple(ascii_lowercase[:n])
        case "from_n_ABC":
            return tuple(ascii_uppercase[:n])
        case listed:
            return listed


def _steps(ends: Any) -> list[str]:
    """Each whole number of a short range, or else its tenths."""
    is_pair = isinstance(ends, list | tuple) and len(ends) == 2
    are_numbers = is_pair and all(_is_number(str(end)) for end in ends)
    if not (are_numbers and float(ends[0]) < float(ends[1])):
        raise ValueError("`range` is not a lowest and a highest score; write it as [1, 7]")
    low, high = map(float, ends)
    is_short = low.is_integer() and high.is_integer() and 2 <= high - low <= 10
    count = int(high - low) if is_short else 10
    steps = (low + (high - low) * step / count for step in range(count + 1))
    return [f"{step:.9f}".rstrip("0").removesuffix(".") for step in steps]


def _placeholders(prompt: str | tuple[PromptMessage, ...], syntax: Syntax) -> frozenset[str]:
    sources = [prompt] if isinstance(prompt, str) else [message.content for message in prompt]
    return frozenset().union(*(compile_template(source, syntax).names for source in sources))


def _listed(items: Iterable[str]) -> str:
    return ", ".join(map(repr, items))


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
