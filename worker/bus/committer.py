"""Sends all the fenced writes of one turn of the event loop to Redis as one script call."""

import asyncio
from collections import deque
from functools import partial

from worker.bus.client import Bus
from worker.bus.outage import Outage
from worker.core.data import Json

_MOST_WRITES = 512  # Redis serves nobody else while a script runs
_MOST_BYTES = 4 * 1024 * 1024


class Committer:
    def __init__(self, bus: Bus, consumer: str, outage: Outage) -> None:
        self._bus = bus
        self._consumer = consumer
        self._outage = outage
        self._queued: deque[tuple[dict[str, Json], int, asyncio.Future[str]]] = deque()
        self._work = asyncio.Event()

    def submit(self, write: dict[str, Json], size: int = 0) -> asyncio.Future[str]:
        """Queue a write of `commit.lua`. Writes are applied in order, even if their callers are cancelled."""
        reply = asyncio.get_running_loop().create_future()
        self._queued.append((write, size, reply))
        self._work.set()
        return reply

    async def run(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            while self._queued:
                await self._send_batch()

    async def _send_batch(self) -> None:
        writes: list[dict[str, Json]] = []
        replies = []
        total = 0
        while self._queued and len(writes) < _MOST_WRITES and total < _MOST_BYTES:
            write, size, reply = self._queued.popleft()
            writes.append(write)
            replies.append(reply)
            total += size
        # Giving up on an outage would waste results that are paid for. The fence keeps a late write safe.
        send = partial(self._bus.script, "commit", {"consumer": self._consumer, "writes": writes})
        for reply, result in zip(replies, await self._outage.ride_out(send), strict=True):
            if not reply.done():
                reply.set_result(result)
