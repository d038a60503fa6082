"""The time to `moonbus --help`, and to a worker with the shipped handlers having finished its first event."""

import statistics
import time

from bench.rig import NO_EFFECTS, fresh, verdict
from tests.support.bot import ROOT
from tests.support.redis_server import RedisServer

ROUNDS = 7


async def measure(server: RedisServer) -> None:
    helps, starts = [], []
    async with fresh(server) as rig:
        shipped = ROOT / "handlers"
        rig.bot.ship(*(path.relative_to(shipped) for path in shipped.rglob("*.lua")))
        rig.bot.write("handlers/tick.lua", NO_EFFECTS)
        for _ in range(ROUNDS):
            began = time.perf_counter()
            await rig.bot.moonbus("--help")
            helps.append(time.perf_counter() - began)
            await rig.bot.send("tick", {"number": 1})
            began = time.perf_counter()
            worker = await rig.bot.start("worker", wait=False)
            await rig.bot.idle()
            starts.append(time.perf_counter() - began)
            await worker.kill()
    for what, seconds, bar in (("moonbus --help", helps, 0.3), ("a worker's first event", starts, 2)):
        median = statistics.median(seconds)
        print(f"{what:22} {median:.2f} s {verdict(median < bar, f'under {bar} s')}")
