"""The metric `classification`: the answers as classes, against the ideals."""

from string import whitespace

import numpy as np

from harness.analysis.agreement import confusion_of, hit_rates
from harness.analysis.figures import ClassFigures, Classification
from harness.datasets.slices import slice_order
from harness.stats.f1 import class_f1, macro_f1
from harness.store.blocks import Entries
from harness.store.table import Table

MAX_CLASSES = 1000
OTHER = "(other)"
"""Stands for every answer that names no class."""


def classification(table: Table) -> Classification | None:
    """Precision, recall and F1 by class.

    None without an answer, or with over `MAX_CLASSES` different ideals.
    """
    answer, ideal = table.entries("class/answer"), table.entries("class/ideal")
    ideal = _spelt_alike(ideal, table.graders.main.minds_case)
    ideal = ideal.where(np.isin(ideal.record, answer.record))
    classes = sorted(ideal.counts(), key=slice_order)
    if not 0 < len(classes) <= MAX_CLASSES:
        return None
    # An answer may also name a class that only other slices have.
    known = [*classes, *sorted(set(ideal.names) - set(classes))]
    number_of = {_loosely(name): number for number, name in enumerate(known)}
    number_of |= {name: number for number, name in enumerate(known)}

    def numbered(names: list[str]) -> np.ndarray:
        found = (number_of.get(name, number_of.get(_loosely(name), len(known))) for name in names)
        return np.fromiter(found, int)

    ideal, answer = (
        each._replace(names=[*known, OTHER], code=numbered(each.names)[each.code])
        for each in (ideal, answer)
    )
    repeats = table.repeats
    is_hit = ideal.code == answer.code
    samples = repeats.sample[answer.record]
    weights = 1 / np.bincount(samples)[samples]
    clusters = None if repeats.cluster is None else repeats.cluster[samples]
    precision, recall = (hit_rates(each, is_hit, repeats, classes) for each in (answer, ideal))
    f1 = class_f1(ideal.code, answer.code, weights, len(classes)).tolist()
    return Classification(
        macro_f1(ideal.code, answer.code, weights, clusters),
        {
            name: ClassFigures(precision[name], recall[name], f1[n])
            for n, name in enumerate(classes)
        },
        confusion_of(ideal, answer, repeats, classes),
    )


def _spelt_alike(ideal: Entries, by_case: bool) -> Entries:
    """Ideals that the graders take for the same are one class, under its commonest spelling."""

    def key(name: str) -> str:
        return name.strip() if by_case else name.strip().casefold()

    counts = np.bincount(ideal.code, minlength=len(ideal.names))
    spellings: dict[str, str] = {}
    for _, name in sorted(zip((-counts).tolist(), ideal.names, strict=True)):
        spellings.setdefault(key(name), name.strip())
    numbers = {each: number for number, each in enumerate(spellings)}
    codes = np.array([numbers[key(name)] for name in ideal.names], int)
    return ideal._replace(names=list(spellings.values()), code=codes[ideal.code])


def _loosely(name: str) -> str:
    return name.strip(whitespace + "\"'`*.!").casefold()
