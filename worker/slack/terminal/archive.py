"""The latest messages of a workspace that is not Slack's, so that handlers can read them back."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from worker.core.foreign_json import Table


class Archive:
    """A message is as Slack's Web API gives it, and also has its `channel`."""

    def __init__(self, capacity: int, clock: Callable[[], float] = time.time) -> None:
        self._messages: dict[str, Table] = {}
        self._capacity = capacity
        self._clock = clock
        self._last_microsecond = 0

    def __iter__(self) -> Iterator[Table]:
        return iter(self._messages.values())

    def new_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, round(self._clock() * 1_000_000))
        return "{}.{:06}".format(*divmod(self._last_microsecond, 1_000_000))

    def keep(self, message: Table) -> None:
        """It takes the place of the one with its ts. A new one may push the oldest out."""
        self._messages[message["ts"]] = message
        if len(self._messages) > self._capacity:
            del self._messages[next(iter(self._messages))]

    def get(self, ts: str) -> Table:
        """Empty if there is no such message."""
        return self._messages.get(ts, {})

    def remove(self, ts: str) -> None:
        del self._messages[ts]

    def in_channel(self, channel: str) -> list[Table]:
        """Oldest first, replies included."""
        return [message for message in self if message["channel"] == channel]

    def replies(self, arguments: Table) -> Table:
        """The answer to `conversations.replies`."""
        channel, root = self.in_channel(arguments["channel"]), arguments["ts"]
        return {"messages": [each for each in channel if root in (each.get("thread_ts"), each["ts"])]}

    def history(self, arguments: Table) -> Table:
        """The answer to `conversations.history`."""
        channel = self.in_channel(arguments["channel"])
        counts = Counter(each["thread_ts"] for each in channel if is_reply(each))
        roots = [each for each in reversed(channel) if not is_reply(each)]
        return {"messages": [each | {"reply_count": counts.get(each["ts"])} for each in roots]}


def is_reply(message: Table) -> bool:
    return message.get("thread_ts") not in (None, message["ts"])
