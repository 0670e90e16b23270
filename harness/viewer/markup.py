"""Models' text as HTML: Markdown that hides no character."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from harness.core.messages import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.renderer import RendererHTML
    from markdown_it.token import Token

MAX_MARKDOWN = 50_000
"""Characters. Longer text is shown as it is."""
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak"}
_LAYOUT = re.compile(r"[\s|]")
_SYNTAX = Markup('<span class="syntax">{}</span>')


def markdown(text: str) -> Markup | None:
    """The text as HTML, or None if it has no Markdown or would lose a character to it.

    The syntax stays in view, since `10*10` and `__init__` cannot be told from emphasis.
    """
    if len(text) > MAX_MARKDOWN:
        return None
    parser = _parser()
    source = printable(text)
    blocks = parser.parse(source)
    if {token.type for block in blocks for token in (block, *(block.children or ()))} <= _PLAIN:
        return None
    for block in blocks:  # A table's alignment is an inline style, which pages forbid.
        block.attrs.pop("style", None)
    rendered = Markup(parser.renderer.render(blocks, parser.options, {}))
    wanted = _without_table_rules(source, blocks)
    return rendered if _LAYOUT.sub("", rendered.striptags()) == _LAYOUT.sub("", wanted) else None


def _without_table_rules(source: str, blocks: Sequence["Token"]) -> str:
    rules = {block.map[0] + 1 for block in blocks if block.type == "table_open" and block.map}
    return "\n".join(line for number, line in enumerate(source.split("\n")) if number not in rules)


@cache
def _parser() -> "MarkdownIt":
    """HTML, links and images stay as text, so nothing is loaded."""
    from markdown_it import MarkdownIt

    inline = ["emphasis", "backticks", "newline"]
    blocks = ["heading", "list", "fence", "table"]
    parser = MarkdownIt("zero", {"breaks": True}).enable(inline + blocks)
    inline_tokens = "em_open", "em_close", "strong_open", "strong_close", "code_inline"
    for name in (*inline_tokens, "heading_open", "list_item_open", "fence"):
        parser.add_render_rule(name, _with_syntax)
    return parser


def _with_syntax(
    renderer: "RendererHTML", tokens: Sequence["Token"], index: int, options: Any, env: Any
) -> str:
    token = tokens[index]
    syntax = _SYNTAX.format(token.markup)
    match token.type:
        case "code_inline":
            return Markup("<code>{0}{1}{0}</code>").format(syntax, token.content)
        case "fence":
            opening = _SYNTAX.format(token.markup + token.info)
            return Markup("<pre>{}\n{}{}</pre>").format(opening, token.content, syntax)
        case "list_item_open":
            return Markup("<li>{}").format(_SYNTAX.format(token.info + token.markup))
        case "heading_open":
            syntax += " "
    tag = Markup(renderer.renderToken(tokens, index, options, env))
    return tag + syntax if token.nesting > 0 else syntax + tag
