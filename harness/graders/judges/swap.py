"""A pairwise judge, asked in both orders. The score is the mean of the two."""

from statistics import fmean

from msgspec.structs import replace

from harness.core.records import Grade, Sample
from harness.graders.grader import Ask, Grader
from harness.graders.wrapper import Wrapper, failure_among, together
from harness.specs.judge import Swap


class BothOrders(Wrapper):
    def __init__(self, inner: Grader, swap: Swap) -> None:
        super().__init__(inner)
        self._swap = swap
        neutral = [choice for choice in inner.choices if swap.choices.get(choice, choice) == choice]
        self.tie = neutral[0] if neutral else "Tie"
        if not neutral:
            self.choices = (*inner.choices, self.tie)
            if inner.scores:
                middle = fmean(inner.scores[choice] for choice in swap.choices)
                self.scores = {**inner.scores, self.tie: middle}

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        given = sample
        swapped = self._swapped(sample)
        parts = await together(
            {"given order": self.inner.grade(given, ask), "swapped": self.inner.grade(swapped, ask)}
        )
        self._restate(parts["swapped"])
        if failure := failure_among(parts):
            return failure
        if unread := [part.reason for part in parts.values() if part.status == "invalid"]:
            return self.invalid(unread[0], parts)
        first, second = sorted(parts.values(), key=lambda part: abs(self.lean(part.choice)))
        score = None if first.score is None else (first.score + (second.score or 0)) / 2
        if not self.flipped(first.choice, second.choice):
            return Grade("graded", score, first.choice, first.reason, parts=parts)
        reason = f"flipped with the order: {', then '.join(str(p.choice) for p in parts.values())}"
        return Grade("graded", score, self.tie, reason, parts=parts, details={"flip": True})

    def lean(self, choice: str | None) -> float:
        """How far a choice favours one answer: its sign is the side, and a tie is 0."""
        mirrored = self._swap.choices.get(choice or "", choice)
        if choice is None or mirrored is None or mirrored == choice:
            return 0
        by_score = self.scores[choice] - self.scores[mirrored] if self.scores else 0
        return by_score or self.choices.index(mirrored) - self.choices.index(choice)

    def flipped(self, first: str | None, second: str | None) -> bool:
        """Whether the two orders favour opposite answers."""
        return self.lean(first) * self.lean(second) < 0

    def _swapped(self, sample: Sample) -> Sample:
        first, second = self._swap.fields
        other = {first: second, second: first}
        fields = sample.fields | {name: sample.fields[other[name]] for name in other}
        outputs = {other.get(name, name): output for name, output in sample.outputs.items()}
        return replace(sample, fields=fields, outputs=outputs)

    def _restate(self, grade: Grade) -> None:
        """Puts the swapped order's verdict into the sample's own numbering."""
        if grade.status != "graded" or grade.choice is None:
            return
        meaning = self._swap.choices
        grade.choice = meaning.get(grade.choice, grade.choice)
        if chances := grade.details.get("probabilities"):
            chances = {meaning.get(choice, choice): p for choice, p in chances.items()}
            grade.details = grade.details | {"probabilities": chances}
        if self.scores:
            weights = chances or {grade.choice: 1}
            grade.score = sum(self.scores[choice] * p for choice, p in weights.items())
