"""Groups of scores that share samples or clusters, merged into blocks that share none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.core.arrays import Array, run_starts


class OverlapBlock(NamedTuple):
    """The positions of some groups, and for each of them the unit of every row."""

    members: list[int]
    units: list[Array]


def blocks(keys: Sequence[Array], clusters: Sequence[Array | None]) -> Iterator[OverlapBlock]:
    """Rows are one unit if a chain of equal keys or clusters joins them.

    Both arguments have an entry for each group, and `clusters` has None for a group that has none.
    """
    units, count = _numbered(keys)
    if any(each is not None for each in clusters):
        units = _joined(units, count, [() if each is None else each for each in clusters])
    block_of_unit = np.full(count, -1)
    block_of_group = np.arange(len(units))
    for group, own in enumerate(units):
        met = np.unique(block_of_unit[own])
        block_of_group[np.isin(block_of_group, block_of_group[met[met >= 0]])] = group
        block_of_unit[own] = group
    for block in np.unique(block_of_group):
        members = np.flatnonzero(block_of_group == block).tolist()
        yield OverlapBlock(members, _numbered([units[group] for group in members])[0])


def _numbered(groups: Sequence[Array]) -> tuple[list[Array], int]:
    """Replaces the labels by numbers from 0, and counts them."""
    labels = np.sort(np.concatenate(groups))
    labels = labels[run_starts(labels)]
    return [labels.searchsorted(group).astype(np.int32) for group in groups], len(labels)


def _joined(samples: list[Array], count: int, clusters: Sequence[ArrayLike]) -> list[Array]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers, extra = _numbered([np.asarray(each, dtype=np.int64) for each in clusters])
    sample = np.concatenate([own for own, each in zip(samples, numbers, strict=True) if len(each)])
    edges = np.ones(len(sample), bool), (sample, np.concatenate(numbers) + count)
    unit = connected_components(coo_array(edges, shape=(count + extra,) * 2), directed=False)[1]
    return [unit[own] for own in samples]
