"""How soon eight workers follow a rollback, and one worker's memory while it wakes runs of many releases."""

import asyncio
import json
import signal
import time

from bench.rig import Rig, fresh, resident_bytes, verdict
from tests.support.bot import ROOT, Process, eventually
from tests.support.redis_server import RedisServer

WORKERS, SWITCHES = 8, 10
RELEASES, ROUNDS = 50, 6
FLAT_BYTES = 5_000_000
NAPS = 'bus.on("nap", function() for _ = 1, {rounds} do bus.wait("go") end end) -- {number}'


async def measure(server: RedisServer) -> None:
    async with fresh(server) as rig:
        seconds = await _switches(rig)
    print(
        f"{WORKERS} workers have loaded the release after {min(seconds):.2f} to {max(seconds):.2f} s",
        verdict(max(seconds) <= 1, "within 1 s"),
    )
    async with fresh(server) as rig:
        first, *later = await _memory(rig)
    print(
        f"{RELEASES} releases with a parked run each: {first / 1e6:.1f} MB after waking all once, "
        f"{later[-1] / 1e6:.1f} MB after {ROUNDS} times",
        verdict(later[-1] - first < FLAT_BYTES, "flat"),
    )


def _ship(rig: Rig) -> None:
    """The shipped handlers, so that a release has a real size."""
    files = [*(ROOT / "handlers").glob("*.lua"), *(ROOT / "handlers/lib").rglob("*.lua")]
    rig.bot.ship(*(str(path.relative_to(ROOT / "handlers")) for path in files))


async def _switches(rig: Rig) -> list[float]:
    """From the pin in Redis until every worker has reported the release, which is new to all of them."""
    bot, seconds = rig.bot, []
    _ship(rig)
    for number in range(SWITCHES + 1):
        bot.write("handlers/number.lua", f"-- {number}")
        await bot.burst()
    for _ in range(WORKERS):
        await bot.start("worker")
    for _ in range(SWITCHES):
        before = await bot.redis.get(bot.key("releases:current"))
        command = asyncio.create_task(bot.moonbus("rollback"))
        while (current := await bot.redis.get(bot.key("releases:current"))) == before:
            await asyncio.sleep(0.002)
        began = time.perf_counter()
        while {json.loads(each).get("release") for each in await bot.redis.hvals(bot.key("workers"))} != {
            current
        }:
            await asyncio.sleep(0.005)
        seconds.append(time.perf_counter() - began)
        await command
    return seconds


async def _memory(rig: Rig) -> list[int]:
    bot, sizes = rig.bot, []
    _ship(rig)
    bot.write("handlers/go.lua", 'bus.on("go", function() bus.signal("go", true) end)')
    worker = await bot.start("worker")
    for number in range(RELEASES):
        bot.write("handlers/nap.lua", NAPS.format(rounds=ROUNDS, number=number))
        await _reload(worker)
        await bot.send("nap")
        await bot.idle()
    for _ in range(ROUNDS):
        assert await bot.parked() == RELEASES
        await bot.send("go")
        await asyncio.sleep(0.5)
        await bot.idle()
        sizes.append(resident_bytes(worker.pid))
    assert not await bot.parked() and not await bot.dead()
    return sizes


async def _reload(worker: Process) -> None:
    before = worker.output.count("reloaded the handlers")
    worker.signal(signal.SIGHUP)
    await eventually(lambda: worker.output.count("reloaded the handlers") > before)
