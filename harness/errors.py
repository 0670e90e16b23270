"""Errors that a user can fix, each with its place, cause and fix."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches

from harness.secrets import scrub_message

MAX_PROBLEMS = 200
_LINES_SHOWN = 5
_ALIKE_SHOWN = 10


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str = ""
    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        text = f"{place}: {self.cause}" if place else self.cause
        return scrub_message(f"{text}\n  fix: {self.fix}" if self.fix else text)


class HarnessError(Exception):
    """An error in the command, a spec, the data or the credentials. It ends a run."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        """Of many problems in one file that have the same fix, only the first few are shown."""
        alike = Counter[tuple[str, str]]()
        lines = []
        for problem in self.problems:
            if problem.fix:
                alike[problem.file, problem.fix] += 1
            if alike[problem.file, problem.fix] <= _ALIKE_SHOWN:
                lines.append(str(problem))
        if hidden := len(self.problems) - len(lines):
            lines.append(f"and {hidden:,} more like those above")
        return "\n".join(lines)


def user_error(
    cause: str, fix: str = "", file: object = "", line: int | None = None
) -> HarnessError:
    return HarnessError(Problem(cause, fix, str(file), line))


def nearest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A fix that suggests the known name closest to a wrong one."""
    by_folded = {option.casefold(): option for option in known}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.7)
    return f"did you mean {by_folded[close[0]]!r}?" if close else otherwise


class Problems:
    """Collects the problems of one pass. One that recurs on many lines is reported once."""

    def __init__(self) -> None:
        self._lines: dict[Problem, list[int]] = {}
        self._counts: dict[Problem, int] = {}
        self._last: dict[Problem, int] = {}
        self._overflow = 0

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, error: HarnessError, file: str = "", line: int | None = None) -> None:
        """`file` and `line` place those problems that have no place of their own."""
        for problem in error.problems:
            at = problem.line if problem.file else line
            kind = replace(problem, file=problem.file or file, line=None)
            if kind not in self._lines and len(self._lines) == MAX_PROBLEMS:
                self._overflow += 1
                continue
            lines = self._lines.setdefault(kind, [])
            if at and at not in lines and at != self._last.get(kind):
                self._last[kind] = at
                self._counts[kind] = self._counts.get(kind, 0) + 1
                if len(lines) <= _LINES_SHOWN:
                    lines.append(at)

    @contextmanager
    def collect(self, file: str = "", line: int | None = None) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            self.add(error, file, line)

    def raise_any(self) -> None:
        found = [self._grouped(kind, lines) for kind, lines in self._lines.items()]
        if self._overflow:
            found.append(Problem(f"and {self._overflow:,} more problems"))
        if found:
            raise HarnessError(*found)

    def _grouped(self, kind: Problem, lines: list[int]) -> Problem:
        if len(lines) < 2:
            return replace(kind, line=lines[0] if lines else None)
        rest = self._counts[kind] - len(lines)
        also = ", ".join(map(str, lines[1:])) + (f" and {rest:,} more" if rest else "")
        return replace(kind, cause=f"{kind.cause} (also at line {also})", line=lines[0])
