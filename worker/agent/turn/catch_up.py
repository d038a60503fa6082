"""The `thread` option: tells the model what was said in a Slack thread while it was not listening."""

import re

from worker.agent.history import transcript
from worker.agent.history.amendments import REMOVED
from worker.agent.history.conversation import Conversation
from worker.agent.history.quotes import Passage, Quotation, indented, message_of
from worker.core.data import Json
from worker.core.event import Event
from worker.core.foreign_json import string

EMPTY = "(an empty message)"

_WORD = re.compile(r"\w+")


def prompt_of(prompt: str, event: Event) -> list[Passage]:
    """The prompt, in which the words of the event's own chat message are a quotation."""
    ts, user, said = (string(event.fields.get(name)) for name in ("ts", "user", "text"))
    if ts and said and said in prompt:
        before, _, after = prompt.rpartition(said)
        return [before, Quotation(said, ts, user, is_prompt=True), after]
    if ts and prompt.strip() in said and (prompt.strip() or not said):
        return [Quotation(prompt if prompt.strip() else EMPTY, ts, user, is_prompt=True)]
    return [prompt if prompt.strip() else EMPTY]


def asked_in(messages: list[Json], prompt: str, event: Event) -> Json:
    """The event's own message, if the prompt has its text."""
    asked = next((message for message in messages if message["ts"] == event.fields.get("ts")), None)
    texts = (asked["text"], event.fields.get("text", asked["text"])) if asked else ()
    return asked if any(text.strip() in prompt for text in texts) else None


def news_in(messages: list[Json], conversation: Conversation, known: set[str], limit: int) -> list[Passage]:
    """The messages that neither the conversation nor `known` has, in at most about `limit` bytes."""
    known = known | conversation.taken_in
    written = (m["text"] for m in conversation.stored_messages if m["role"] == "assistant")
    # What a deletion took out of an answer must not come back with Slack's copy of it.
    answers = [_words(text.replace(REMOVED, " ")) for text in written if _words(text)]
    lines = [
        _line(message, limit // 4)
        for message in messages
        if message["ts"] not in known
        and message["text"].strip()
        and not (message.get("is_self") and _repeats(message["text"], answers))
    ]
    return ["[Messages in the Slack thread]", *_first_and_latest(lines, limit)] if lines else []


def author_of(message: Json) -> str:
    if message.get("is_self"):
        return "you"
    name = " ".join(str(message.get("name") or message.get("user") or "someone").split())
    return f"{name} (bot)" if message.get("is_bot") else name


def _line(message: Json, limit: int) -> list[Passage]:
    text = indented(transcript.clip(message["text"], limit))
    return [f"\n{author_of(message)}: ", Quotation(text, message["ts"], message.get("user") or "")]


def _first_and_latest(lines: list[list[Passage]], limit: int) -> list[Passage]:
    """The root says what the thread is about; after it, the newest matter most."""
    sizes = [len(message_of(line)["text"].encode()) for line in lines]
    room, start = limit - sizes[0], len(lines)
    while start > 1 and (room := room - sizes[start - 1]) >= 0:
        start -= 1
    gap = [f"\n[{start - 1} messages left out]"] if start > 1 else []
    return [*lines[0], *gap, *(passage for line in lines[start:] for passage in line)]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold().replace("_", " ")))


def _repeats(posted: str, answers: list[set[str]]) -> bool:
    """Slack gives an answer back reformatted, and a long one in parts, so only its words can be compared."""
    words = _words(posted)
    return any(len(words & answer) >= 0.8 * min(len(words), len(answer)) for answer in answers)
