"""One spelling for the many ways to write the same answer."""

import re
from collections.abc import Callable
from functools import lru_cache

from harness.graders.maths.finding import Unsure

MAX_LENGTH = 1000
VARIABLE = re.compile(r"(?<![\\A-Za-z])[A-Za-z]")

_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "÷": "/", "π": r"\pi ", "∞": r"\infty "}
    | {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "≈": r"\approx ", "±": r"\pm ", "∪": r"\cup "}
    | {"∈": r"\in ", "√": r"\sqrt ", "~": " ", "∅": r"\emptyset "}
    | {"½": r"\frac12", "¼": r"\frac14", "¾": r"\frac34", "℃": "°C"}
    | {chr(0xFEE0 + code): chr(code) for code in range(33, 126)}  # full-width forms
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
# A `**` between two operands is a power, and a `$` before a digit is money unless it pairs up.
_MARKUP = re.compile(
    r"\*\*(?![\d(])|(?<![\w)])\*\*|`|(?<!\\)(?:\\[()\[\]]|\$\$|\$([^$]*)(?<!\\)\$(?!\d)|\$(?!\.?\d))"
)
_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    ("[⁰¹²³⁴-⁹⁻]+", lambda digits: f"^{{{digits[0].translate(_SUPERSCRIPTS)}}}"),
    (r"\\\\", "\0"),  # Keeps a matrix's row break out of the way of the rules below.
    (r"(\d)(?:,\\!\s*|\{,\}|\\,)(?=\d{3}(?!\d))", r"\1"),
    (r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|rm|bf)(?![a-zA-Z])|\\!", ""),
    (r"\\[,;: ]|\\q?quad", " "),
    (r"(?<![\d.,_^])\d{1,3}(?: \d{3})+(?![\d/])", lambda groups: groups[0].replace(" ", "")),
    (r" x (?<=\d x )(?=\$?\d)", r" \\times "),
    # Set upright, a letter after a value is a unit. The tie keeps it apart from a variable.
    (r"([\d}]) *\\(?:text|mathrm)\{ ?([^\W\d_ie])\}", r"\1~\2"),
    (r"\\mathbb ?\{?R\}?", r"(-\\infty, \\infty)"),
    (r"\\log_(\d) ?(?=\d)", r"\\log_{\1}"),
    (r"\\(?:math(?:rm|it|bf)|boldsymbol|boxed) ?\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1"),
    (r"\\(?:text(?:rm|it|bf|normal)?|mbox) ?\{((?:[^{}]|\{[^{}]*\})*)\}", r" \1 "),
    (r"\\([%$])", r"\1"),
    (r"\\[dtc]frac", r"\\frac"),
    (r"\\(?:text)?color\{\w+\}\{([^{}]*)\}", r"\1"),
    (r"\\([lgn]e)q(?:slant)?(?![a-z])", r"\\\1"),
    (r"\\lt\b", "<"),
    (r"\\gt\b", ">"),
    (r"<=", r"\\le "),
    (r">=", r"\\ge "),
    (r"\\varnothing|^\\\{ ?\\\}$", r"\\emptyset"),
    (r"\^ ?\{? ?\\circ(?: ?\}(?<=circ\}))?|\\degree", "°"),
    (r"(?<=\d)(?:\^\{ ?)?(?:st|nd|rd|th)\b(?: ?\})?", ""),
    (r"(?<![\\a-z])(pi|sqrt|sin|cos|tan|ln|log)(?![a-z])", r"\\\1"),
    (r"\binfinity\b|\+ ?\\infty(?= ?[)\]]|$)", r"\\infty"),
    (r"\\sqrt ?\(([^()]*)\)", r"\\sqrt{\1}"),
    (r"\\sqrt ?(\d+|\w)", r"\\sqrt{\1}"),
    (r"\\frac ?(\w)", r"\\frac{\1}"),
    (r"(\\frac\{[^{}]*\}) ?(\w)", r"\1{\2}"),
    (r"\^\(([^()]*)\)|\^(-?\d\d+|-\d)", r"^{\1\2}"),
    (r"([_^])\{(\w)\}(?! ?\d)", r"\1\2"),
    (r"\s\s+|[^\S ]", " "),
    (r"\0", r"\\\\"),
]
_REWRITES = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]
_BRACKET_OR = r"\\begin|\\end|\\langle|\\rangle|[(\[{]|[)\]}]|"
_OPENERS = {"(", "[", "{", r"\begin", r"\langle"}
_CLOSERS = {")", "]", "}", r"\end", r"\rangle"}


def plain(text: str) -> str:
    """The text without Markdown and maths delimiters."""
    return _MARKUP.sub(r"\1", text).strip()


@lru_cache(1024)
def tidy(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise Unsure(f"an answer is longer than {MAX_LENGTH:,} characters")
    if text.isascii() and text.isdigit():
        return text
    text = plain(text.translate(_SYMBOLS))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text) if pattern.search(text) else text
    return text.strip().removesuffix(".").rstrip()


def squeezed(text: str) -> str:
    """Removes spaces, except between digits and after a comma, where they may matter."""
    return re.sub(r"~|(?<![\d,]) | (?!\d)|(?<=,) (?!\d{3})", "", text)


def split(text: str, separator: str) -> list[str]:
    """Splits at the matches of a pattern that lie outside all brackets."""
    parts = []
    start = 0
    depth = 0
    for token in re.finditer(_BRACKET_OR + separator, text):
        if token[0] in _OPENERS or token[0] in _CLOSERS:
            depth += 1 if token[0] in _OPENERS else -1
        elif depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]
