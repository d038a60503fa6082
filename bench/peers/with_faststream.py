"""FastStream on a stream's consumer group, with acknowledgements and no logging."""

import asyncio
from typing import Any

from faststream.redis import RedisBroker, StreamSub

from bench.peers.drain import SLOTS, URL, batches, handled, run

broker = RedisBroker(URL, logger=None, apply_types=False)


@broker.subscriber(stream=StreamSub("events", group="workers", consumer="one", max_records=SLOTS))
async def tick(event: Any) -> None:
    handled()


async def main() -> None:
    redis = await broker.connect()
    await redis.xgroup_create("events", "workers", mkstream=True)
    for batch in batches():
        await asyncio.gather(*(broker.publish(event, stream="events") for event in batch))
    await broker.start()
    await asyncio.Event().wait()


run(main())
