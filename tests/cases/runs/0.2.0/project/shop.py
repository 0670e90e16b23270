"""Scripted apps and judges. Each reply depends only on the prompt."""

import re
from zlib import crc32


def _text(prompt):
    return prompt if isinstance(prompt, str) else "\n".join(turn["content"] for turn in prompt)


def _chance(*about):
    return crc32(repr(about).encode()) % 100 / 100


def _sum(prompt, right):
    number = int(re.search(r"(\d+)\+", _text(prompt))[1])
    return str(2 * number + (_chance(number, right) >= right))


def good(prompt):
    return _sum(prompt, 0.85)


def fair(prompt):
    return _sum(prompt, 0.6)


def poor(prompt):
    return _sum(prompt, 0.1)


def flaky(prompt):
    if "3+" in _text(prompt):
        raise ConnectionError("try later")
    return good(prompt)


def _verdict(prompt, errs):
    text = _text(prompt)
    number = int(re.search(r"(\d+)\+", text)[1])
    right = [each == str(2 * number) for each in re.findall(r"<(\d+)>", text)]
    if text.startswith("better"):
        return "Tie" if right[0] == right[1] else "A" if right[0] else "B"
    passes = right[0] != (_chance(text, errs) < errs)
    if text.startswith("stars"):
        return str(4 + number % 2 if passes else 1 + number % 3)
    return "Yes" if passes else "No"


def judge(prompt):
    return _verdict(prompt, 0.1)


def sloppy(prompt):
    return _verdict(prompt, 0.3)


def vague(prompt):
    return "Hm." if "5+" in _text(prompt) else judge(prompt)


def short(sample):
    return 1 / len(sample["completion"])
