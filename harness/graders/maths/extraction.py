"""Finds the final answer of a response, in time linear in its length."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from harness.graders.maths import wording
from harness.graders.maths.finding import Unsure, Withheld
from harness.graders.maths.notation import MAX_LENGTH, tidy
from harness.graders.maths.sentences import VALUE, Statement, result_of, settled, values_in

# A lookahead that opens a pattern only makes the scan of a long response faster.
_LAYOUT = re.compile(
    r"(?m)(?=[\\<>_\r&])(?:\\boxed\{ *\}|<<[^<>]*>>"  # The prompt's empty box; calculator notes.
    r"|^(?:> )+|__|\r|<(?!/?answer)/?[a-z_]{3,}>|\\(?:begin|end)\{align[a-z*]*\}|&(?==))"
)
_FIELD = re.compile(r'(?i)"(?:final.?)?answer"\s*:\s*("(?:[^"\\]|\\.)*+"|[-\d.e]+|\[[^\[\]]*\])')
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"\\.|[{}]")
_JOINT = re.compile(r"[\s,;$]*(?:(?:and|or)[\s$]*)?(?:[a-z] ?= ?)?")
_TOUCHES = re.compile(r"[\d-]\0|(?<!\\)[(\[][^()\[\]]*, ?\0|\0[0-9A-Za-z(_]")
_STOP = re.compile(
    r"(?m)(?=[-.!。<\n])(?:(?<![ap]\.m)(?:\.|(?<=[a-z]{2})!)(?=[\s*$]|\\[)\]]|$)|(?<=[\d$*}])!$|。"
    r"|</answer>|\n\n|\n(?=[^\W\da-z_]|[#*])|(?:^|\n *)- |(?<=[\w)%])\n(?=\$?\d))"
)
# Under a heading such as "Answer:", the 1 of a numbered list is no value.
_STEPS = re.compile(r"[ :*]*+(?:\n[\s*#]*+(?:Step )?1[.):]\** +\S|1[.)] .++\s++[*#]*2[.)])")
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_DEPTH_CHANGE = {"{": 1, "}": -1}
_MAX_LISTED = 20
_MAX_LEAD = 300

Box = tuple[int, int, str]
"""A box's start, end and content."""


def final_answers(text: str, in_words: bool) -> list[Statement]:
    """Each statement of the final answer. `in_words` seeks a name or a phrase, not a value."""
    text = _answer_field(_LAYOUT.sub("", text))
    boxes = list(_boxes(text))
    start = boxes[-1][1] if boxes else 0
    markers = [
        marker
        for marker in list(wording.MARKER.finditer(text, start))[-5:]
        if not _STEPS.match(text, marker.end()) and (in_words or VALUE.search(_after(marker)[0]))
    ]
    if not markers:
        return [_boxed(text, boxes) if boxes else _concluded(text, in_words)]
    *earlier, marker = markers
    last = _marked(marker, in_words)
    between = text[earlier[-1].end() if earlier else start : marker.end()]
    if not (boxes or earlier) or wording.RETRACTS.search(between):
        return [last]
    if boxes:
        return [_boxed(text[: marker.start()], boxes), *([] if last.doubt else [last])]
    if len(between) > 200 or wording.CONCLUDES.search(between):
        return [last]
    return [last, *(settled(one) for one in values_in(_after(earlier[-1])[0]) if one.opens)]


def _answer_field(text: str) -> str:
    """A JSON reply as its answer field alone. Any other text as it is."""
    fields = list(_FIELD.finditer(text))
    if not fields or _BOX.search(text, fields[-1].end()):
        return text
    value = fields[-1][1]
    # Models often leave LaTeX unescaped, and `\frac` would then decode to a form feed.
    if value[0] == '"' and not re.search(r"(?<!\\)\\[bfnrt][a-z]", value):
        with suppress(ValueError):
            value = json.loads(value, strict=False)
    return "Answer: " + value.strip('"')


def _boxes(text: str) -> Iterator[Box]:
    position = 0
    while opening := _BOX.search(text, position):
        depth = 1
        for brace in _BRACE.finditer(text, opening.end()):
            depth += _DEPTH_CHANGE.get(brace[0], 0)
            if not depth:
                break
        else:
            raise Unsure("a box is never closed")
        position = brace.end()
        yield opening.start(), position, text[opening.end() : brace.start()]


def _boxed(text: str, boxes: list[Box]) -> Statement:
    """The last box, with those that it forms a list with."""
    (start, end, answer) = boxes[-1]
    doubt = ""
    for following, box in pairwise(reversed(boxes[-_MAX_LISTED:])):
        between = text[box[1] : start]
        differs = box[2] != following[2]
        if len(between) > 40 or not _JOINT.fullmatch(joint := tidy(between)):
            doubt = _rivalry(between) if differs else ""
            break
        start = box[0]
        answer = f"{box[2]} {joint.strip('$ ') or ','} {answer}" if differs else answer
    if _TOUCHES.search(f"{text[:start][-40:]}\0{text[end : end + 1]}"):
        raise Unsure("the box holds only a part of an expression")
    rest, later = _first_sentence(text[end:])
    found = Statement(_last_sentence(text[:start]), tidy(answer), f" {tidy(rest.lstrip('$'))}")
    found = settled(found._replace(doubt=doubt), boxed=True)
    return found._replace(doubt=_later_doubt(found, later) or found.doubt)


def _rivalry(between: str) -> str:
    """Why the text between two different boxes leaves the second a guess, if it does."""
    lead = _last_sentence(between)
    reason = "several boxes hold different answers"
    if wording.RETRACTS.search(between) or wording.CONCLUDES.search(lead):
        return ""
    if wording.UNFINISHED.match(lead):
        raise Unsure(reason)
    moved_on = lead != between.rstrip() and len(lead.split()) > 2
    return "" if moved_on and not wording.CONTRAST.search(between) else reason


def _marked(marker: re.Match[str], in_words: bool) -> Statement:
    """What an answer marker announces."""
    sentence, later = _after(marker)
    found = next((one for one in values_in(sentence) if one.opens), None) or result_of(sentence)
    if in_words or not found:
        found = Statement("", re.split(r",? (?:because|since)\b", tidy(sentence))[0], "")
    opens = found.opens
    if opens and VALUE.search(re.split(r"[,(]|\b(?:because|since|when)\b", found.rest)[0]):
        found = found._replace(doubt="the sentence holds several values")
    lead = _last_sentence(marker.string[: marker.end()].rpartition("\n")[2])
    found = settled(found._replace(lead=f"{lead} {found.lead}"))
    doubt = _later_doubt(found, later)
    closing = _closing(later) if doubt or found.doubt else None
    if closing and (not opens or wording.CONCLUDES.match(closing.lead)):
        # The marker was a heading over the working, or the response went on to another result.
        return settled(closing if found.doubt else closing._replace(doubt=doubt))
    return found._replace(doubt=found.doubt or doubt)


def _concluded(text: str, in_words: bool) -> Statement:
    """The closing statement of a response that marks no answer."""
    if in_words:
        *lead, words = re.split(r"(\b(?:is|are)\b)", tidy(_last_sentence(text.rstrip(". \n"))))
        return settled(Statement("".join(lead), words.strip(), ""))
    if found := _closing(text):
        return settled(found)
    if wording.RETRACTS.search(text):
        raise Withheld("no value is stated")
    raise Unsure("no value is stated")


def _closing(text: str) -> Statement | None:
    """The last sentence with a value. It is firm only if it ends the text and reads as an end."""
    text = text.rstrip()[-4 * MAX_LENGTH :]
    stops = [(0, 0), *(stop.span() for stop in _STOP.finditer(text)), (len(text), len(text))]
    for (end, _), (_, start) in pairwise(reversed(stops)):
        sentence, later = text[start:end], text[end:]
        if not (VALUE.search(sentence) and (found := result_of(sentence))):
            continue
        if wording.RETRACTS.search(later):
            raise Withheld("the answer is taken back")
        alone = (found.opens or found.lead.endswith(": ")) and len(found.rest.split()) < 3
        ended = later or not start or sentence[-1] in "*$]" or wording.CONCLUDES.match(sentence)
        goes_on = any(map(str.isalpha, later)) or wording.UNFINISHED.match(sentence)
        if (alone or ended) and not goes_on:
            return found
        return found._replace(doubt="the response may stop short of its answer")
    return None


def _later_doubt(answer: Statement, later: str) -> str:
    """Why the text after an answer makes it a guess, if it does. Raises if it takes it back."""
    retracts = wording.RETRACTS.search(f"{answer.rest}\n{later}")
    closing = _closing(later) if VALUE.search(later) else None
    if not closing:
        if retracts:
            raise Withheld("the answer is taken back")
        return ""
    repeats = {*_DIGITS.findall(answer.value)} & {*_DIGITS.findall("".join(closing[:3]))}
    if retracts and not repeats:
        raise Unsure("the answer may be taken back")
    if retracts or wording.CONTRAST.search(later) or not (repeats or closing.doubt):
        return "the response goes on to another result"
    return ""


def _after(marker: re.Match[str]) -> tuple[str, str]:
    text = marker.string[marker.end() :]
    return _first_sentence(re.sub(r"\A(?:[\s:*：]|\$\$|\\\[|- )+", "", text))


def _first_sentence(text: str) -> tuple[str, str]:
    stop = _STOP.search(text, 0, MAX_LENGTH)
    end = stop.start() if stop else MAX_LENGTH + 1
    return text[:end], text[end:]


def _last_sentence(text: str) -> str:
    return _STOP.split(text[-_MAX_LEAD:].rstrip())[-1]
