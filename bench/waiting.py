"""The memory of one worker with 1,000 and 10,000 asks that all wait on a slow model."""

from bench.rig import fresh, resident_bytes, verdict
from tests.support.model import Hold
from tests.support.redis_server import RedisServer

HANDLER = 'bus.on("ask", function(event) assert(agent.ask(event.thread, "Well?")) end)'


async def measure(server: RedisServer) -> None:
    for asks in (1000, 10_000):
        async with fresh(server) as rig:
            rig.bot.write("handlers/ask.lua", HANDLER)
            worker = await rig.bot.start("worker", MOONBUS_CONCURRENCY=asks * 4 // 3)
            rig.model.default = "At once."
            await rig.stage(1, 1, "ask", prefix="warm-up")
            await rig.drain(worker.pid)
            before = resident_bytes(worker.pid)
            rig.model.reset()
            rig.model.default = hold = Hold("At last.")
            await rig.stage(asks, asks, "ask")
            await rig.release()
            await rig.model.received(asks, timeout=300)
            each = (resident_bytes(worker.pid) - before) / asks / 1000
            hold.release()
            await rig.bot.idle(patience=300)
            assert len(rig.model.requests) == asks and not await rig.bot.dead(), worker.output[-2000:]
        print(
            f"{asks:6,} at once: {each:.0f} KB each, on top of {before / 1e6:.0f} MB",
            verdict(each <= 100, "at most 100 KB"),
        )
