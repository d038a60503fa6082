"""100,000 events over 1,000 threads through one worker whose handler has no effects, beside four queues."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

from bench.rig import NO_EFFECTS, fresh, verdict
from tests.support.bot import ROOT
from tests.support.redis_server import RedisServer

EVENTS, THREADS = 100_000, 1000
PEERS = ("taskiq", "faststream", "bullmq", "arq")


async def measure(server: RedisServer) -> None:
    async with fresh(server) as rig:
        rig.bot.write("handlers/tick.lua", NO_EFFECTS)
        worker = await rig.bot.start("worker")
        await rig.stage(EVENTS, THREADS)
        seconds, in_worker, in_redis = await rig.drain(worker.pid)
        assert await worker.metric("moonbus_events_handled_total") == EVENTS
    ours = EVENTS / seconds
    print(
        f"moonbus     {ours:7,.0f}/s  (CPU per event: worker {in_worker / EVENTS * 1e6:.0f} µs, "
        f"Redis {in_redis / EVENTS * 1e6:.0f} µs)"
    )
    ratios = []
    for peer in PEERS:
        theirs = await _rate_of(peer, server)
        ratios.append(ours / theirs)
        print(f"{peer:11} {theirs:7,.0f}/s  moonbus is {ratios[-1]:.1f}× as fast")
    print(verdict(min(ratios) >= 5, "at least 5× the fastest peer"))


async def _rate_of(peer: str, server: RedisServer) -> float:
    await server.client.flushall()
    command = [_python_with(peer), "-m", f"bench.peers.with_{peer}", server.url, str(EVENTS)]
    return EVENTS / float(await asyncio.to_thread(subprocess.check_output, command, cwd=ROOT))


def _python_with(peer: str) -> Path:
    """Each peer gets an environment of its own, since they disagree about redis-py."""
    pins, home = ROOT / "bench/peers" / f"{peer}.txt", ROOT / ".venv/peers" / peer
    installed = home / pins.name
    if not installed.exists() or installed.read_text() != pins.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run(
            [home / "bin/pip", "install", "-q", "--disable-pip-version-check", "-r", pins], check=True
        )
        shutil.copy(pins, installed)
    return home / "bin/python"
