"""Joins model calls into conversations. Most repeat the history, and some log only what is new."""

from collections.abc import Iterable
from itertools import islice

from harness.logs.model_calls import ModelCall
from harness.logs.spans import Span
from harness.logs.steps import Known, Step, starts_with

_MOST_TRIED = 50
"""Of the conversations that made the same call, so that a trace takes linear time."""


class Conversation:
    """One agent's steps."""

    def __init__(self, call: ModelCall) -> None:
        self.first = self.last = call
        self.steps = [*call.asked, *call.said]
        self.calls = 1
        """How many model calls it took."""
        self.rewritten = 0
        """How many turns a later history had in place of those that were kept."""
        self.aliases: list[Step] = []
        """Its calls as later histories have them, where that is under another id."""
        self._known = Known(self.steps)

    @property
    def owner(self) -> Span | None:
        return self.first.owner

    @property
    def is_stated(self) -> bool:
        return self.first.span.kind == "conversation"

    @property
    def answer(self) -> str:
        return "".join(step.text for step in self.last.said if step.role == "assistant")

    def fit(self, history: list[Step]) -> int:
        """How surely a call with this history continues the conversation. 0 if it does not."""
        asked = self.last.asked
        said = self.last.said
        if not said:  # The call failed, or its output was not logged.
            return int(starts_with(history, asked))
        has_grown = len(history) > len(asked) and starts_with(history, asked)
        calls = [step for step in said if step.role == "call"]
        if calls:
            answered = {step.id for step in history if step.role == "tool"}
            is_result = history[0].role == "tool" and "" in (history[0].id, calls[0].id)
            repeats = is_result or any(call.id and call.id in answered for call in calls)
            repeats = repeats or any(map(calls[0].is_same, history))
        else:
            # An example in a prompt may have the same answer, but not the same question.
            has_question = history[0].role != "user" or not asked or _places(asked[-1:], history)
            repeats = bool(has_question) and any(map(said[-1].is_same, history))
        # A repeated output is surer evidence than a history that has only grown.
        return 2 * repeats + has_grown

    def extend(self, call: ModelCall) -> None:
        self._add([*(self._new(call.asked) if call.asked else ()), *call.said])
        self.last = call
        self.calls = self.calls + 1

    def join(self, later: "Conversation") -> None:
        """Adds the same agent's steps from the next trace of the thread."""
        opening = later.first.asked
        for step in opening:
            # A call that waited for approval is run in the next trace.
            if step.span and (known := self._known.find(step)):
                known.span = step.span
        self._add([*self._new(opening), *later.steps[len(opening) :]])
        self.last = later.last
        self.calls = self.calls + later.calls
        self.rewritten += later.rewritten
        self.aliases += later.aliases

    def insert(self, steps: list[Step]) -> None:
        """Puts each at its time, though never before what the first call was asked."""
        opening = len(self.first.asked)
        later = sorted([*self.steps[opening:], *steps], key=lambda step: step.time)
        self.steps[opening:] = later
        self._known.add(steps)

    def _add(self, steps: list[Step]) -> None:
        self.steps += steps
        self._known.add(steps)

    def _alias(self, repeated: list[Step]) -> None:
        unknown = [step for step in repeated if step.role == "call" and not self._known.find(step)]
        self.aliases += unknown
        self._known.add(unknown)

    def _new(self, history: list[Step]) -> list[Step]:
        """The steps of a call's input that the conversation lacks."""
        asked = self.last.asked
        said = self.last.said
        if starts_with(history, self.steps):
            self._alias(history[: len(self.steps)])
            return history[len(self.steps) :]
        if starts_with(history, asked) and (len(history) > len(asked) or not said):
            rest = history[len(asked) :]
            found = set(range(len(said))) if starts_with(rest, said) else _places(said, rest)
            self._alias([*history[: len(asked)], *(rest[at] for at in found)])
            # An app may store the last answer in other words than the model's.
            if self.answer and not found and rest[0].role == "assistant":
                found = {0}
                self.rewritten = self.rewritten + 1
            return [step for at, step in enumerate(rest) if at not in found]
        calls = [step for step in said if step.role == "call"]
        if found := _places(calls or said[-1:], history):
            start = min(found)
            unknown = [step for step in history[:start] if not self._known.find(step)]
            self._known.add(unknown)
            self.rewritten += len(unknown)
            return [step for at, step in enumerate(history) if at > start and at not in found]
        # What ends the input is new even where its words are not, as a second "yes" is.
        end = len(history)
        if history[-1].role in ("user", "tool"):
            while end and history[end - 1].role == history[-1].role:
                end -= 1
        return [step for step in history[:end] if not self._known.find(step)] + history[end:]


def _places(wanted: list[Step], history: list[Step]) -> set[int]:
    """Where each step last occurs in the history."""
    left = wanted[::-1]
    places = set()
    for at in reversed(range(len(history))):
        if same := next(filter(history[at].is_same, left), None):
            left.remove(same)
            places.add(at)
    return places


def conversations_of(calls: Iterable[ModelCall]) -> list[Conversation]:
    """The conversations that the calls make up, in the order in which they started."""
    conversations: list[Conversation] = []
    index: dict[tuple[Span | None, str], dict[Conversation, None]] = {}
    latest: dict[Span | None, Conversation] = {}
    waiting: dict[Span | None, dict[Conversation, None]] = {}
    """Those whose calls have no results yet, which a log without ids answers latest first."""
    for call in calls:
        unanswered = waiting.setdefault(call.owner, {})
        recent = [latest.get(call.owner), next(reversed(unanswered), None)]
        keys = [key for step in call.asked for key in _keys(step)]
        said_so = (reversed(index.get((call.owner, key), {})) for key in reversed(keys))
        found = [each for among in said_so for each in islice(among, _MOST_TRIED)]
        # Of those that fit equally, the latest is taken.
        candidates = dict.fromkeys([*filter(None, recent), *found])
        fits = {each: each.fit(call.asked) for each in candidates if call.asked}
        best = max(fits, key=fits.__getitem__, default=None)
        if not call.span.inputs:
            best = latest.get(call.owner)
        elif best and not fits[best]:
            best = latest[call.owner] if _is_next_turn(latest[call.owner].last, call) else None
        if call.asked and any(_is_second_record(each.last, call) for each in candidates):
            continue
        if best:
            best.extend(call)
        else:
            best = Conversation(call)
            conversations.append(best)
        latest[call.owner] = best
        unanswered.pop(best, None)
        if any(step.role == "call" for step in call.said):
            unanswered[best] = None
        for step in call.said:
            for key in _keys(step):
                index.setdefault((call.owner, key), {})[best] = None
    return conversations


def _keys(step: Step) -> list[str]:
    """What a later history would repeat of an output. Many conversations share a user's words."""
    return [] if step.role == "user" else list(filter(None, (step.id, step.text)))


def _is_next_turn(last: ModelCall, call: ModelCall) -> bool:
    """An agent whose history is kept by the provider logs only the user's new turn."""
    is_answered = bool(last.said) and last.said[-1].role == "assistant"
    is_same_agent = call.system == last.system and bool(call.system or not call.span.trace)
    return is_answered and is_same_agent and not starts_with(call.asked, last.asked[:1])


def _is_second_record(last: ModelCall, call: ModelCall) -> bool:
    """Two instruments may each record a call, in spans side by side."""
    before = [*last.asked, *last.said]
    now = [*call.asked, *call.said]
    is_one = any(step.id for step in call.said) or call.span.start < last.span.end
    return is_one and len(before) == len(now) and all(map(Step.is_same, now, before))
