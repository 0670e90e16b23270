"""Separates a reply's answer from the reasoning before it and the stop tokens after it."""

import re

_THINK = r"(?:\w{1,20}[_:])?(?:think(?:ing)?|thoughts?)"
_CHANNEL = r"(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>"
# `analysis` and `assistantfinal` are gpt-oss's channels, where a server drops special tokens.
_OPENS = rf"""<{_THINK}>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>
    |<\|channel>thought|{_CHANNEL}analysis<\|message\|>|\A(?-i:analysis(?=(?:We|The|User)[ ]))"""
_CLOSES = rf"""</{_THINK}>|\[/THINK\]|◁/think▷|<channel\|>|(?-i:assistantfinal)
    |<\|(?:end_of_thought|END_THINKING)\|>(?:\s*<\|(?:begin_of_solution|START_RESPONSE)\|>)?
    |{_CHANNEL}final(?:[ ]?<\|constrain\|>\w+)?<\|message\|>"""
_TAG = re.compile(rf"(?=[<\[◁a])(?:(?P<opens>{_OPENS})|{_CLOSES})", re.IGNORECASE | re.VERBOSE)
_STOP_TOKEN = re.compile(
    r"(?:<[|｜](?:im_end|end|eo[mst]|return)[\w▁]*[|｜]>|</s>|<eos>|<end_of_turn>|<turn\|>)\Z",
    re.IGNORECASE,
)
_MID_SENTENCE = re.compile(r" [a-z]+[,:]? \Z")
_NEAR = 40
_MAX_BLOCKS = 1000


def split_reasoning(text: str) -> tuple[str, str]:
    """The answer and the reasoning. An answer that only mentions a tag stays whole."""
    if not ("<" in text or "[" in text or "◁" in text or "analysis" in text or "tfinal" in text):
        return text, ""
    thoughts = []
    while block := _first_block(text):
        thought, text = block
        thoughts.append(thought.strip())
        if len(thoughts) > _MAX_BLOCKS:  # A model that loops has given no answer.
            thoughts.append(text)
            text = ""
    return _without_stop_tokens(text), "\n\n".join(filter(None, thoughts))


def after_reasoning(text: str) -> str:
    return split_reasoning(text)[0]


def _first_block(text: str) -> tuple[str, str] | None:
    """The first block of reasoning and the text after it, if the first tag is in use as one."""
    tag = _TAG.search(text)
    if not tag:
        return None
    before, after = text[: tag.start()], text[tag.end() :]
    if before.count("```") % 2:
        return None
    if not tag["opens"]:  # A chat template may put the opening tag in the prompt.
        quoted = before.endswith(tuple("`'\"")) and after.startswith(before[-1])
        in_sentence = _MID_SENTENCE.search(before[-_NEAR:]) and not after.startswith(("\n", "\r"))
        return None if quoted or in_sentence else (before, after.lstrip())
    if before.rpartition("\n")[2].strip():
        return None
    for closing in _TAG.finditer(after):
        if not closing["opens"]:
            return before + after[: closing.start()], after[closing.end() :].lstrip()
    return None if before.strip() else (after, "")


def _without_stop_tokens(text: str) -> str:
    end = len(text.rstrip())
    kept = len(text)
    strikes_through = "<s>" in text
    while token := _STOP_TOKEN.search(text, max(end - _NEAR, 0), end):
        start = token.start()
        mentioned = _MID_SENTENCE.search(text, max(start - _NEAR, 0), start)
        if mentioned or (strikes_through and token[0] == "</s>"):
            break
        while start and text[start - 1].isspace():
            start -= 1
        kept = end = start
    return text[:kept]
