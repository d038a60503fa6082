"""The `thread` option: tells the model what was said in a Slack thread while it was not listening."""

import re

from worker.agent.history import transcript
from worker.agent.history.conversation import Conversation
from worker.core.data import Json
from worker.core.event import Event

_WORD = re.compile(r"\w+")


def news_in(messages: list[Json], conversation: Conversation, prompt: str, event: Event, limit: int) -> str:
    """What to put before the prompt: the messages that are news, in at most about `limit` bytes."""
    known = {turn.get("ts") for turn in conversation.turns}
    asked = next((message for message in messages if message["ts"] == event.fields.get("ts")), None)
    if asked and any(
        text.strip() in prompt for text in (asked["text"], event.fields.get("text", asked["text"]))
    ):
        known.add(asked["ts"])
    else:
        asked = None
    answers = [_words(m["text"]) for m in conversation.stored_messages if m["role"] == "assistant"]
    lines = [
        _line(message, limit // 4)
        for message in messages
        if message["ts"] not in known
        and message["text"].strip()
        and not (message.get("is_self") and _repeats(message["text"], answers))
    ]
    if not lines:
        return ""
    speaker = f"\n\n[{_author(asked)} now says]" if asked else ""
    return "[Messages in the Slack thread]\n" + "\n".join(_first_and_latest(lines, limit)) + speaker


def _author(message: Json) -> str:
    if message.get("is_self"):
        return "you"
    name = " ".join(str(message.get("name") or message.get("user") or "someone").split())
    return f"{name} (bot)" if message.get("is_bot") else name


def _line(message: Json, limit: int) -> str:
    # Indenting keeps a line within a message from passing for another person's.
    return f"{_author(message)}: " + "\n  ".join(transcript.clip(message["text"], limit).splitlines())


def _first_and_latest(lines: list[str], limit: int) -> list[str]:
    """The root says what the thread is about; after it, the newest matter most."""
    room, start = limit - len(lines[0].encode()), len(lines)
    while start > 1 and (room := room - len(lines[start - 1].encode())) >= 0:
        start -= 1
    gap = [f"[{start - 1} messages left out]"] if start > 1 else []
    return [lines[0], *gap, *lines[start:]]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold().replace("_", " ")))


def _repeats(posted: str, answers: list[set[str]]) -> bool:
    """Slack gives an answer back reformatted, and a long one in parts, so only its words can be compared."""
    words = _words(posted)
    return any(answer and len(words & answer) >= 0.8 * min(len(words), len(answer)) for answer in answers)
