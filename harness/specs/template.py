"""Prompt templates: `{name}` filled once, or sandboxed Jinja."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Literal, Protocol

from harness.core.messages import as_text, is_chat
from harness.errors import HarnessError, Problem, nearest, user_error

Syntax = Literal["braces", "jinja"]

_NAME = r"[^\W\d][\w.\-\[\] ]*"
_TOKEN = re.compile(rf"\{{\{{|\{{(?P<name>{_NAME})(?P<style>(?:![rsa])?(?::[^\s{{}}]+)?)\}}|[{{}}]")
# What looks like a placeholder in each syntax, but is text. LaTeX's `\boxed{answer}` does not.
_NO_BRACES_SLOT = re.compile(r"(?<!\{)\{\{[^\W\d]\w*\}\}|(?<![\w{}])\{ +[^\W\d]\w* *\}")
_NO_JINJA_SLOT = re.compile(r"(?<![\w{}^])\{ *[^\W\d]\w* *\}")
_JINJA = re.compile(r"\{\{ +[^\W\d][\w.]*(?: *\|[^{}]*)? *\}\}|\{%-? *(?:if|for) [^{}]*%\}")


class Template(Protocol):
    names: frozenset[str]

    def fill(self, values: Mapping[str, Any]) -> str:
        """Raises `HarnessError` where the values do not fit."""


@cache
def compile_template(source: str, syntax: Syntax = "braces") -> Template:
    """Raises `ValueError` for a template that cannot work with any values."""
    return _Jinja(source) if syntax == "jinja" else _Braces(source)


class SystemTemplate:
    """Fills `{name}` alone. Other braces are text, as in JSON or in LaTeX's `\\boxed{answer}`."""

    _SLOT = re.compile(r"(?<![\w{}^])\{([^\W\d]\w*)\}")

    def __init__(self, source: str) -> None:
        self._source = source
        self.names = frozenset(self._SLOT.findall(source))

    def fill(self, values: Mapping[str, Any]) -> str:
        for name in sorted(self.names - values.keys()):
            fix = nearest(name, values, "add the field, or set `fill_system: false`")
            raise user_error(f"it has {{{name}}}, but the sample has no field {name!r}", fix)
        return self._SLOT.sub(lambda slot: as_text(values[slot[1]]), self._source)


class _Braces:
    """Fills `{name}`. A brace that opens no placeholder is text, so JSON needs no escape."""

    def __init__(self, source: str) -> None:
        if jinja := _JINJA.search(source):
            raise ValueError(
                f"{jinja[0]} is Jinja, which is off; write {{name}}, or add `template: jinja`"
            )
        self._lookalikes = _by_name(_NO_BRACES_SLOT.findall(source))
        self._slots: list[tuple[str, str, str]] = []
        text, position, open_braces = "", 0, 0
        while token := _TOKEN.search(source, position):
            text += source[position : token.start()]
            position = token.end()
            if token["name"]:
                self._slots.append((text, token["name"], token["style"]))
                text = ""
                continue
            text += token[0][0]
            if token[0] == "{":
                open_braces += 1
            elif token[0] == "}" and open_braces:
                open_braces -= 1
            elif token[0] == "}" and source.startswith("}", position):
                position += 1
        self._end = text + source[position:]
        self.names = frozenset(name for _, name, _ in self._slots)

    def fill(self, values: Mapping[str, Any]) -> str:
        if not (self.names <= values.keys() and values.keys().isdisjoint(self._lookalikes)):
            raise self._misfit(values)
        parts = [
            text + (_styled(values[name], name, style) if style else as_text(values[name]))
            for text, name, style in self._slots
        ]
        return "".join(parts) + self._end

    def _misfit(self, values: Mapping[str, Any]) -> HarnessError:
        missing = [
            Problem(
                f"the prompt has {{{name}}}, but the sample has no field {name!r}",
                nearest(name, values, f"add the field, or write {{{{{name}}}}} for literal braces"),
            )
            for name in sorted(self.names - values.keys())
        ]
        unfilled = _unfilled(self._lookalikes, values, "write {NAME}, or use `template: jinja`")
        return HarnessError(*missing, *unfilled)


def _by_name(lookalikes: Iterable[str]) -> dict[str, str]:
    return {written.strip("{ }"): written for written in lookalikes}


def _unfilled(lookalikes: Mapping[str, str], values: Mapping[str, Any], fix: str) -> list[Problem]:
    return [
        Problem(
            f"the prompt has {written}, which would not show the field {name!r}",
            fix.replace("NAME", name),
        )
        for name, written in lookalikes.items()
        if name in values
    ]


def _styled(value: object, name: str, style: str) -> str:
    try:
        return f"{{0{style}}}".format(value)
    except (TypeError, ValueError) as error:
        raise user_error(f"{{{name}{style}}} in the prompt: {error}", f"write {{{name}}}") from None


class _Jinja:
    def __init__(self, source: str) -> None:
        from jinja2 import StrictUndefined, TemplateSyntaxError, meta

        from harness.specs import sandbox

        self._sandbox = sandbox
        self._passed_limit = ""
        environment = sandbox.Sandbox(
            undefined=StrictUndefined,
            keep_trailing_newline=True,
            finalize=_printed,
        )
        try:
            self.names = frozenset(meta.find_undeclared_variables(environment.parse(source)))
            self._template = environment.limited(environment.parse(source))
        except TemplateSyntaxError as error:
            cause = f"line {error.lineno} of the template: {error.message}"
            raise ValueError(f"{cause}; correct the Jinja syntax") from None
        texts = (text for _, kind, text in environment.lex(source) if kind == "data")
        self._lookalikes = _by_name(_NO_JINJA_SLOT.findall("\n".join(texts)))

    def fill(self, values: Mapping[str, Any]) -> str:
        if unfilled := _unfilled(self._lookalikes, values, "in Jinja, write {{ NAME }}"):
            raise HarnessError(*unfilled)
        try:
            if self._passed_limit:
                raise self._sandbox.LimitError(self._passed_limit)
            return self._sandbox.render(self._template, values)
        except self._sandbox.LimitError as error:
            # The rest of this pass is refused at once. A later run compiles the template afresh.
            self._passed_limit = str(error)
            compile_template.cache_clear()
            raise user_error(f"the Jinja template was stopped: {error}", "simplify it") from None
        except Exception as error:  # A template is a small program, and may raise anything.
            cause = str(error) or type(error).__name__
            missing = min(self.names - values.keys(), default="")
            fix = nearest(missing, values, "correct the template or the sample")
            raise user_error(f"the Jinja template fails on this sample: {cause}", fix) from None


def _printed(value: object) -> object:
    if value is None:
        raise ValueError("it would print a null as the word None")
    return as_text(value) if is_chat(value) else value
