import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from harness.core.matching import UNMATCHED, SampleKeys, align, match

CONTENTS = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 2)), max_size=12)


def keys(contents, ids=None, rows=None):
    questions, references = np.array(contents, dtype=np.int64).reshape(-1, 2).T
    ids = np.array(ids or [0] * len(contents), dtype=np.int64)
    return SampleKeys(ids, np.array(rows or range(len(contents)), int), questions, references)


@given(CONTENTS, CONTENTS)
def test_as_many_equal_samples_pair_as_both_sides_have(old, new):
    same, edited = match(keys(old), keys(new))
    taken = [*same[same != UNMATCHED], *edited[edited != UNMATCHED]]
    assert len(set(taken)) == len(taken)
    for content in old:
        partners = [new[p] for own, p in zip(old, same, strict=True) if own == content and p >= 0]
        assert partners == [content] * min(old.count(content), new.count(content))
    for own, partner in zip(old, edited, strict=True):
        assert partner == UNMATCHED or (new[partner][0] == own[0] and new[partner] != own)


@given(CONTENTS, st.randoms())
def test_equal_samples_go_by_id(contents, random):
    order = random.sample(range(len(contents)), len(contents))
    new = keys([contents[n] for n in order], [n + 1 for n in order])
    same = match(keys(contents, list(range(1, len(contents) + 1))), new).same
    assert [order[partner] for partner in same] == list(range(len(contents)))


def test_equal_samples_without_ids_go_by_their_order():
    twin, other = (1, 1), (2, 1)
    assert match(keys([twin, twin]), keys([other, twin, twin])).same.tolist() == [1, 2]
    unfinished = keys([twin, twin], rows=[1, 2])
    assert match(keys([twin] * 3), unfinished).same.tolist() == [UNMATCHED, 0, 1]


def test_samples_that_ask_nothing_pair_only_by_id():
    old, new = keys([(0, 1)] * 2, [7, 8]), keys([(0, 1)] * 2, [9, 7])
    assert match(old, new).same.tolist() == [1, UNMATCHED]


@given(st.lists(CONTENTS, min_size=1, max_size=4))
def test_aligned_runs_give_a_number_to_one_content(runs):
    numbers, content_of = align([keys(each) for each in runs]), {}
    for contents, own in zip(runs, numbers, strict=True):
        assert len(set(own)) == len(own)
        for content, number in zip(contents, own, strict=True):
            assert content_of.setdefault(number, content) == content
    distinct = {content for each in runs for content in each}
    assert len(content_of) == sum(max(each.count(c) for each in runs) for c in distinct)
