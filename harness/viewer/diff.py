"""The difference between two texts, word by word."""

import re
from difflib import SequenceMatcher
from itertools import groupby
from operator import itemgetter

MAX_WORDS = 2_000
# Chinese, Japanese, Thai and Lao have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"^\s+|(?:[^\W\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff]+|\S)\s*")


def word_diff(old: str, new: str) -> list[tuple[str, str]] | None:
    """Pieces of text, each `same`, `del` or `ins`. None where the texts are too long."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > MAX_WORDS:
        return None
    bare_before, bare_after = ([word.rstrip() for word in words] for words in (before, after))
    matcher = SequenceMatcher(None, bare_before, bare_after, autojunk=False)
    pieces: list[tuple[str, str]] = []
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        gone = before[start:end]
        added = after[new_start:new_end]
        if change == "equal":
            pieces += [
                piece for pair in zip(gone, added, strict=True) for piece in _respaced(*pair)
            ]
        else:
            pieces += [("del", "".join(gone)), ("ins", "".join(added))]
    runs = groupby((piece for piece in pieces if piece[1]), key=itemgetter(0))
    return [(kind, "".join(text for _, text in group)) for kind, group in runs]


def _respaced(old: str, new: str) -> list[tuple[str, str]]:
    """One word, which may be followed by other space in each text."""
    if old == new:
        return [("same", old)]
    word = old.rstrip()
    return [("same", word), ("del", old[len(word) :]), ("ins", new[len(word) :])]
