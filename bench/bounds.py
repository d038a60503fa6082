"""What stalled clients, a crowded Redis, intricate Markdown and repeated crashes cost."""

import asyncio
import io
import time
from collections.abc import Callable
from functools import partial

from rich.console import Console

from bench.rig import Rig, fresh, resident_bytes, verdict
from tests.support.bot import eventually
from tests.support.intricate_markdown import INTRICATE
from tests.support.redis_server import RedisServer
from tests.support.service import Service
from tests.support.slack_events import SlackSender, mention
from tests.support.stalling import MOST_OF_A_BODY, Stallers
from worker.cli.markdown import rendered
from worker.slack.format.compose import Draft, compose

SCANS = """
    bus.on("scan", function(event)
      for n = 1, 20 do store.set("mine:" .. n, n) end
      for _ = 1, event.data.times do assert(#store.scan("mine:") == 20) end
    end)
"""
FILL = "for n = 1, 50000 do redis.call('SET', 'other:' .. ARGV[1] .. ':' .. n, 1) end"
RUN_SECONDS = 10


async def measure(server: RedisServer) -> None:
    for part in (_stalled_clients, _scans, _suspects):
        async with fresh(server) as rig:
            await part(rig)
    _markdown("Slack", lambda text: compose(Draft(text)))
    _markdown("a terminal", lambda text: Console(file=io.StringIO(), width=100).print(rendered(text)))


async def _stalled_clients(rig: Rig) -> None:
    gateway = await rig.bot.start("gateway")
    idle = peak = resident_bytes(gateway.pid)
    async with Stallers() as stallers:
        opening = (stallers.open(gateway.url, sent) for sent in [MOST_OF_A_BODY] * 500 + [b""] * 400)
        stalled = [each for (each,) in await asyncio.gather(*opening)]
        began = time.perf_counter()
        answer = await SlackSender(gateway.url).send(mention("hello"))
        answered = time.perf_counter() - began
        while not all(each.done() for each in stalled):
            peak = max(peak, resident_bytes(gateway.pid))
            await asyncio.sleep(0.01)
    print(
        f"500 stalled bodies, 400 silent connections: {idle / 1e6:.0f} to {peak / 1e6:.0f} MB,"
        f" all dropped in {time.perf_counter() - began:.0f} s; Slack got {answer.status} in {answered:.2f} s",
        verdict(peak < 200e6 and answer.status == 200, "under 200 MB"),
    )


async def _scans(rig: Rig) -> None:
    async def milliseconds(times: int) -> float:
        began = time.perf_counter()
        await rig.bot.send("scan", {"times": times})
        await rig.bot.idle()
        return (time.perf_counter() - began) / times * 1000

    rig.bot.write("handlers/scan.lua", SCANS)
    await rig.bot.start("worker")
    alone = await milliseconds(1000)
    for batch in range(20):
        await rig.server.client.eval(FILL, 0, batch)
    first, crowded = await milliseconds(1), await milliseconds(1000)
    assert not await rig.bot.dead()
    print(
        f"store.scan: {alone:.2f} ms alone, {crowded:.2f} ms among a million keys ({first:.0f} ms the first)",
        verdict(crowded < 1.5 * alone, "no slower"),
    )


async def _suspects(rig: Rig) -> None:
    def slow_gate(_name: str) -> asyncio.Event:
        gate = asyncio.Event()
        asyncio.get_running_loop().call_later(RUN_SECONDS, gate.set)
        return gate

    async with Service() as service:
        service.gate_for = slow_gate
        service.handlers(rig.bot, 'bus.on("tick", function() visit("slow") end)')
        await rig.stage(40, 40)
        await rig.release()
        start = partial(rig.bot.start, "worker", MOONBUS_LEASE_SECONDS=2)
        for visits in (40, 80):
            worker = await start()
            await eventually(lambda visits=visits: len(service.visits) >= visits)
            await worker.kill()
        began = time.perf_counter()
        await start()
        await rig.bot.idle(patience=900)
    seconds = time.perf_counter() - began
    print(
        f"40 runs of {RUN_SECONDS} s, after two kills: {seconds:.0f} s", verdict(seconds < 30, "under 30 s")
    )


def _markdown(where: str, show: Callable[[str], object]) -> None:
    seconds = {}
    for name, text in INTRICATE.items():
        began = time.process_time()
        show(text)
        seconds[name] = time.process_time() - began
    worst = max(seconds, key=seconds.__getitem__)
    print(
        f"Markdown for {where}: {seconds['open images']:.2f} s of CPU for 198,000 characters of `![`,"
        f" at most {seconds[worst]:.2f} s ({worst})",
        verdict(seconds[worst] < 2, "under 2 s"),
    )
