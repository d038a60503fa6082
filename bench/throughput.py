"""100,000 events over 1,000 threads through one worker whose handler has no effects, beside four queues."""

import asyncio
import statistics
import subprocess

from bench.peers.environments import python_with
from bench.rig import NO_EFFECTS, fresh, verdict
from tests.support.bot import ROOT
from tests.support.redis_server import RedisServer

EVENTS, THREADS = 100_000, 1000
FASTEST_PEERS = ("taskiq", "faststream")
PEERS = (*FASTEST_PEERS, "bullmq", "arq")
ROUNDS = 3
"""The slower peers take minutes, and run once."""


async def measure(server: RedisServer) -> None:
    runs, theirs = [], {peer: [] for peer in PEERS}
    for number in range(ROUNDS):  # in turns, so that a change in the machine's speed hits all
        runs.append(await _own_run(server))
        for peer in FASTEST_PEERS if number else PEERS:
            theirs[peer].append(await _rate_of(peer, server))
    seconds, in_worker, in_redis = (statistics.median(each) for each in zip(*runs, strict=True))
    ours = EVENTS / seconds
    print(f"moonbus     {_summary([EVENTS / run[0] for run in runs])}")
    print(
        f"  CPU per event: worker {in_worker / EVENTS * 1e6:.0f} µs, Redis {in_redis / EVENTS * 1e6:.0f} µs"
    )
    for peer, rates in theirs.items():
        print(f"{peer:11} {_summary(rates)}; moonbus is {ours / statistics.median(rates):.1f}× as fast")
    print(verdict(ours >= 5 * max(map(statistics.median, theirs.values())), "at least 5× the fastest peer"))


def _summary(rates: list[float]) -> str:
    spread = f" ({min(rates):,.0f} to {max(rates):,.0f})" if len(rates) > 1 else ""
    return f"{statistics.median(rates):7,.0f}/s{spread}"


async def _own_run(server: RedisServer) -> tuple[float, float, float]:
    async with fresh(server) as rig:
        rig.bot.write("handlers/tick.lua", NO_EFFECTS)
        worker = await rig.bot.start("worker")
        await rig.stage(EVENTS, THREADS)
        seconds = await rig.drain(worker.pid)
        assert await worker.metric("moonbus_events_handled_total") == EVENTS
    return seconds


async def _rate_of(peer: str, server: RedisServer) -> float:
    await server.client.flushall()
    command = [python_with(peer), "-m", f"bench.peers.with_{peer}", server.url, str(EVENTS)]
    return EVENTS / float(await asyncio.to_thread(subprocess.check_output, command, cwd=ROOT))
