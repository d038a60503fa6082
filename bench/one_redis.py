"""What one Redis carries: the rate that one and two workers reach, and how busy Redis is at that rate."""

from bench.rig import NO_EFFECTS, THREE_STEPS, fresh
from tests.support.redis_server import RedisServer

WORK = {"events with no effect": (NO_EFFECTS, 100_000), "runs of three steps": (THREE_STEPS, 15_000)}


async def measure(server: RedisServer) -> None:
    for name, (handler, events) in WORK.items():
        for count in (1, 2):
            async with fresh(server) as rig:
                rig.bot.write("handlers/tick.lua", handler)
                workers = [await rig.bot.start("worker") for _ in range(count)]
                await rig.stage(events, 1000)
                seconds, _, in_redis = await rig.drain(workers[0].pid)
            print(
                f"{name}, {count} worker(s): {events / seconds:,.0f} a second, with Redis at "
                f"{in_redis / seconds:.0%} of a core; a whole core would carry {events / in_redis:,.0f}"
            )
