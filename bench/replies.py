"""From a signed request to the reply, with up to 8 turns of history, beside Bolt with a pydantic-ai Agent."""

import asyncio
import statistics
from dataclasses import dataclass

from aiohttp import ClientSession

from bench.mentions import ANSWER, People
from bench.rig import Rig, fresh, verdict
from tests.support.redis_server import RedisServer, free_port

TURNS = 9
AT_ONCE, WAVES = 32, 6
IDLE_THREADS, IDLE_PAUSE = 60, 0.01
HANDLER = """
    bus.on("slack.mention", function(event)
      slack.reply(event, assert(agent.ask(event.thread_ts, event.text, { tools = {} })).text)
    end)
"""


@dataclass
class Figures:
    """In milliseconds per reply."""

    busy_cpu: list[float]
    idle_cpu: float
    p50: float
    p99: float

    def __str__(self) -> str:
        parts = " + ".join(f"{part:.2f}" for part in self.busy_cpu)
        return (
            f"CPU {sum(self.busy_cpu):5.2f} ms ({parts}); "
            f"one at a time: CPU {self.idle_cpu:.1f} ms, wait p50 {self.p50:.1f} ms, p99 {self.p99:.1f} ms"
        )


async def measure(server: RedisServer) -> None:
    async with fresh(server) as rig:
        rig.bot.write("handlers/reply.lua", HANDLER)
        gateway, worker = await rig.bot.start("gateway"), await rig.bot.start("worker")
        ours = await _figures(rig, gateway.url, gateway.pid, worker.pid)
    print(f"moonbus     {ours}")
    for name, tuned in (("Bolt", None), ("Bolt, tuned", "1")):
        async with fresh(server) as rig:
            rig.bot.env["TUNED"], port = tuned, free_port()
            async with rig.peer("with_bolt", port) as pid:
                theirs = await _figures(rig, f"http://127.0.0.1:{port}", pid)
        cpu, wait = sum(ours.busy_cpu) / sum(theirs.busy_cpu), ours.p50 / theirs.p50
        print(f"{name:11} {theirs}")
        print(f"  moonbus takes {cpu:.2f}× the CPU {verdict(cpu <= 0.5, 'at most half')}")
        print(f"  and {wait:.2f}× the time {verdict(wait <= 1, 'no worse')}")


async def _figures(rig: Rig, url: str, *pids: int) -> Figures:
    rig.model.default = ANSWER
    async with ClientSession() as session:
        people = People(rig, url, session)

        async def wave() -> None:
            await asyncio.gather(*(people.talk(TURNS) for _ in range(AT_ONCE)))
            assert max(len(seen.texts("user")) for seen in rig.model.requests) == TURNS
            assert len(rig.model.requests) == AT_ONCE * TURNS and not rig.model.requests[-1].tools
            rig.model.requests.clear()

        await wave()  # to warm up
        before = await rig.cpu_seconds(*pids)
        for _ in range(WAVES):
            await wave()
        busy = [used * 1000 / (WAVES * AT_ONCE * TURNS) for used in await rig.cpu_since(before, *pids)]
        before = await rig.cpu_seconds(*pids)
        waits = [wait * 1000 for _ in range(IDLE_THREADS) for wait in await people.talk(TURNS, IDLE_PAUSE)]
        idle = sum(await rig.cpu_since(before, *pids)) * 1000 / len(waits)
    return Figures(busy, idle, statistics.median(waits), statistics.quantiles(waits, n=100)[98])
