"""A run's `metrics`, under the names that OpenAI Evals and OpenCompass give them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.analysis.figures import Figures, Metrics
from harness.core.records import Grade
from harness.graders.grader import CORRECT, Grader
from harness.graders.matchers.bleu import corpus_bleu
from harness.graders.tool_calls import unused_tools
from harness.specs.graders import GraderSpec
from harness.specs.tool_calls import ToolCallsSpec

_COUNTED = frozenset({"f1_score", "guess", "letter", "probabilities", "bleu_counts"})


class MetricSums:
    def __init__(self, spec: GraderSpec | None, grader: Grader) -> None:
        """Without a spec, the grader is the mean of several."""
        self._type, self._grader = spec.type if spec else None, grader
        self._choices = defaultdict[str | None, int](int, dict.fromkeys(grader.choices, 0))
        self._seen: Counter[str] = Counter()
        self._f1, self._bleu = 0.0, [0] * 10
        self._unused: Sequence[str] = spec.only or () if isinstance(spec, ToolCallsSpec) else ()
        """The tools under `only` that no sample so far has called or expected."""

        self._samples = self._correct = 0.0

    def add(self, grade: Grade, share: float = 1) -> None:
        """`share` is one over the number of the sample's repeats that did not fail."""
        self._samples += share * (grade.status != "failed")
        self._correct += share * (grade.choice == CORRECT)
        self._f1 += share * grade.details.get("f1_score", 0)
        self._choices[grade.choice] += 1
        if not _COUNTED.isdisjoint(grade.details):
            self._add_details(grade.details)
        if self._unused:
            calls = [*grade.details.get("expected", ()), *grade.details.get("actual", ())]
            self._unused = unused_tools(self._unused, (call["name"] for call in calls))

    def _add_details(self, details: Mapping[str, Any]) -> None:
        self._seen["guessed"] += "guess" in details
        self._seen["no_letter"] += details.get("letter", "") is None
        self._seen["no_logprobs"] += details.get("probabilities") == {}
        if counts := details.get("bleu_counts"):
            self._bleu = [a + b for a, b in zip(self._bleu, counts, strict=True)]

    def metrics(self, figures: Figures, opencompass: bool) -> Metrics:
        metrics = self._of_opencompass(figures) if opencompass else self._of_openai_evals(figures)
        if figures.agreement:
            metrics["metascore"] = figures.agreement.accuracy
        return metrics | {name: each.value for name, each in figures.repeated.items()}

    def notes(self, undecided: int) -> Iterator[str]:
        if count := self._seen["guessed"]:
            yield f"Answers with no clear final value, graded by the rule's best guess: {count:,}."
        if undecided and self._type == "math":
            yield f"The maths rule was unsure of {undecided:,} of the answers, and scored them 0."
        elif undecided and self._type:
            yield f"Samples with a part that has no verdict, and scores lowest: {undecided:,}."
        if self._unused:
            tools = ", ".join(self._unused)
            yield f"`only` lists {tools}, which no sample calls or expects. Check the spelling."
        if count := self._seen["no_logprobs"]:
            yield f"{count:,} verdicts had no usable logprobs and took their written score."

    def _of_openai_evals(self, figures: Figures) -> Metrics:
        if self._type in (None, "judge"):
            score: Metrics = {"score": figures.score.value} if figures.score else {}
            return score | {f"counts/{c}": n for c, n in self._choices.items() if n and c}
        total = round(self._samples, 9)
        metrics: Metrics = {"accuracy": round(self._correct, 9) / total if total else None}
        match self._type:
            case "fuzzy_match":
                metrics["f1_score"] = round(self._f1, 9) / total if total else None
            case "bleu":
                metrics["sacrebleu_score"] = corpus_bleu(self._bleu) if total else None
            case "math":
                metrics["unsure_count"] = self._choices["unsure"]
                metrics["guess_count"] = self._seen["guessed"]
            case "multiple_choice" if self._seen["no_letter"]:
                metrics["counts/no_letter"] = self._seen["no_letter"]
        return metrics

    def _of_opencompass(self, figures: Figures) -> Metrics:
        counts, score = figures.samples, figures.score
        total = counts.graded + counts.invalid
        share = self._grader.share(score.value) if score else None
        correct = round((share or 0) * total)
        return {
            "accuracy": None if share is None else 100 * share,
            "correct_count": correct,
            "incorrect_count": counts.graded - correct,
            "parse_error_count": counts.invalid,
            "total": total,
        }
