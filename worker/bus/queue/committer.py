"""Sends all the fenced writes of one turn of the event loop to Redis as one script call."""

import asyncio
from collections import deque
from functools import partial

import orjson

from worker.bus.client import Bus
from worker.bus.outage import Outage
from worker.core import data
from worker.core.data import Json

_MOST_WRITES = 512  # Redis serves nobody else while a script runs
_MOST_BYTES = 4 * 1024 * 1024


class Committer:
    def __init__(self, bus: Bus, consumer: str, outage: Outage) -> None:
        self._bus = bus
        self.consumer = consumer
        self._outage = outage
        self._queued: deque[tuple[str, int, asyncio.Future[list[str]]]] = deque()
        self._work = asyncio.Event()

    def submit(self, *writes: dict[str, Json]) -> asyncio.Future[list[str]]:
        """Queue writes of `commit.lua`. They are applied in order, even if their callers are cancelled."""
        text = data.dumps(writes)  # here, so that a write which is not plain data fails only its own run
        replies = asyncio.get_running_loop().create_future()
        self._queued.append((text[1:-1], len(writes), replies))
        self._work.set()
        return replies

    async def run(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            while self._queued:
                await self._send_batch()

    async def _send_batch(self) -> None:
        writes: list[orjson.Fragment] = []
        waiting = []
        count = size = 0
        while self._queued and count < _MOST_WRITES and size < _MOST_BYTES:
            text, more, replies = self._queued.popleft()
            writes.append(orjson.Fragment(text))
            waiting.append((replies, slice(count, count + more)))
            count, size = count + more, size + len(text)
        # Giving up on an outage would waste results that are paid for. A late copy of a batch is refused.
        send = partial(self._bus.script, "commit", {"consumer": self.consumer, "writes": writes})
        results = await self._outage.ride_out(send)
        for replies, own in waiting:
            if not replies.done():
                replies.set_result(results[own])
