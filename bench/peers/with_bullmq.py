"""BullMQ for Python, keeping no finished jobs."""

import asyncio

from bullmq import Job, Queue, Worker

from bench.peers.drain import SLOTS, URL, batches, handled, run


async def tick(job: Job, token: str) -> None:
    handled()


async def main() -> None:
    queue = Queue("events", {"connection": URL})
    for batch in batches():
        await queue.addBulk(
            [{"name": "tick", "data": event, "opts": {"removeOnComplete": True}} for event in batch]
        )
    Worker("events", tick, {"connection": URL, "concurrency": SLOTS})
    await asyncio.Event().wait()


run(main())
