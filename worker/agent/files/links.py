"""What a model is told of a linked message and its thread."""

from worker.agent.history import transcript
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.shared_files import without_previews

_MARKS = {"is_bot": "bot", "is_linked": "the linked message"}


def linked_thread(link: str, messages: list[Json], limit: int) -> str:
    """In about `limit` bytes: the linked message, the root, and then those nearest to the linked one."""
    linked = next(index for index, message in enumerate(messages) if message["is_linked"])
    by_worth = sorted(range(len(messages)), key=lambda index: (index not in (0, linked), abs(index - linked)))
    kept: dict[int, str] = {}
    room = limit
    for index in by_worth:
        line = _line(messages[index], limit // 2 if index == linked else limit // 4)
        if (room := room - len(line.encode())) < 0 and kept:
            break
        kept[index] = line
    gap = f" {len(messages) - len(kept)} of its messages are left out." if len(kept) < len(messages) else ""
    lines = [kept[index] for index in sorted(kept)]
    return "\n".join([f"[The Slack thread of the link {link} follows.{gap}]", *lines, "[End of that thread]"])


def unread_link(link: str, failure: Failure) -> str:
    verb = "may not" if failure.code == "denied" else "could not"
    return f"[You {verb} read the linked Slack message {link}: {failure.message}.]"


def _line(message: Json, limit: int) -> str:
    marks = "".join(f" ({mark})" for field, mark in _MARKS.items() if message[field])
    text = transcript.clip(without_previews(message["text"]), limit)
    # Indenting keeps a line within a message from passing for another person's.
    return f"{' '.join(message['name'].split())}{marks}: " + "\n  ".join(text.splitlines())
