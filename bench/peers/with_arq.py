"""arq, polling without a pause and keeping no results."""

import asyncio
from typing import Any

from arq import Worker, create_pool
from arq.connections import RedisSettings

from bench.peers.drain import SLOTS, URL, batches, handled, run


async def tick(context: Any, thread: str, number: int) -> None:
    handled()


async def main() -> None:
    redis = await create_pool(RedisSettings.from_dsn(URL))
    for batch in batches():
        await asyncio.gather(*(redis.enqueue_job("tick", **event) for event in batch))
    await Worker([tick], redis_pool=redis, max_jobs=SLOTS, poll_delay=0, keep_result=0).main()


run(main())
