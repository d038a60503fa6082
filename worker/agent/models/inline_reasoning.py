"""Separates an answer from the reasoning that some models write into it, between tags such as `<think>`."""

import re
from contextlib import suppress
from dataclasses import dataclass

from worker.core import data

_ANYWHERE = ("<think>", "</think>")
_PAIRS = dict(
    [
        _ANYWHERE,
        ("<thinking>", "</thinking>"),
        ("<thought>", "</thought>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
    ]
)
"""All but the first count only at the very start of an answer."""
_TAG = re.compile(r"""(?<![`"'])</?think>|</?think>(?![`"'])""")


@dataclass(frozen=True, slots=True)
class Parted:
    reasoning: str
    answer: str
    lacks_opening: bool = False
    """The chat template wrote the opening tag into the prompt, so only the closing one came."""


def parted(text: str) -> Parted:
    """Tags that the answer quotes, as code, in quotation marks or inside JSON, stay in it."""
    thoughts, rest = [], text
    while opening := next((tag for tag in _PAIRS if rest.lstrip().startswith(tag)), None):
        thought, _, rest = rest.lstrip().removeprefix(opening).partition(_PAIRS[opening])
        thoughts.append(thought)
    answer, lacks_opening = "", False
    while "</think>" in rest and not _is_json(rest) and (tag := _first_unquoted(rest)):
        before, after = rest[: tag.start()], rest[tag.end() :]
        if tag[0] == "<think>":
            thought, closed, after = after.partition("</think>")
            if not closed:
                break
            answer += before
        elif thoughts:  # the reasoning has ended already, so what came since is the answer
            answer, thought = answer + before, ""
        else:
            thought, lacks_opening = before, True
        thoughts.append(thought)
        rest = after
    if not thoughts:
        return Parted("", text)
    return Parted("\n".join(filter(None, map(str.strip, thoughts))), (answer + rest).lstrip(), lacks_opening)


def parted_so_far(text: str) -> Parted:
    """For an answer that is still growing: holds back what may turn out to be a tag, or inside one."""
    if "<" not in text and not text.lstrip().startswith(("[", "◁")):
        return Parted("", text)
    whole = parted(text)
    answer = whole.answer
    if any(tag.startswith(answer.lstrip()) for tag in _PAIRS):
        answer = ""
    elif tag := _first_unquoted(answer):
        answer = answer[: tag.start()]
    elif (start := answer.rfind("<")) >= 0 and any(tag.startswith(answer[start:]) for tag in _ANYWHERE):
        answer = answer[:start]
    return Parted(whole.reasoning, answer, whole.lacks_opening)


def _first_unquoted(text: str) -> re.Match[str] | None:
    for tag in _TAG.finditer(text):
        is_fenced = text.count("```", 0, tag.start()) % 2 and text.count("```", tag.end()) % 2
        if not is_fenced:
            return tag
    return None


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(data.parse(text), dict | list)
    return False
