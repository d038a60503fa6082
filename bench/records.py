"""What run records cost: `python -m bench.records`.

Processor time rather than the clock's, so that other work on the machine hardly matters.
"""

import asyncio
import resource
import statistics
import tempfile
from pathlib import Path

from tests.support.bot import Bot
from tests.support.redis_server import VOLATILE, RedisServer

EVENTS = 3000
ROUNDS = 3
HANDLER = 'bus.on("tick", function(event) for _ = 1, event.data.effects do store.incr("n") end end)'


async def seconds_used(bot: Bot) -> tuple[float, float]:
    """By the workers that have ended, and by Redis."""
    workers, redis = resource.getrusage(resource.RUSAGE_CHILDREN), await bot.redis.info("cpu")
    return workers.ru_utime + workers.ru_stime, redis["used_cpu_user"] + redis["used_cpu_sys"]


async def drain(bot: Bot, events: int, effects: int, records: int) -> list[float]:
    for number in range(events):
        await bot.send("tick", {"effects": effects}, thread=f"thread-{number}")
    before = await seconds_used(bot)
    await bot.burst(MOONBUS_RUN_RECORDS=records)
    return [after - earlier for after, earlier in zip(await seconds_used(bot), before, strict=True)]


async def main(folder: Path) -> None:
    async with RedisServer(folder, *VOLATILE) as server, Bot(folder, server) as bot:
        bot.write("handlers/tick.lua", HANDLER)
        start_up = min([(await drain(bot, 0, 0, 0))[0] for _ in range(ROUNDS)])
        for effects, records in ((0, 0), (0, 2000), (3, 0), (3, 2000)):
            rounds = [await drain(bot, EVENTS, effects, records) for _ in range(ROUNDS)]
            worker, redis = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{effects} effects, records {'on ' if records else 'off'}: "
                f"worker {(worker - start_up) / EVENTS * 1e6:.0f} µs, "
                f"Redis {redis / EVENTS * 1e6:.0f} µs per event"
            )
        [newest] = await bot.redis.zrange(bot.key("runs"), -1, -1)
        print(f"a record of 3 effects: {await bot.redis.memory_usage(bot.key(f'run:{newest}'))} bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
