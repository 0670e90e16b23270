"""Notices that an app was mended on the very samples that people labelled.

Those samples then do better than the rest, and no longer stand for them. The order was random, so
without such mending, answers change as often at its start as further down.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from harness.errors import HarnessError
from harness.labelling.cells import cell_hash, firm_text
from harness.labelling.events import Offer, Offered
from harness.labelling.label import Label
from harness.labelling.question import Item, Question, answer_hash, in_order_of, run_id
from harness.labelling.queue import Queue
from harness.labelling.start import Place, labelled_start
from harness.stats.exact import excess_p_value

REMEMBERED = 2000
"""How much of a queue's start is remembered."""
LEVEL = 0.02
"""The chance that ordinary development is taken for such mending."""
NEARLY_ALL = 0.9
_DIGITS = 8


class StudiedFinding(NamedTuple):
    refusal: str = ""
    note: str = ""


class _Rates(NamedTuple):
    """Whether each answer has changed, among the labelled samples and among the others."""

    labelled: list[bool]
    others: list[bool]

    @property
    def p_value(self) -> float:
        sizes = len(self.labelled), len(self.labelled) + len(self.others)
        return excess_p_value(sum(self.labelled), sum(self.labelled + self.others), *sizes)


def remember_offer(queue: Queue) -> None:
    """Notes which samples were offered, if the queue is a draw from all of one run's."""
    run = queue.question.run
    store = queue.store
    if queue.is_paired or any(_is_of(offer, queue) for offer in store.events(Offer)):
        return
    items = (queue.items(entry)[0] for entry in islice(queue.entries, REMEMBERED))
    with suppress(HarnessError):  # A sheet can be written where the store cannot.
        offer = Offer(
            eval=run.manifest.name,
            run=run.path.name,
            run_id=run_id(run),
            created=run.manifest.created,
            judge=queue.question.title,
            seed=queue.seed,
            entries=list(map(_offered, items)),
        )
        store.remember(offer)


def studied(queue: Queue) -> StudiedFinding:
    offers = [offer for offer in queue.store.events(Offer) if offer.seed == queue.seed]
    findings = [_check_run(question, offers, queue) for question in queue.questions]
    return max(findings, key=lambda finding: (bool(finding.refusal), bool(finding.note)))


def _check_run(question: Question, offers: Sequence[Offer], queue: Queue) -> StudiedFinding:
    run = question.run
    earlier = [offer for offer in offers if offer.created < run.manifest.created]
    if not earlier:
        return StudiedFinding()
    answers: dict[str, set[str]] = {}
    for record in run.find({entry.id for offer in earlier for entry in offer.entries}):
        answers.setdefault(record.id, set()).add(answer_hash(run, record)[:_DIGITS])
    labels = queue.store.labels()
    tests = []
    of_all = []
    for offer in earlier:
        later = {run_id(run), *(each.run_id for each in offers if each.created > offer.created)}
        count = _labelled(offer, (label for label in labels if label.run_id not in later))
        whole = _rates(offer, count, answers)
        is_this_eval = offer.eval == run.manifest.name or not all(whole.labelled + whole.others)
        if is_this_eval and whole.labelled and whole.others:
            # People mend failures, and among those the mending stands out more.
            of_all.append((offer, whole))
            tests += [(offer, whole), (offer, _rates(offer, count, answers, only_failures=True))]
    if not tests:
        return StudiedFinding()
    offer, rates = min(tests, key=lambda test: test[1].p_value)
    fresh = f"harness labels {run.path} --fresh"
    if rates.p_value < LEVEL / len(tests):
        return StudiedFinding(
            refusal=f"Since {offer.run} was labelled, answers have changed clearly more often "
            f"among the labelled samples ({sum(rates.labelled):,} of {len(rates.labelled):,}) than "
            f"among others ({sum(rates.others):,} of {len(rates.others):,}). They no longer stand "
            f"for the rest, so they correct nothing. Start a new random order: {fresh}"
        )
    offer, rates = max(of_all, key=lambda test: test[0].created)
    if sum(rates.others) < NEARLY_ALL * len(rates.others):
        return StudiedFinding()
    return StudiedFinding(
        note=f"Nearly every answer has changed since {offer.run}, so there is no telling whether "
        f"the app was tuned on the labelled samples. If it was, start a new order: {fresh}"
    )


def _labelled(offer: Offer, labels: Iterable[Label]) -> int:
    """How far people came in the offer's order."""
    keys = {label.label_key for label in labels if label.is_blind}
    places = (Place.OFFERED if each.label_key in keys else Place.EMPTY for each in offer.entries)
    return labelled_start(places)


def _rates(
    offer: Offer, labelled: int, answers: Mapping[str, set[str]], only_failures: bool = False
) -> _Rates:
    def changed(entries: Sequence[Offered]) -> list[bool]:
        known = (
            each
            for each in entries
            if each.id in answers and (each.is_failure or not only_failures)
        )
        return [each.answer not in answers[each.id] for each in known]

    return _Rates(changed(offer.entries[:labelled]), changed(offer.entries[labelled:]))


def _is_of(offer: Offer, queue: Queue) -> bool:
    if (offer.run_id, offer.seed) != (run_id(queue.question.run), queue.seed):
        return False
    is_as_long = len(offer.entries) == min(len(queue), REMEMBERED)
    return is_as_long and offer.entries[:1] == [_offered(*queue.items(queue.entries[0]))]


def _offered(item: Item) -> Offered:
    is_failure = item.question.grader.merit(item.grade.score or 0) <= 0.5
    shown = in_order_of(item.key, item.question.swap, item.answers)
    firm = {name: firm_text(answer) for name, answer in shown.items()}
    # A spreadsheet may show a whole number with decimals.
    cells = {name: cell_hash(text) for name, text in firm.items() if text and not text.isdigit()}
    return Offered(item.record.id, item.key, item.answer_hash[:_DIGITS], is_failure, cells)
