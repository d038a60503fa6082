"""From a signed request to the reply, with up to 8 turns of history, beside Bolt with a pydantic-ai Agent."""

import asyncio
import statistics
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from aiohttp import ClientSession

from bench.mentions import ANSWER, People
from bench.rig import Rig, fresh, verdict
from tests.support.redis_server import RedisServer, free_port

TURNS = 9
BUSY_THREADS, BUSY_ROUNDS = 100, 5
IDLE_ROUNDS, IDLE_PAUSE = 60, 0.01
HANDLER = """
    bus.on("slack.mention", function(event)
      slack.reply(event, assert(agent.ask(event.thread_ts, event.text, { tools = {} })).text)
    end)
"""


@dataclass
class Contender:
    name: str
    url: str
    pids: list[int]
    busy: list[list[float]] = field(default_factory=list)
    """Each round's CPU seconds per reply, of each process and then of Redis."""
    idle: list[list[float]] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)

    @property
    def cpu(self) -> float:
        return statistics.mean(map(sum, self.busy))

    @property
    def p50(self) -> float:
        return statistics.median(self.waits)

    def __str__(self) -> str:
        parts = " + ".join(f"{statistics.mean(part) * 1000:.2f}" for part in zip(*self.busy, strict=True))
        idle, p99 = statistics.mean(map(sum, self.idle)), statistics.quantiles(self.waits, n=100)[98]
        return (
            f"{self.name:11} CPU {self.cpu * 1000:5.2f} ms ({parts}); "
            f"one at a time: CPU {idle * 1000:.1f} ms, "
            f"wait p50 {self.p50 * 1000:.1f} ms, p99 {p99 * 1000:.1f} ms"
        )


async def measure(server: RedisServer) -> None:
    async with fresh(server) as rig, ClientSession() as session, AsyncExitStack() as peers:
        rig.model.default = ANSWER
        rig.bot.write("handlers/reply.lua", HANDLER)
        gateway, worker = await rig.bot.start("gateway"), await rig.bot.start("worker")
        contenders = [Contender("moonbus", gateway.url, [gateway.pid, worker.pid])]
        for name, tuned in (("Bolt", None), ("Bolt, tuned", "1")):
            pid = await peers.enter_async_context(rig.peer("with_bolt", port := free_port(), TUNED=tuned))
            contenders.append(Contender(name, f"http://127.0.0.1:{port}", [pid]))
        people = People(rig, session)
        for each in contenders:
            await _round(rig, people, each, BUSY_THREADS)  # to warm up
        # They take turns, so that a change in the machine's speed hits all alike.
        for each in contenders * BUSY_ROUNDS:
            each.busy.append((await _round(rig, people, each, BUSY_THREADS))[0])
        for each in contenders * IDLE_ROUNDS:
            cpu, waits = await _round(rig, people, each, 1, IDLE_PAUSE)
            each.idle.append(cpu)
            each.waits += waits
    ours, plain, tuned = contenders
    cpu, wait = ours.cpu / plain.cpu, ours.p50 / plain.p50
    print(ours, plain, sep="\n")
    print(f"  moonbus takes {cpu:.2f}× the CPU {verdict(cpu <= 0.6, 'at most 0.6×')}")
    print(f"  and {wait:.2f}× the time {verdict(wait <= 1, 'no worse')}")
    print(tuned)
    print(f"  moonbus takes {ours.cpu / tuned.cpu:.2f}× the CPU and {ours.p50 / tuned.p50:.2f}× the time")


async def _round(
    rig: Rig, people: People, contender: Contender, threads: int, pause: float = 0
) -> tuple[list[float], list[float]]:
    """The CPU seconds per reply, and each reply's wait."""
    rig.model.requests.clear()
    rig.slack.calls.clear()
    before = await rig.cpu_seconds(*contender.pids)
    talks = await asyncio.gather(*(people.talk(contender.url, TURNS, pause) for _ in range(threads)))
    used = await rig.cpu_since(before, *contender.pids)
    assert max(len(seen.texts("user")) for seen in rig.model.requests) == TURNS
    assert len(rig.model.requests) == threads * TURNS and not rig.model.requests[-1].tools
    return [seconds / (threads * TURNS) for seconds in used], [wait for talk in talks for wait in talk]
