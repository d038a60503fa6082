"""Takes a long run of plain questions and answers through pydantic-ai as one question and one answer.

Its work is per message, and would be most of a step in a long thread. Its rules for text still apply
to all of it, and what is sent after `unfold` is what it would have sent.
"""

import re
import secrets

from worker.agent.models.step import Message
from worker.core.data import Json

_SEAM = f"\n{secrets.token_hex(8)}\n"
"""Never leaves the process, so no text can hold it."""
_RUN = re.compile(r"(?<=a)(?:ua){2,}(?=u)")
"""Between plain neighbours, since providers merge or mark the messages at the ends and beside tool calls."""


def fold(messages: list[Message]) -> list[Message]:
    folded: list[Message] = []
    done = 0
    for run in _RUN.finditer("".join(map(_letter, messages))):
        texts = [message["text"] for message in messages[run.start() : run.end()]]
        folded += messages[done : run.start()]
        folded.append({"role": "user", "text": _SEAM.join(texts[::2])})
        folded.append({"role": "assistant", "text": _SEAM.join(texts[1::2])})
        done = run.end()
    return folded + messages[done:]


def unfold(sent: list[Json]) -> list[Json]:
    """`sent` is the conversation in any of the three wire formats."""
    unfolded: list[Json] = []
    rest = iter(sent)
    for question in rest:
        if _SEAM in _text_of(question):
            for exchange in zip(_parted(question), _parted(next(rest)), strict=True):
                unfolded += exchange
        else:
            unfolded.append(question)
    return unfolded


def _letter(message: Message) -> str:
    is_plain = len(message) == 2 and message["text"].strip()  # it has nothing but a role and a text
    return message["role"][0] if is_plain else "-"


def _text_of(item: Json) -> str:
    content = item.get("content") or ""
    return content if isinstance(content, str) else str(content[0].get("text", ""))


def _parted(item: Json) -> list[Json]:
    texts = _text_of(item).split(_SEAM)
    if isinstance(item["content"], str):
        return [item | {"content": text} for text in texts]
    [block] = item["content"]
    return [item | {"content": [block | {"text": text}]} for text in texts]
