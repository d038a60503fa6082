"""Slack's rate limits, as the stand-in enforces them. Only the one on edits is on by default."""

import math
import time
from collections import defaultdict, deque

TIER_3 = 50
POSTS_PER_MINUTE = 300
"""Slack says "several hundred" for a workspace."""
BURST = 5
"""Slack allows "short bursts" above a channel's one post a second, and gives no number."""


class Limits:
    def __init__(self):
        self.per_minute = {"chat.update": TIER_3}
        """For the whole app, by method."""
        self.by_channel = False
        self.minute = 60
        """Its length in seconds, for a test that must see the end of one."""
        self._calls = defaultdict(deque)
        self._channel_is_quiet_at = defaultdict(float)

    def as_in_slack(self):
        self.per_minute |= dict.fromkeys(("chat.update", "chat.delete", "reactions.add"), TIER_3)
        self.per_minute["chat.postMessage"] = POSTS_PER_MINUTE
        self.by_channel = True

    def spend(self, method):
        """Use up this minute's calls."""
        self._calls[method].extend([time.monotonic()] * self.per_minute[method])

    def retry_after(self, method, channel):
        """The seconds to refuse this call with, or 0 if it is allowed, and then it counts."""
        now, calls = time.monotonic(), self._calls[method]
        while calls and calls[0] <= now - self.minute:
            calls.popleft()
        if len(calls) >= self.per_minute.get(method, math.inf):
            return math.ceil(calls[0] + self.minute - now)
        if self.by_channel and method == "chat.postMessage":
            quiet_at = max(self._channel_is_quiet_at[channel], now) + 1
            if quiet_at - now > BURST:
                return 1
            self._channel_is_quiet_at[channel] = quiet_at
        calls.append(now)
        return 0
