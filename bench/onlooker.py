"""Watches the stand-in Slack as a person would, and notes when each reply and each alert first shows."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from bench.mentions import ANSWER
from tests.support.slack import Message, SlackServer

_LAST_WORDS = ANSWER.rpartition("- ")[2]
_ALERT_NAME = re.compile(r"\bAlert\d+\b")
_STORM_COUNT = re.compile(r"Alert storm:\D*(\d+) alert group")


class Onlooker:
    def __init__(self, slack: SlackServer) -> None:
        self.asked: dict[str, float] = {}
        """When each question was sent, by its ts."""
        self.fired: dict[str, dict[str, float]] = defaultdict(dict)
        """When each alert was sent, by its channel and then its name."""
        self._slack = slack
        self._versions_read: Counter[Message] = Counter()
        self._first_reply: dict[str, float] = {}
        self._answer: dict[str, float] = {}
        self._root: dict[str, float] = {}
        self._named: dict[str, float] = {}
        """When a storm's thread first named each alert."""
        self._storm_counts: Counter[Message] = Counter()
        self._counted: dict[str, list[float]] = defaultdict(list)
        """By channel: when its storm messages first counted one alert, two alerts, and so on."""

    async def watch(self) -> None:
        """Runs until it is cancelled."""
        await self._slack.until(self._read_news, timeout=None)

    def signs_of_life(self) -> list[float]:
        return [self._first_reply.get(ts, math.inf) - sent for ts, sent in self.asked.items()]

    def answers(self) -> list[float]:
        return [self._answer.get(ts, math.inf) - sent for ts, sent in self.asked.items()]

    def own_roots(self) -> list[float]:
        fired = (alert for alerts in self.fired.values() for alert in alerts.items())
        return [self._root[name] - sent for name, sent in fired if name in self._root]

    def other_roots(self) -> list[float]:
        """Until a storm's message counted the alert or its thread named it, whichever came first."""
        return [
            min(counted, self._named.get(name, math.inf)) - sent for name, sent, counted in self._folded()
        ]

    def storm_counts(self) -> list[float]:
        return [counted - sent for _, sent, counted in self._folded()]

    def has_seen_everything(self) -> bool:
        return math.inf not in self.answers() + self.storm_counts()

    def _folded(self) -> Iterator[tuple[str, float, float]]:
        """A storm's message gives only a count, so a channel's alerts are taken to be counted in order."""
        for channel, alerts in self.fired.items():
            counted = iter(self._counted[channel])
            for name, sent in alerts.items():
                if name not in self._root:
                    yield name, sent, next(counted, math.inf)

    def _read_news(self) -> None:
        now = time.monotonic()
        for post in self._slack.posts:
            for text in post.versions[self._versions_read[post] :]:
                self._read(post, text, now)
            self._versions_read[post] = len(post.versions)

    def _read(self, post: Message, text: str, now: float) -> None:
        if any(post.thread_ts == storm.ts for storm in self._storm_counts):
            for each in _ALERT_NAME.findall(text):
                self._named.setdefault(each, now)
        elif post.thread_ts:
            self._first_reply.setdefault(post.thread_ts, now)
            if _LAST_WORDS in text:
                self._answer.setdefault(post.thread_ts, now)
        elif count := _STORM_COUNT.search(text):
            self._counted[post.channel] += [now] * (int(count[1]) - self._storm_counts[post])
            self._storm_counts[post] = max(self._storm_counts[post], int(count[1]))
        elif name := _ALERT_NAME.search(text):
            self._root.setdefault(name[0], now)
