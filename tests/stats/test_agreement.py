import numpy as np
import pytest
from msgspec.structs import astuple
from pytest import approx
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from harness.stats.agreement import kappa, kappa_interval, kappa_of
from tests.conftest import read_jsonl

WEIGHTS = [None, "linear", "quadratic"]


def test_worked_examples():
    assert kappa([[72, 8], [6, 14]]) == approx(0.5783, abs=5e-5)
    assert kappa_interval([[72, 8], [6, 14]]) == approx((0.36, 0.74), abs=0.01)
    matrix = confusion_matrix([1, 2, 3, 4, 5, 3], [1, 3, 3, 5, 4, 2]).tolist()
    assert [kappa(matrix, w) for w in WEIGHTS] == approx([0.1429, 0.5385, 0.8], abs=5e-5)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("seed", range(5))
def test_oracle(seed, weights):
    human, judge = np.random.default_rng(seed).choice([0, 1, 2, 5], (2, 40))
    matrix = confusion_matrix(human, judge, labels=range(6)).tolist()
    expected = cohen_kappa_score(human, judge, labels=range(6), weights=weights)
    assert kappa(matrix, weights) == approx(expected)


@pytest.mark.parametrize("matrix", [[], [[0, 0], [0, 0]], [[9, 0], [0, 0]], [[4]]])
def test_undefined(matrix):
    assert kappa(matrix) is None
    assert kappa_interval(matrix) is None


def test_no_verdict_is_as_wrong_as_a_verdict_can_be():
    assert kappa([[7, 1, 2], [2, 5, 1]]) == approx(kappa([[7, 1, 2], [2, 5, 1], [0, 0, 0]]))
    # Missing on the top level costs what missing on the bottom one does.
    top = [[5, 0, 0, 0], [0, 5, 0, 0], [0, 0, 5, 2]]
    bottom = [[5, 0, 0, 2], [0, 5, 0, 0], [0, 0, 5, 0]]
    assert kappa(top, "quadratic") == approx(kappa(bottom, "quadratic"))


def test_an_unused_label_leaves_a_two_label_interval_alone():
    assert kappa_interval([[7, 1, 0], [2, 5, 0], [0, 0, 0]]) == kappa_interval([[7, 1], [2, 5]])


@pytest.mark.parametrize("levels", [2, 3])
def test_a_few_items_in_full_agreement_leave_doubt(levels):
    low, high = kappa_interval((4 * np.eye(levels, dtype=int)).tolist())
    assert low < 0.8
    assert high == 1


@pytest.mark.parametrize("weights", WEIGHTS)
def test_copies_of_a_row_add_no_evidence(weights):
    first, second = [0, 1, 2, 2, 1, 0, 2] * 3, [0, 1, 2, 1, 1, 3, 2] * 3
    matrix = confusion_matrix(first, second)[:3].tolist()
    expected = approx([kappa(matrix, weights), *kappa_interval(matrix, weights)])

    def found(*arguments):
        value, interval = astuple(kappa_of(*arguments))
        return [value, *interval]

    assert found(first, second, 3, weights) == expected
    assert found(first * 4, second * 4, 3, weights, list(range(21)) * 4) == expected
    # Two annotators who agree on the first sample count as one.
    shares = [0.5] + [1] * 20 + [0.5]
    assert found([*first, 0], [*second, 0], 3, weights, [*range(21), 0], shares) == expected


def test_rows_that_leave_kappa_or_its_interval_undefined():
    assert kappa_of([], [], 2) is kappa_of([], [], 2, None, [], []) is None
    assert kappa_of([1, 1], [1, 1], 2) is None
    assert astuple(kappa_of([0, 1], [0, 1], 2, units=[5, 5])) == (1, None)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("levels", [1, 2, 3])
def test_a_judge_without_verdicts_has_no_agreement(levels, weights):
    value, (low, high) = astuple(kappa_of([0] * 9, [levels] * 9, levels, weights))
    assert -1 <= low <= value == 0 <= high <= 1


def test_public_figures(public_data):
    def between(rows, first, second):
        pairs = [(row[first], row[second]) for row in rows if row[second]]
        return kappa(confusion_matrix(*zip(*pairs, strict=True)).tolist())

    rows = read_jsonl(public_data / "human" / "nq301.jsonl")
    assert between(rows, "choice", "recorded_judge_choice") == approx(0.6953, abs=5e-5)
    rows = read_jsonl(public_data / "human" / "llmbar.jsonl")
    for subset, expected in {"Natural": 0.8977, "Neighbor": 0.8651, "Manual": 0.6522}.items():
        part = [row for row in rows if row["subset"] == subset]
        found = between(part, "recorded_judge_choice", "recorded_judge_choice_swapped")
        assert found == approx(expected, abs=5e-5)
