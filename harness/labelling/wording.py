"""What a grader asks people: its judge's `question`, or else its prompt or its rule."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from harness.core.identity import digest
from harness.core.messages import as_text
from harness.specs.grader_keys import GraderKeys
from harness.specs.graders import GraderSpec, JudgeGraderSpec, judge_stages

_PLACEHOLDER = re.compile(r"\{{1,2} *(\w+) *\}{1,2}")
_CHECKS = "Is the answer correct? It is if it passes every one of the sample's checks."
_OPENINGS = {
    "cascade": "Is the answer correct? The judge is asked:\n\n",
    "negation": "Is the answer correct? It is incorrect if it passes the following:\n\n",
}


class Wording(NamedTuple):
    digest: str
    """Covers the choices and the `args` too, but no model and no parameter."""
    text: str


class Wordings(NamedTuple):
    """The two are equal unless the judge has a `question`."""

    asked: Wording
    prompt: Wording

    @classmethod
    def of(cls, spec: GraderSpec, choices: Sequence[str]) -> Self:
        judges = judge_stages(spec)
        args = args_of(spec)
        if spec.type == "checks":
            wording = Wording(digest(_CHECKS, choices), _CHECKS)
            return cls(wording, wording)
        if not judges:
            rule = spec.model_dump(
                mode="json", exclude_defaults=True, exclude=set(GraderKeys.model_fields)
            )
            wording = Wording(digest(rule, choices, args), _rule_text(rule))
            return cls(wording, wording)
        opening = "" if spec.type == "judge" else _OPENINGS[spec.type]
        negated = [opening] if spec.type == "negation" else []
        prompt = Wording(
            digest([*negated, *map(_prompt, judges)], choices, args),
            opening + "\n\n".join(map(_prompt_text, judges)),
        )
        if not all(judge.spec.question for judge in judges):
            return cls(prompt, prompt)
        # YAML's styles of text differ in their line breaks, which change no question.
        questions = [" ".join(judge.spec.question.split()) for judge in judges]
        text = opening + "\n\n".join(map(_question_text, judges))
        return cls(Wording(digest([*negated, *questions], choices, args), text), prompt)

    @property
    def has_question(self) -> bool:
        return self.asked != self.prompt


def args_of(spec: GraderSpec) -> dict[str, Any]:
    return {name: value for judge in judge_stages(spec) for name, value in judge.args.items()}


def _prompt(judge: JudgeGraderSpec) -> str:
    prompt = judge.spec.prompt
    return prompt if isinstance(prompt, str) else "\n\n".join(turn.content for turn in prompt)


def _prompt_text(judge: JudgeGraderSpec) -> str:
    return f"{_with_args(_prompt(judge), judge)}\n\n{judge.spec.instruction or ''}".strip()


def _question_text(judge: JudgeGraderSpec) -> str:
    """People need the `args` even where the question does not name them."""
    named = _PLACEHOLDER.findall(judge.spec.question)
    others = [f"{name}: {as_text(arg)}" for name, arg in judge.args.items() if name not in named]
    return "\n\n".join([_with_args(judge.spec.question, judge), *others])


def _with_args(text: str, judge: JudgeGraderSpec) -> str:
    def filled(found: re.Match[str]) -> str:
        return as_text(judge.args[found[1]]) if found[1] in judge.args else found[0]

    return _PLACEHOLDER.sub(filled, text).strip()


def _rule_text(rule: dict[str, Any]) -> str:
    settings = ", ".join(f"{name}: {value}" for name, value in rule.items())
    return f"Is the answer correct? The grader is a rule ({settings})."
