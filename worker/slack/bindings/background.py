"""Posts that can wait leave a channel's burst to those that cannot.

Slack takes about a post a second in a channel, and a few more in a burst. Its 429 comes only once the burst
is spent, which is too late for the alert that comes next. So a worker keeps count of its own posts.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from worker.core.event import Event

_MOST_AHEAD = 1.5
"""Posts beyond Slack's steady rate, up to which a background post still leaves enough of the burst."""
_BURST = 5
"""A guess, since Slack gives no number. A 429 says that the channel is this far ahead."""
_NO_LIMIT_AHEAD = 7
"""If Slack lets a channel get this far ahead, its limit is not where we think, and waiting is in vain."""
_LULL_SECONDS = 10
_MEMORY_SECONDS = 30
_LONGEST_WAIT_SECONDS = 120
_MOST_CHANNELS = 1000

_may_wait: ContextVar[bool] = ContextVar("may_wait", default=False)


@contextmanager
def in_background(event: Event, wanted: bool) -> Iterator[None]:
    """Marks the posts inside. They give way only while their event is young, so that none waits for ever."""
    outer = _may_wait.set(wanted and time.time() - event.time < _LONGEST_WAIT_SECONDS)
    try:
        yield
    finally:
        _may_wait.reset(outer)


is_in_background = _may_wait.get


@dataclass(slots=True)
class _Channel:
    even_at: float = 0
    """When Slack's steady rate will have caught up with the posts so far."""
    wanted_until: float = 0
    """Until when other posts are expected to need the burst."""
    unlimited_until: float = 0
    posted_at: float = 0
    last_return: float = 0
    """Of the posts that give way. They come back a second apart, since each return replays a run."""


class ChannelTraffic:
    def __init__(self) -> None:
        self._channels: dict[str, _Channel] = {}
        """The one with the latest post comes last."""

    def wait_for(self, channel: str) -> float:
        """The seconds for which a background post should give way, if at all."""
        now, known = time.monotonic(), self._latest(channel)
        ahead = known.even_at - now
        if known.unlimited_until < now < known.wanted_until and ahead > _MOST_AHEAD:
            known.last_return = min(
                max(known.even_at - _MOST_AHEAD, known.last_return + 1), known.wanted_until
            )
            return known.last_return - now
        return 0

    def count(self, channel: str) -> float | None:
        """Counts a post. If the burst would explain a 429, returns the seconds since the post before."""
        now, known = time.monotonic(), self._latest(channel)
        ahead = max(known.even_at - now, 0)
        known.even_at = now + min(ahead + 1, _MEMORY_SECONDS)
        if ahead > _NO_LIMIT_AHEAD:
            known.unlimited_until = now + _MEMORY_SECONDS
        if not is_in_background():
            known.wanted_until = max(known.wanted_until, now + _LULL_SECONDS)
        since, known.posted_at = now - known.posted_at, now
        return since if _MOST_AHEAD < ahead <= _NO_LIMIT_AHEAD else None

    def refused(self, channel: str) -> None:
        """Slack has answered 429, so the limit is real, and a lull is no reason to use up the burst."""
        now, known = time.monotonic(), self._latest(channel)
        known.even_at, known.wanted_until, known.unlimited_until = now + _BURST, now + _MEMORY_SECONDS, 0

    def _latest(self, channel: str) -> _Channel:
        known = self._channels[channel] = self._channels.pop(channel, _Channel())
        if len(self._channels) > _MOST_CHANNELS:
            del self._channels[next(iter(self._channels))]
        return known
