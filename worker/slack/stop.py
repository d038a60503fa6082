"""The word that cancels a streamed answer. The gateway and the worker must agree on it."""

import re

from worker.core.event import Event
from worker.core.foreign_json import string

STOP_SECONDS = 600

_STOP = re.compile(r"stop[.!]*", re.IGNORECASE)


def stop_key(thread: str, user: str) -> str:
    """The name, for `Bus.key`, of the key that holds the ts of this person's latest "stop" in the thread."""
    return f"stop:{thread}:{user}"


def is_stop(event: Event) -> bool:
    """Whether a person wrote just "stop" in a thread."""
    fields = event.fields
    return (
        event.type in ("slack.mention", "slack.message")
        and fields.get("thread_ts") != fields.get("ts")
        and bool(_STOP.fullmatch(string(fields.get("text"))))
    )
