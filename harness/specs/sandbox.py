"""Jinja's sandbox, with limits on time and size. Without them a template could run for ever."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from time import thread_time
from typing import Any

from jinja2 import Template, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

MAX_SECONDS = 2
"""Of processor time, for one sample."""
MAX_LENGTH = 100_000_000
MAX_BITS = 100_000
_DEADLINE = "the deadline"  # With a space, so that no template or field can name it.


class LimitError(Exception):
    pass


class Sandbox(ImmutableSandboxedEnvironment):
    """A template can take long only by looping or calling, so those check the time."""

    intercepted_binops = frozenset({"+", "*", "**"})

    def limited(self, tree: nodes.Node) -> Template:
        self.filters |= {"timed loop": _timed, "sized text": _sized}
        return self.from_string(_Guards().visit(tree).set_environment(self))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _check_time(context)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            growth = right * (left.bit_length() - 1) if operator == "**" else right.bit_length()
            if left.bit_length() + growth > MAX_BITS:
                raise LimitError(f"a number is over the limit of {MAX_BITS:,} bits")
        elif operator == "*":
            items, times = (right, left) if isinstance(left, int) else (left, right)
            if isinstance(items, Sized) and isinstance(times, int):
                _check_length(len(items) * times)
        return _sized(super().call_binop(context, operator, left, right))


def render(template: Template, values: Mapping[str, Any]) -> str:
    pieces = []
    length = 0
    for piece in template.generate(values, **{_DEADLINE: thread_time() + MAX_SECONDS}):
        length += len(piece)
        _check_length(length)
        pieces.append(piece)
    return "".join(pieces)


def evaluate(template: Template, values: Mapping[str, Any]) -> object:
    """What the template assigns to `result`."""
    return vars(template.make_module({**values, _DEADLINE: thread_time() + MAX_SECONDS}))["result"]


class _Guards(NodeTransformer):
    def visit_For(self, node: nodes.For) -> nodes.Node:
        node.iter = _filtered(node.iter, "timed loop")
        return self.generic_visit(node)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _filtered(self.generic_visit(node), "sized text")


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


@pass_context
def _timed(context: Context, items: Iterable[object]) -> Iterator[object]:
    for item in items:
        _check_time(context)
        yield item


def _check_time(context: Context) -> None:
    if thread_time() > context[_DEADLINE]:
        raise LimitError(f"it runs past the limit of {MAX_SECONDS} seconds")


def _sized(value: object) -> object:
    if isinstance(value, Sized):
        _check_length(len(value))
    return value


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise LimitError(f"a text or a list is over the limit of {MAX_LENGTH:,} in length")
