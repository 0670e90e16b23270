"""BLEU, with sacreBLEU's defaults: for each sentence, and for the run as one corpus."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from harness.core.records import Grade, Sample
from harness.graders.grader import Ask
from harness.graders.matchers.text import answer
from harness.graders.rule import Rule, ideals, passed

PASS_ABOVE = 30


@cache
def _metric() -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(effective_order=True)


class Bleu(Rule):
    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        bleu = _metric().sentence_score(answer(sample), ideals(sample.fields))
        counts = [*bleu.counts, *bleu.totals, bleu.sys_len, bleu.ref_len]
        return passed(bleu.score > PASS_ABOVE, bleu=bleu.score, bleu_counts=counts)


def corpus_bleu(sums: Sequence[float]) -> float:
    """From the sums of `bleu_counts`: matched and total 1- to 4-grams, and the two lengths."""
    lengths = map(round, sums[8:])
    bleu = _metric().compute_bleu(list(sums[:4]), list(sums[4:8]), *lengths, smooth_method="exp")
    return float(bleu.score)
