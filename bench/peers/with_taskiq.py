"""taskiq-redis on a stream, with acknowledgements and no results."""

import asyncio

from taskiq.receiver import Receiver
from taskiq_redis import RedisStreamBroker

from bench.peers.drain import SLOTS, URL, batches, handled, run

broker = RedisStreamBroker(URL, xread_count=SLOTS, max_connection_pool_size=64)


@broker.task
async def tick(thread: str, number: int) -> None:
    handled()


async def main() -> None:
    await broker.startup()
    for batch in batches():
        await asyncio.gather(*(tick.kiq(**event) for event in batch))
    receiver = Receiver(broker, max_async_tasks=SLOTS, max_prefetch=SLOTS, validate_params=False)
    await receiver.listen(asyncio.Event())


run(main())
