"""Memory while one worker handles a million events, on threads that keep changing."""

from bench.rig import NO_EFFECTS, fresh, resident_bytes, verdict
from tests.support.redis_server import RedisServer

ROUNDS, EVENTS, THREADS = 20, 50_000, 5000
WARM_UP_ROUNDS = 2
FLAT_BYTES = 2_000_000
"""A leak of 3 bytes an event would be more."""


async def measure(server: RedisServer) -> None:
    readings: dict[str, list[float]] = {"the worker's process": [], "Lua": [], "Redis": []}
    async with fresh(server) as rig:
        rig.bot.write("handlers/tick.lua", NO_EFFECTS)
        worker = await rig.bot.start("worker")
        for number in range(ROUNDS):
            await rig.stage(EVENTS, THREADS, prefix=f"round-{number}")
            await rig.drain(worker.pid)
            redis = await server.client.info("memory")
            readings["the worker's process"].append(resident_bytes(worker.pid))
            readings["Lua"].append(await worker.metric("moonbus_lua_memory_bytes"))
            readings["Redis"].append(redis["used_memory"] - redis["mem_not_counted_for_evict"])
        assert await worker.metric("moonbus_events_handled_total") == ROUNDS * EVENTS
        assert not await rig.bot.leaked_keys()
    for where, sizes in readings.items():
        warm, *later = sizes[WARM_UP_ROUNDS - 1 :]
        print(
            f"{where:20} {warm / 1e6:5.1f} MB after warm-up, {later[-1] / 1e6:5.1f} MB at the end, "
            f"at most {max(later) / 1e6:5.1f} MB {verdict(later[-1] - warm < FLAT_BYTES, 'flat')}"
        )
