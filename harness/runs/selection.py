"""Which of the data's rows a run takes."""

import random
import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from itertools import islice

import numpy as np

from harness.core.arrays import Ints
from harness.core.identity import canonical, key_of
from harness.core.matching import combined, occurrences
from harness.core.messages import is_chat
from harness.core.records import Sample
from harness.datasets.slices import cluster_key
from harness.errors import user_error
from harness.specs.dataset import Take
from harness.specs.run import RunSpec, Selection

_OPENAI_EVALS_SEED = 123
_MOST_SHARDS = 100_000


def select(read: Callable[[], Iterator[Sample]], spec: RunSpec) -> Iterator[Sample]:
    """The samples that the run selects, in all shards. `in_shard` then picks one's."""
    selection = spec.selection
    take = spec.eval.dataset.take if spec.eval.dataset else None

    def candidates() -> Iterator[Sample]:
        if selection.split is None:
            return read()
        half = _splitter(spec)
        return (sample for sample in read() if half(sample) == selection.split)

    def taken() -> Iterator[Sample]:
        return _taken(candidates, selection, take)

    if selection.sample is None:
        return taken()
    rows = set(selection.rows or random_rows(taken(), spec, selection.sample))
    return (sample for sample in taken() if sample.row in rows)


def random_rows(
    samples: Iterable[Sample], spec: RunSpec, count: int, preferred: Ints | None = None
) -> list[int]:
    """The rows of `count` samples, or of as many whole clusters as it takes to have that many.

    A sample's place in the draw depends on its row alone, so every run draws the same ones.
    """
    cluster = spec.eval.cluster
    not_content = {"id", "repeat", "ideal", "input", "messages", *spec.eval.derive}
    not_content.update(spec.eval.answers.fields)

    def keys(sample: Sample) -> tuple[int, int, int]:
        if cluster:
            return sample.row, cluster_key(sample.fields, cluster), 0
        others = {name: value for name, value in sample.fields.items() if name not in not_content}
        opening = _opening(sample, "input" in spec.eval.derive)
        return sample.row, key_of(opening), key_of(others)

    rows, openings, others = np.fromiter(map(keys, samples), (np.int64, 3)).T
    if cluster:
        contents = openings
        copies = np.zeros_like(rows)
    else:
        # The other columns count only where the input alone does not tell the rows apart.
        _, groups, sizes = np.unique(openings, return_inverse=True, return_counts=True)
        contents = np.where(sizes[groups] > 1, combined([openings, others]), openings)
        # Equal samples are drawn apart.
        copies = occurrences(contents, np.ones(len(rows), bool))
    places = np.fromiter(map(_place, map(int, contents), map(int, copies)), np.int64)
    is_preferred = np.isin(places, places[np.isin(rows, [] if preferred is None else preferred)])
    order = np.lexsort((places, ~is_preferred))
    drawn: list[int] = np.sort(rows[np.isin(places, places[order[:count]])]).tolist()
    return drawn


def _opening(sample: Sample, is_derived: bool) -> object:
    """The row's own input, or the first user message of a conversation."""
    asked = sample.original_input if is_derived else sample.fields.get("input")
    if not is_chat(asked):
        return asked
    return next((turn.get("content") for turn in asked if turn["role"] == "user"), None)


def _place(content: int, copy: int) -> int:
    """The word keeps this order apart from those of the split and of the labels."""
    return key_of("sample", content, copy)


def _taken(
    candidates: Callable[[], Iterator[Sample]], selection: Selection, take: Take | None
) -> Iterator[Sample]:
    """The samples that the data's own `take` and the limit leave."""
    shuffled = selection.shuffled and selection.limit
    if not (shuffled or (take and take.count)):
        return islice(candidates(), selection.limit)
    order = list(range(sum(1 for _ in candidates())))
    if take and take.seed is not None:
        np.random.RandomState(take.seed).shuffle(order)
    order = order[: take.count if take else None]
    if shuffled:
        random.Random(_OPENAI_EVALS_SEED).shuffle(order)
    taken = set(order[: selection.limit])
    return (sample for index, sample in enumerate(candidates()) if index in taken)


def parse_shard(given: str | tuple[int, int]) -> tuple[int, int]:
    """Shard N of N is shard 0, so 0..N-1 and 1..N both cover the data once."""
    text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    if found := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip()):
        index, count = map(int, found.groups())
        if index <= count and 1 <= count <= _MOST_SHARDS:
            return index % count, count
    fix = f"write I/N, as in 3/8, with I up to N and N up to {_MOST_SHARDS:,}"
    raise user_error(f"{text!r:.40} is not a shard", fix)


def in_shard(sample: Sample, selection: Selection) -> bool:
    index, count = selection.shard or (0, 1)
    return sample.row % count == index


def _splitter(spec: RunSpec) -> Callable[[Sample], str]:
    """A cluster, or else a question, stays on one side, so that tuning on dev cannot leak."""
    cluster = spec.eval.cluster
    answers = spec.eval.answers

    # Clustering by the question itself leaves the halves as they are.
    by_question = answers.input_fields == [cluster] and not spec.selection.split_by_id

    def half(sample: Sample) -> str:
        if cluster and not by_question:
            # Any other spelling of the cluster's name would move samples between the halves.
            key = str(sample.fields.get(cluster)).encode()
        elif spec.selection.split_by_id:
            key = sample.id.encode()
        else:
            question = answers.question(sample.fields)
            key = canonical(question if any(question) else answers.answers(sample.fields))
        return "dev" if sha256(key).digest()[0] < 128 else "test"

    return half
