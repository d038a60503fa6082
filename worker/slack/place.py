"""Where a message goes, read from the targets that handlers pass."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qs

from worker.core.data import Json
from worker.core.errors import Misuse
from worker.core.foreign_json import Table, string, table

TS = re.compile(r"\d+\.\d{6}")
_THREAD = re.compile(r"slack:([^:\s]+):([^:\s]+)")
_PERMALINK = re.compile(r"https://[^/]+/archives/(\w+)/p(\d+)(\d{6})/?(?:\?([^#]*))?")


@dataclass(frozen=True, slots=True)
class Place:
    channel: str
    thread_ts: str | None = None
    """None is the channel itself."""
    ts: str | None = None
    """The message that the target names."""

    @classmethod
    def find(cls, target: Json) -> Self | None:
        fields = table(target)
        if isinstance(fields.get("ts"), float) or isinstance(fields.get("thread_ts"), float):
            raise Misuse("a ts must stay a string; as a number it loses digits")
        ts = string(fields.get("ts")) or None
        channel, thread_ts = string(fields.get("channel")), string(fields.get("thread_ts"), ts)
        if channel and thread_ts:
            return cls(channel, thread_ts, ts or thread_ts)
        if named := _THREAD.fullmatch(string(fields.get("thread"), target)):
            return cls(named[1], named[2], ts or named[2])
        return cls(channel) if channel else None

    @classmethod
    def of(cls, target: Json) -> Self:
        if place := cls.find(target):
            return place
        if kind := string(table(target).get("type")):
            raise Misuse(f"this {kind} event belongs to no Slack thread; use slack.post(channel, text)")
        raise Misuse('the target must be a Slack event, a posted message or a "slack:CHANNEL:TS" string')

    @classmethod
    def of_message(cls, target: Json) -> Self:
        place = cls.of(target)
        if not place.ts:
            raise Misuse("the target names no message; a slash command has none")
        return place

    @classmethod
    def linked_by(cls, link: str) -> Self | None:
        """From what Slack's "Copy link" gives."""
        if not (found := _PERMALINK.search(link)):
            return None
        ts = f"{found[2]}.{found[3]}"
        return cls(found[1], parse_qs(found[4]).get("thread_ts", [ts])[0], ts)

    @property
    def thread(self) -> str:
        return thread_of(self.channel, self.thread_ts or "")

    def address(self) -> Table:
        return {"channel": self.channel} | ({"thread_ts": self.thread_ts} if self.thread_ts else {})

    def message(self, ts: str) -> Table:
        """A message in this place, as handlers see it."""
        root = self.thread_ts or ts
        return {"channel": self.channel, "ts": ts, "thread_ts": root, "thread": thread_of(self.channel, root)}


def thread_of(channel: str, thread_ts: str) -> str:
    return f"slack:{channel}:{thread_ts}"


def order_of(ts: str) -> tuple[int, str, str]:
    """Sorts like the time, with every digit: a float would round the last one."""
    seconds, _, fraction = ts.partition(".")
    return len(seconds), seconds, fraction.ljust(6, "0")
