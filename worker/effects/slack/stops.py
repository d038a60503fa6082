"""Notices when an asker says "stop". The gateway leaves that in Redis, since the event has to queue."""

import asyncio
from contextlib import suppress

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.slack.outgoing.place import order_of

_POLL_SECONDS = 0.25


class Stops:
    """One poll serves all of a worker's streams."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watched: dict[asyncio.Event, tuple[str, str]] = {}
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, thread: str, user: str, asked_ts: str) -> None:
        said = asyncio.Event()
        self._watched[said] = self._bus.key("stop", thread, user), asked_ts
        if not self._polling or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            await said.wait()
        finally:
            del self._watched[said]

    async def close(self) -> None:
        if self._polling:
            self._polling.cancel()
            await asyncio.wait([self._polling])

    async def _poll(self) -> None:
        while watched := dict(self._watched):
            with suppress(RedisError):  # the run itself finds out and deals with it
                stops = await self._bus.redis.mget([key for key, _ in watched.values()])
                for (said, (_, asked_ts)), stop_ts in zip(watched.items(), stops, strict=True):
                    if stop_ts and order_of(str(stop_ts)) > order_of(asked_ts):
                        said.set()
            await asyncio.sleep(_POLL_SECONDS)
