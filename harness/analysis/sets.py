"""Evals whose scores are pooled. A single eval is a set of one."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from harness.core.arrays import Ints
from harness.core.identity import key_of
from harness.core.matching import UNKNOWN, SampleKeys, align
from harness.stats.scores import Scores, Weights, pool
from harness.store.keys import sample_keys
from harness.store.run import StoredRun


class ScoredEvals:
    """The evals of a run that have scores. A judge without scores only counts choices."""

    def __init__(self, evals: Mapping[str, StoredRun], weights: Weights) -> None:
        self.runs = {name: run for name, run in evals.items() if run.graders.main.scale}
        self.weights = [_weight(weights, name, run) for name, run in self.runs.items()]

    @property
    def graders(self) -> list[str]:
        """The named graders with scores that all of them have."""
        own = [run.graders.named_with_scores for run in self.runs.values()]
        return [name for name in own[0] if all(name in each for each in own)] if own else []

    def pooled(self, members: Sequence[Scores]) -> Scores:
        """Pools the evals' scores, or their differences from another run."""
        return pool(members, self.weights, self._samples if len(members) > 1 else [])

    @cached_property
    def _samples(self) -> list[Ints]:
        """Evals that ask the same question share that sample, however they grade it."""
        runs = list(self.runs.values())
        return align(list(map(_by_question, sample_keys(*(r.table.keys for r in runs)), runs)))


def _by_question(keys: SampleKeys, run: StoredRun) -> SampleKeys:
    """Samples that ask nothing are the same ones only if the whole data is."""
    in_this_data = keys.name ^ key_of(run.manifest.fingerprint)
    question = np.where(keys.question == UNKNOWN, in_this_data, keys.question)
    return keys._replace(question=question, reference=np.zeros_like(question))


def _weight(weights: Weights, name: str, run: StoredRun) -> float:
    if isinstance(weights, dict):
        return weights[name]
    return run.manifest.size.samples if weights == "samples" else 1
