"""BLEU, with sacreBLEU's defaults: for each sentence, and for the run as one corpus."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from harness.core.records import Grade, Sample
from harness.graders.grader import Ask
from harness.graders.matchers.text import answer
from harness.graders.rule import Rule, ideals, passed

PASS_ABOVE = 30
_HAN = re.compile("[\u3400-\u9fff]")
_OTHER_UNSPACED = re.compile("[\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
"""Kana, Thai, Lao, Burmese and Khmer, which put no blanks between words."""


@cache
def _metric(tokeniser: str = "13a") -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(effective_order=True, tokenize=tokeniser)


def _tokeniser(references: Sequence[str]) -> str:
    """sacreBLEU's for the references' script. Its own for Japanese would need a dictionary."""
    text = "".join(references)
    if text.isascii():
        return "13a"
    han, others = len(_HAN.findall(text)), len(_OTHER_UNSPACED.findall(text))
    if han + others <= len(text.split()) / 2:
        return "13a"
    return "char" if others else "zh"


class Bleu(Rule):
    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        references = ideals(sample.fields)
        bleu = _metric(_tokeniser(references)).sentence_score(answer(sample), references)
        counts = [*bleu.counts, *bleu.totals, bleu.sys_len, bleu.ref_len]
        return passed(bleu.score > PASS_ABOVE, bleu=bleu.score, bleu_counts=counts)


def corpus_bleu(sums: Sequence[float]) -> float:
    """BLEU from summed `bleu_counts`: matched and total 1- to 4-grams, and the two lengths."""
    lengths = map(round, sums[8:])
    bleu = _metric().compute_bleu(list(sums[:4]), list(sums[4:8]), *lengths, smooth_method="exp")
    return float(bleu.score)
