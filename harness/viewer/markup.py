"""Models' text as HTML: Markdown, and the difference between two answers."""

import re
from difflib import SequenceMatcher
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

from harness.core.messages import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_MARKDOWN = 50_000
"""Characters. Longer text is shown as it is."""
MAX_DIFFED_WORDS = 2_000
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak"}
_WORD = re.compile(r"\w+\s*|\W\s*")


def markdown(text: str) -> Markup | None:
    """None where the text has no Markdown."""
    if len(text) > MAX_MARKDOWN:
        return None
    parser = _parser()
    blocks = parser.parse(printable(text))
    if {token.type for block in blocks for token in (block, *(block.children or ()))} <= _PLAIN:
        return None
    for block in blocks:  # A table's alignment is an inline style, which pages forbid.
        block.attrs.pop("style", None)
    return Markup(parser.renderer.render(blocks, parser.options, {}))


@cache
def _parser() -> "MarkdownIt":
    """HTML, links and images stay as text, so nothing is loaded and nothing is hidden."""
    from markdown_it import MarkdownIt

    inline = ["emphasis", "backticks", "strikethrough", "newline"]
    blocks = ["heading", "list", "fence", "blockquote", "table", "hr"]
    return MarkdownIt("zero", {"breaks": True}).enable(inline + blocks)


def word_diff(old: str, new: str) -> list[tuple[str, str]] | None:
    """Pieces of text, each `same`, `del` or `ins`. None where the texts are too long."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > MAX_DIFFED_WORDS:
        return None
    pieces = []
    for change, start, end, new_start, new_end in SequenceMatcher(
        None, before, after
    ).get_opcodes():
        gone, added = "".join(before[start:end]), "".join(after[new_start:new_end])
        pieces += [("same", gone)] if change == "equal" else [("del", gone), ("ins", added)]
    return [piece for piece in pieces if piece[1]]
