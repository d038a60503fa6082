"""A queue for one process, so that `chat` and `run` neither take a bot's events nor lose theirs to it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from redis.exceptions import RedisError

from worker.bus.client import Bus, new_queue_tag

_HEARTBEAT_SECONDS = 60
_ABANDONED_SECONDS = 24 * 3600  # a laptop may sleep with a chat open


@asynccontextmanager
async def private_queue(shared: Bus) -> AsyncIterator[Bus]:
    """Its keys go when it closes; after a crash, when another opens a day later."""
    bus = shared.with_queue(new_queue_tag())
    for abandoned in await shared.redis.zrangebyscore(
        shared.key("private"), 0, time.time() - _ABANDONED_SECONDS
    ):
        await _discard(shared.with_queue(str(abandoned)))
    await _report(bus)
    heartbeat = asyncio.create_task(_keep_reporting(bus))
    try:
        yield bus
    finally:
        heartbeat.cancel()
        await asyncio.wait([heartbeat])
        with suppress(RedisError):
            await _discard(bus)


async def _report(bus: Bus) -> None:
    # With `gt`, a late copy cannot make a queue that is in use look abandoned.
    await bus.redis.zadd(bus.key("private"), {str(bus.private): time.time()}, gt=True)


async def _keep_reporting(bus: Bus) -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_SECONDS)
        with suppress(RedisError):
            await _report(bus)


async def _discard(bus: Bus) -> None:
    await bus.script("evict", {})
    await bus.delete_keys(bus.queue)
    await bus.redis.zrem(bus.key("private"), str(bus.private))
