"""A trace's spans, and where each one lies among the others."""

from collections import Counter
from collections.abc import Iterable
from itertools import count, zip_longest
from typing import NamedTuple

from harness.errors import user_error
from harness.logs.spans import Span


class Node(NamedTuple):
    span: Span
    owner: Span | None
    """The nearest tool above it. The spans under a tool are a sub-agent's."""
    outer: "Node | None"
    """The nearest model call above it, with no tool between them."""
    depth: int


def nodes_of(spans: Iterable[Span]) -> list[Node]:
    """The spans as nodes of a tree, in order of time.

    The records of one span, such as its log records, count as one.
    """
    by_id: dict[str, Span] = {}
    for number, span in enumerate(sorted(spans, key=lambda span: not span.end)):
        if (whole := by_id.setdefault(span.id or f"#{number}", span)) is not span:
            whole.kind = whole.kind or span.kind
            whole.system = whole.system or span.system
            for asked, said in zip_longest(span.inputs, span.outputs):
                whole.record(asked, said)
    children: dict[str | None, list[str]] = {}
    for id_, span in by_id.items():
        children.setdefault(span.parent if span.parent in by_id else None, []).append(id_)
    nodes = {id_: Node(by_id[id_], None, None, 0) for id_ in children.get(None, ())}
    waiting = list(nodes)
    while waiting:
        parent = waiting.pop()
        above = nodes[parent]
        for id_ in children.get(parent, ()):
            nodes[id_] = _below(above, by_id[id_])
            waiting.append(id_)
    if len(nodes) < len(by_id):
        raise user_error("spans are each other's parents", "correct their parent ids")
    in_file_order = (nodes[id_] for id_ in by_id)
    return sorted(in_file_order, key=lambda node: (node.span.start, node.span.end))


def trunk(nodes: list[Node]) -> list[Span]:
    """The app's own spans, from the root down, that each enclose all the rest."""
    widths = Counter(node.depth for node in nodes)
    end = next(depth for depth in count() if widths[depth] != 1)
    inner = sorted((node for node in nodes if node.depth < end), key=lambda node: node.depth)
    return [node.span for node in inner if node.span.kind in ("", "other") and not node.owner]


def _below(above: Node, span: Span) -> Node:
    if above.span.kind == "tool":
        return Node(span, above.span, None, above.depth + 1)
    outer = above if above.span.kind == "model" else above.outer
    return Node(span, above.owner, outer, above.depth + 1)
