"""Which graders two runs can be compared in."""

from dataclasses import replace

from harness.core.records import MAIN
from harness.errors import user_error
from harness.graders.graders import Graders
from harness.specs.changes import changes
from harness.specs.run import RunSpec
from harness.stats.scores import Scores, mean_across
from harness.store.run import StoredRun


class SharedGraders:
    """The graders with scores that a baseline and a candidate both have, on the same scale."""

    def __init__(
        self,
        baseline: StoredRun,
        spec: RunSpec,
        graders: Graders,
        title: str,
        only: str | None = None,
    ) -> None:
        """`spec`, `graders` and `title` are the candidate's. Raises if they share none."""
        old = baseline.graders
        new = graders
        self._old = old
        self._new = new
        self._specs = baseline.spec.eval.named_graders, spec.eval.named_graders
        names = [only] if only else list(filter(self._is_in_both, new.named or old.named or [MAIN]))
        both = f"{baseline.path} and {title}"
        if not names:
            fix = "grade both alike with `harness regrade`, or name one: `harness compare --grader`"
            raise user_error(f"{both} do not have the same graders", fix)
        shared = [name for name in names if self._has_one_scale(name)]
        if not shared or bool(baseline.answers.compared) != bool(spec.eval.answers.compared):
            fix = "grade both with one judge that has scores: `harness regrade`"
            raise user_error(f"{both} do not have scores on the same scale", fix)
        if any(map(self._points_the_other_way, shared)):
            cause = f"{both} have different graders, and a lower score is better in only one"
            raise user_error(cause, "grade both alike: `harness regrade`")
        self.names = shared
        self.only_old, self.only_new = (
            [] if only else [name for name in each.named_with_scores if name not in shared]
            for each in (old, new)
        )
        self._is_alike = (
            bool(old.named) == bool(new.named)
            and old.main.scale == new.main.scale
            and not (self.only_old or self.only_new)
            and all(old[own_name(old, n)].higher_is_better == self._points_up(n) for n in shared)
        )

    def by_record(self, run: StoredRun, name: str) -> Scores:
        """The grader's score for each record.

        Where their graders differ, the overall score is the mean of the shared ones.
        """
        if name == MAIN and self.names != [MAIN] and not self._is_alike:
            return mean_across([self.by_record(run, each) for each in self.names])
        scores = run.table.by_record(own_name(run.graders, name))
        return replace(scores, higher_is_better=self._points_up(name))

    def _points_up(self, name: str) -> bool:
        return self._new.with_main[own_name(self._new, name)].higher_is_better

    def _points_the_other_way(self, name: str) -> bool:
        """A grader that has only been given a direction still scores the same thing."""
        old, new = (
            specs.get(own_name(graders, name))
            for specs, graders in zip(self._specs, (self._old, self._new), strict=True)
        )
        pointed_up = self._old.with_main[own_name(self._old, name)].higher_is_better
        if not (old and new) or pointed_up == self._points_up(name):
            return False
        return any(changes(old.but(higher_is_better=new.higher_is_better), new, names=False))

    def _is_in_both(self, name: str) -> bool:
        """A lone `grader` is the named one that has its own name, or its very spec."""
        old, new = self._specs
        if (MAIN in old) == (MAIN in new):
            return name in old and name in new
        lone, named = (old, new) if MAIN in old else (new, old)
        is_same = not any(changes(lone[MAIN], named[name], names=False))
        return is_same or len(named) == 1 or name == (self._old.lone_name or self._new.lone_name)

    def _has_one_scale(self, name: str) -> bool:
        old, new = (each.with_main[own_name(each, name)].scale for each in (self._old, self._new))
        return old is not None and old == new


def own_name(graders: Graders, grader: str) -> str:
    """An eval's lone grader stands for whichever grader it is compared with."""
    return MAIN if grader == MAIN else graders.pick(grader)
