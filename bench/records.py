"""What run records cost, with MOONBUS_RUN_RECORDS at 0 and at its default."""

from bench.rig import THREE_STEPS, fresh
from tests.support.redis_server import RedisServer

EVENTS = 10_000


async def measure(server: RedisServer) -> None:
    for name, records in (("off", 0), ("on", None)):
        async with fresh(server) as rig:
            rig.bot.write("handlers/tick.lua", THREE_STEPS)
            worker = await rig.bot.start("worker", MOONBUS_RUN_RECORDS=records)
            await rig.stage(EVENTS, EVENTS)
            _, *seconds = await rig.drain(worker.pid)
            in_worker, in_redis = (each / EVENTS * 1e6 for each in seconds)
            print(
                f"3 effects, records {name:3}: worker {in_worker:.0f} µs, Redis {in_redis:.0f} µs per event"
            )
            for newest in await server.client.zrange(rig.bot.key("runs"), -1, -1):
                print(f"one record: {await server.client.memory_usage(rig.bot.key(f'run:{newest}'))} bytes")
