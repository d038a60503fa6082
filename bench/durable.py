"""Durable runs beside DBOS and Temporal, with one worker each and every write synced to disk.

Each of a run's three steps adds one to a counter in Redis. A wake lasts from the moment at which a program
sends a signal until the waiting run's next step has pushed to a list in Redis.
"""

import asyncio
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.peers import servers
from bench.peers.environments import python_with
from bench.peers.workflows import WAKES, WARM_UP_WAKES, WOKEN, time_wakes
from bench.percentiles import percentile
from bench.rig import THREE_STEPS, fresh, verdict
from tests.support.bot import ROOT
from tests.support.redis_server import DURABLE, RedisServer

RUNS, BAR = 20_000, 20
PEERS = {"dbos": servers.postgres, "temporal": servers.temporal}
WAITERS = f"""
    bus.on("park", function(event)
      assert(bus.wait("go:" .. event.data.number))
      store.push("{WOKEN}", 1)
    end)
    bus.on("go", function(event) bus.signal("go:" .. event.data.number) end)
"""


@dataclass
class Figures:
    rate: float
    wakes: list[float]

    def __str__(self) -> str:
        p50, p99 = (percentile(self.wakes, percent) * 1000 for percent in (50, 99))
        return f"{self.rate:6,.0f} runs a second; a wake takes {p50:.1f} ms at p50 and {p99:.1f} ms at p99"


async def measure(_server: RedisServer) -> None:
    with TemporaryDirectory() as folder:
        async with RedisServer(Path(folder), *DURABLE) as server:
            ours = await _own_figures(server)
            print(f"moonbus  {ours}")
            theirs = []
            for peer in PEERS:
                theirs.append(await _figures_of(peer, server))
                print(f"{peer:8} {theirs[-1]}")
    ratio = ours.rate / max(each.rate for each in theirs)
    print(f"moonbus runs {ratio:.1f}× as many as the faster peer", verdict(ratio >= BAR, f"{BAR}×"))
    for percent in (50, 99):
        ahead = percentile(ours.wakes, percent) < min(percentile(each.wakes, percent) for each in theirs)
        print(f"its wake at p{percent}", verdict(ahead, "ahead of both"))


async def _own_figures(server: RedisServer) -> Figures:
    async with fresh(server) as rig:
        rig.bot.write("handlers/steps.lua", THREE_STEPS)
        rig.bot.write("handlers/waiters.lua", WAITERS)
        worker = await rig.bot.start("worker")
        await rig.stage(RUNS, RUNS)
        seconds, _, _ = await rig.drain(worker.pid)
        assert await rig.bot.stored("steps") == 3 * RUNS
        await rig.stage(WARM_UP_WAKES + WAKES, WARM_UP_WAKES + WAKES, "park")
        await rig.drain(worker.pid)
        wakes = await time_wakes(
            server.client,
            rig.bot.key(f"store:{WOKEN}"),
            lambda number: rig.bot.send("go", {"number": number}),
        )
    return Figures(RUNS / seconds, wakes)


async def _figures_of(peer: str, server: RedisServer) -> Figures:
    await server.client.flushall()
    python = python_with(peer)
    async with PEERS[peer]() as address:
        command = [python, "-m", f"bench.peers.with_{peer}", server.url, address]
        return Figures(**json.loads(await asyncio.to_thread(subprocess.check_output, command, cwd=ROOT)))
