"""Battles that were judged elsewhere, as rows of `model_a`, `model_b` and `winner`."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from harness.core.messages import as_text
from harness.core.values import Row, unique_keys
from harness.datasets.cells import THOUSANDS_OR_DECIMALS
from harness.datasets.load import raw_rows
from harness.datasets.names import ColumnNames, some_of
from harness.datasets.values import cell_text, name_text
from harness.errors import HarnessError, Problems, nearest, user_error
from harness.specs.dataset import DatasetSpec
from harness.workflows.ranking import MODEL_A, MODEL_B, QUESTION, TIE, Battles

WINNER = "winner"
HUMAN = "human"
_QUESTIONS = (QUESTION, "prompt_id", "question", "prompt", "input", "id")
"""The first of these columns that a file has tells which battles share a question."""
_LENGTHS = {"length_a": "completion_a", "length_b": "completion_b"}
"""Each answer's length, and the text that may stand in for it."""
_FAILED = ("failed", "error")
_OUTCOMES = {
    **dict.fromkeys(("modela", "a", "1", "left", "first"), 1.0),
    **dict.fromkeys(("modelb", "b", "2", "right", "second"), 0.0),
    **dict.fromkeys(("tie", "t", "draw", "tiebothbad", "bothbad", "tiebothgood", "bothgood"), TIE),
    **dict.fromkeys(("", "invalid", "na", "nan", "null", *_FAILED), math.nan),
}
_SEPARATORS = re.compile(r"[\s_()/]|(?<=[a-z])-")


def read_battles(dataset: DatasetSpec, cluster: str | None, length_control: bool) -> Battles:
    """`cluster` is the column that names each battle's question."""
    battles = Battles()
    problems = Problems()
    question = cluster
    spellings: dict[str, str] = {}
    columns = MODEL_A, MODEL_B, WINNER, HUMAN, *_LENGTHS, *_LENGTHS.values(), *_QUESTIONS
    headers = ColumnNames([*columns, cluster or QUESTION], spaced=True)
    with problems.collect():
        for file, line, row in _rows(dataset, headers, problems):
            question = question or next((each for each in _QUESTIONS if each in row), QUESTION)
            try:
                a, b = _name(row, MODEL_A, spellings), _name(row, MODEL_B, spellings)
                if a == b:
                    battles.with_itself += 1
                    continue
                verdict = _outcome(WINNER, row[WINNER], a, b)
                human = row.get(HUMAN)
                vote = math.nan if human in (None, "") else _outcome(HUMAN, human, a, b)
                asked = cell_text(row[cluster] if cluster else row.get(question))
                if length_control:
                    battles.lengths.extend([_length(row, *names) for names in _LENGTHS.items()])
            except HarnessError as error:
                problems.add(error, file, line)
            except KeyError as missing:
                problems.add(_lacks(missing.args[0], row), file, line)
            else:
                battles.add(a, b, asked, verdict, vote)
                if math.isnan(verdict) and _word(cell_text(row[WINNER])) in _FAILED:
                    battles.failed += 1
    problems.raise_any()
    return battles


def _rows(
    dataset: DatasetSpec, names: ColumnNames, problems: Problems
) -> Iterator[tuple[str, int, Row]]:
    """Rows as they are read, since making a sample of each would take nearly as long again."""
    as_named: Row = {}
    for file, _, rows in raw_rows(dataset, names):
        for line, row in rows:
            if isinstance(row, HarnessError):
                problems.add(row, file, line)
            elif row.keys() == as_named.keys():
                yield file, line, row
            else:
                as_named = unique_keys([(names.match(key), value) for key, value in row.items()])
                yield file, line, as_named


def _name(row: Row, column: str, spellings: dict[str, str]) -> str:
    """Names that differ only in case are one model, under the first of their `spellings`."""
    value = row[column]
    if isinstance(value, str) and (name := _plain_name(value)):
        return spellings.setdefault(name.casefold(), name)
    if isinstance(value, int | float):
        return cell_text(value)
    raise user_error(f"`{column}` holds no name", "name the model")


_plain_name = lru_cache(4096)(name_text)


@lru_cache(4096)
def _word(text: str) -> str:
    return _SEPARATORS.sub("", text.casefold())


def _outcome(column: str, winner: object, a: str, b: str) -> float:
    """The winner is given by its side or by its name."""
    text = _plain_name(cell_text(winner))
    by_side = _OUTCOMES.get(_word(text))
    by_name = {a.casefold(): 1.0, b.casefold(): 0.0}.get(text.casefold())
    if by_side is not None and by_name in (None, by_side):
        return by_side
    if by_side is None and by_name is not None:
        return by_name
    why = (
        "names neither side" if by_name is None else "is one model's name, but means otherwise too"
    )
    fix = f"write {MODEL_A}, {MODEL_B} or tie; leave it blank where there is no verdict"
    raise user_error(f"`{column}` is {text!r:.60}, which {why}", fix)


def _length(row: Row, column: str, answer: str) -> float:
    if column not in row and row.get(answer) is not None:
        return len(as_text(row[answer]))
    if isinstance(cell := row.get(column), str) and THOUSANDS_OR_DECIMALS.fullmatch(cell.strip()):
        cause = f"{cell.strip()!r} in `{column}` could have thousands or three decimals"
        raise user_error(cause, "write lengths without a separator of thousands")
    try:
        length = float(cell_text(cell))
    except ValueError:
        length = math.nan
    if not 0 <= length < 1e15:
        fix = f"give it as a number in `{column}`, or give the answer in `{answer}`"
        raise user_error("length control needs the length of each answer", fix)
    return length


def _lacks(column: str, row: Row) -> HarnessError:
    others = [name for name in row if name not in (MODEL_A, MODEL_B, WINNER)]
    close = sorted(name for name in others if nearest(column, [name]))
    # Both sides' names are equally near, and the wrong one would swap the sides.
    if column in (MODEL_A, MODEL_B) and len(close) > 1:
        side = (MODEL_A, MODEL_B).index(column)
        others = [close[side]] if len(close) == 2 else []
    fix = f"add it, or rename one of {some_of(row)}"
    return user_error(f"the row has no `{column}`", nearest(column, others, fix))
