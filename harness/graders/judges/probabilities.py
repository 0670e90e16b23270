"""How likely each choice was, at the token where the judge wrote its verdict."""

import math
from collections import defaultdict

from harness.core.calls import Reply, Token
from harness.graders.verdicts.rules import Verdict

MIN_MASS = 0.9
_WRAPPING = " \t\n*\"'`[]().:"


def choice_probabilities(
    reply: Reply, verdict: Verdict, choices: tuple[str, ...], whole: bool = False
) -> dict[str, float]:
    """Each choice's probability. The result is empty if the tokens do not settle it.

    `whole`: the model scored entire choices.
    """
    token = _token_at(reply, verdict.offset)
    # The token "1" may be a whole choice or the start of "10".
    ambiguous = not whole and any(a != b and b.startswith(a) for a in choices for b in choices)
    by_spelling = {c.casefold(): c for c in choices} | {c: c for c in choices}

    def choice_of(text: str) -> str | None:
        bare = text if whole else text.strip(_WRAPPING)
        return by_spelling.get(bare) or by_spelling.get(bare.casefold())

    if token is None or ambiguous or verdict.rating is not None:
        return {}
    if choice_of(token.text) != verdict.choice:
        return {}
    chances: dict[str, float] = defaultdict(float)
    for text, logprob in token.alternatives.items():
        if choice := choice_of(text):
            chances[choice] += math.exp(min(logprob, 0))
    mass = sum(chances.values())
    return {choice: p / mass for choice, p in chances.items()} if mass >= MIN_MASS else {}


def _token_at(reply: Reply, offset: int) -> Token | None:
    """Tokens may hold reasoning that the text leaves out, or spell a character as its bytes."""
    spelled = "".join(token.text for token in reply.tokens)
    text = reply.text
    if text in spelled:
        offset += spelled.rfind(text)
    elif spelled.endswith(text[offset:]):
        offset += len(spelled) - len(text)
    elif not spelled.startswith(text[: offset + 1]):
        return None
    for token in reply.tokens:
        offset -= len(token.text)
        if offset < 0:
            return token
    return None
