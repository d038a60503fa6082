"""The event: what a sender publishes and a handler receives."""

import secrets
import time as clock
from dataclasses import dataclass, field
from typing import Self

from worker.core.data import Json

MAX_EVENT_BYTES = 2 * 1024 * 1024
MAX_NAME_LENGTH = 512
"""The limit on each of an event's type, thread and id."""

INTERNAL = "moonbus."
"""Events whose type starts so are for our own handlers, and never reach Lua."""
SCRIPT = f"{INTERNAL}script"
"""The type of the event that `moonbus run` runs a script on."""


def new_id() -> str:
    return secrets.token_hex(10)


@dataclass(slots=True)
class Event:
    """Never changed in place. It is not `frozen` only because that makes each one slower to build."""

    type: str
    thread: str | None = None
    """The ordering key. An event without one is ordered with nothing."""
    data: Json = field(default_factory=dict)
    fields: dict[str, Json] = field(default_factory=dict)
    """What handlers see beside the common fields, such as `channel`, `user` and `text`."""
    id: str = field(default_factory=new_id)
    time: float = field(default_factory=clock.time)
    hops: int = 0
    """How many emits lie between this event and the outside world."""
    urgent: bool = False
    """Whether a person or an alert is behind it. The gateway says so as it publishes; it is not stored."""

    def as_table(self) -> dict[str, Json]:
        """The event as handlers see it, which is also how it is stored."""
        table = {**self.fields, "id": self.id, "type": self.type, "time": self.time, "data": self.data}
        if self.thread is not None:
            table["thread"] = self.thread
        return table

    @property
    def origin(self) -> dict[str, Json]:
        """This event as a table; for an internal one, such as a child agent's, the event that caused it."""
        serves_another = (
            self.type.startswith(INTERNAL) and isinstance(self.data, dict) and "origin" in self.data
        )
        return dict(self.data["origin"]) if serves_another else self.as_table()

    @classmethod
    def from_table(cls, table: dict[str, Json], hops: int = 0) -> Self:
        fields = dict(table)
        return cls(
            type=fields.pop("type"),
            thread=fields.pop("thread", None),
            data=fields.pop("data"),
            id=fields.pop("id"),
            time=fields.pop("time"),
            fields=fields,
            hops=hops,
        )

    def fault(self) -> str | None:
        """Why this event cannot be published, or None."""
        if self.type.split() != [self.type]:
            return (
                f'the type must be a name without spaces, such as "deploy.finished", not {self.type[:80]!r}'
            )
        if len(self.type) + len(self.thread or "") + len(self.id) <= MAX_NAME_LENGTH:
            return None
        for name, value in (("type", self.type), ("thread", self.thread or ""), ("id", self.id)):
            if len(value) > MAX_NAME_LENGTH:
                return f"the {name} has {len(value)} characters; the limit is {MAX_NAME_LENGTH}"
        return None
