"""1, 2, 4 and 8 workers with 32 slots each for normal work, on a model that takes a second."""

import asyncio
import time

from bench.rig import fresh, verdict
from bench.waiting import HANDLER
from tests.support.redis_server import RedisServer

SLOTS = 32
WARM_UP_WAVES, WAVES = 6, 10


async def measure(server: RedisServer) -> None:
    alone = await _rate(server, 1)
    print(f"1 worker:  {alone:5.1f} asks/s")
    for workers in (2, 4, 8):
        rate = await _rate(server, workers)
        share = rate / (alone * workers)
        print(
            f"{workers} workers: {rate:5.1f} asks/s, {share:.0%} of linear",
            verdict(share >= 0.9, "at least 90%"),
        )


async def _rate(server: RedisServer, workers: int) -> float:
    arrivals = []

    async def slowly(_seen: object) -> str:
        arrivals.append(time.perf_counter())
        await asyncio.sleep(1)
        return "At last."

    wave = workers * SLOTS
    async with fresh(server) as rig:
        rig.model.default = slowly
        rig.bot.write("handlers/ask.lua", HANDLER)
        for _ in range(workers):
            await rig.bot.start("worker", MOONBUS_CONCURRENCY=SLOTS * 4 // 3)  # a quarter is for urgent work
        asks = wave * (WARM_UP_WAVES + WAVES + 1)
        await rig.stage(asks, asks, "ask")
        await rig.release()
        await rig.bot.idle(patience=300)
        assert len(arrivals) == asks and not await rig.bot.dead()
    return wave * WAVES / (arrivals[wave * (WARM_UP_WAVES + WAVES)] - arrivals[wave * WARM_UP_WAVES])
