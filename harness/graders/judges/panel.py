"""Several judges on one sample, combined by majority or by median."""

from collections import Counter
from statistics import median
from typing import Literal

from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.grader import Ask, Grader
from harness.graders.judges.swap import BothOrders
from harness.graders.wrapper import Wrapper, failure_among, together


class Panel(Wrapper):
    def __init__(self, members: dict[str, Grader], vote: Literal["majority", "median"]) -> None:
        super().__init__(next(iter(members.values())))
        if vote == "median" and not self.scores:
            raise user_error("a median needs scores", "give the judge `choice_scores`")
        self._members = members
        self._vote = vote

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        parts = await together({name: m.grade(sample, ask) for name, m in self._members.items()})
        if failure := failure_among(parts):
            return failure
        votes = [grade for grade in parts.values() if grade.status == "graded"]
        if 2 * len(votes) <= len(parts):
            return self.invalid("most of the panel gave no verdict", parts)
        if self._vote == "median":
            votes.sort(key=lambda grade: grade.score or 0)
            score = median(grade.score or 0 for grade in votes)
            choice = votes[(len(votes) - 1) // 2].choice
            return Grade("graded", score, choice, f"the median of {len(votes)}", parts=parts)
        [(choice, count)] = Counter(grade.choice for grade in votes).most_common(1)
        reason = f"{count} of {len(parts)}"
        if 2 * count <= len(parts):
            if not isinstance(self.inner, BothOrders):
                return self.invalid("the panel has no majority", parts)
            choice = self.inner.tie
            reason = "the panel is split"
        worth = self.scores[choice] if self.scores and choice else None
        return Grade("graded", worth, choice, reason, parts=parts)
