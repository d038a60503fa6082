"""What every benchmark stands on: one Redis, the stand-ins, and readings of CPU time and memory."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.bot import ROOT, Bot, eventually
from tests.support.model import ModelServer
from tests.support.redis_server import RedisServer
from tests.support.slack import SlackServer
from tests.support.slack_events import SIGNING_SECRET

AS_IN_PRODUCTION = ("--save", "", "--appendonly", "yes")
NO_EFFECTS = 'local seen = 0 bus.on("tick", function(event) seen = seen + event.data.number end)'
THREE_STEPS = 'bus.on("tick", function() for _ = 1, 3 do store.incr("steps") end end)'


@dataclass
class Rig:
    server: RedisServer
    bot: Bot
    model: ModelServer
    slack: SlackServer

    async def cpu_seconds(self, *pids: int) -> list[float]:
        """Of each process so far, then of Redis."""
        redis = await self.server.client.info("cpu")
        processes = [sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids]
        return [*processes, redis["used_cpu_user"] + redis["used_cpu_sys"]]

    async def cpu_since(self, before: list[float], *pids: int) -> list[float]:
        return [now - then for now, then in zip(await self.cpu_seconds(*pids), before, strict=True)]

    async def stage(
        self, events: int, threads: int, event_type: str = "tick", prefix: str = "thread"
    ) -> None:
        """Fill a stream that `release` makes the inbox, so that the producer is not part of the measure."""
        for first in range(0, events, 5000):
            pipeline = self.server.client.pipeline(transaction=False)
            for number in range(first, min(first + 5000, events)):
                fields = {"thread": f"{prefix}-{number % threads}", "data": json.dumps({"number": number})}
                pipeline.xadd("staged", {"type": event_type, **fields})
            await pipeline.execute()

    async def release(self) -> None:
        await self.server.client.rename("staged", self.bot.key("inbox"))

    async def drain(self, pid: int) -> tuple[float, float, float]:
        """Release what is staged, and give the seconds it takes: by the clock, in the worker and in Redis."""
        before, began = await self.cpu_seconds(pid), time.perf_counter()
        await self.release()
        await self.bot.idle(patience=900)
        seconds = time.perf_counter() - began
        worker, redis = await self.cpu_since(before, pid)
        assert not await self.bot.dead(), (await self.bot.dead())[0]
        return seconds, worker, redis

    @asynccontextmanager
    async def peer(self, name: str, port: int, **variables: str | None) -> AsyncIterator[int]:
        """Run a server of `bench/peers` with the bot's variables, and give its process id."""
        env = self.bot.environment(PORT=port, **variables)
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-m", f"bench.peers.{name}", cwd=ROOT, env=env
        )
        try:
            await eventually(lambda: psutil.Process(child.pid).net_connections())
            yield child.pid
        finally:
            child.kill()
            await child.wait()


@asynccontextmanager
async def fresh(server: RedisServer) -> AsyncIterator[Rig]:
    await server.client.flushall()
    with TemporaryDirectory() as folder:
        async with (
            ModelServer() as model,
            SlackServer() as slack,
            Bot(Path(folder), server, quiet=True) as bot,
        ):
            bot.env |= {**model.env(), **slack.env(), "SLACK_SIGNING_SECRET": SIGNING_SECRET}
            yield Rig(server, bot, model, slack)


def resident_bytes(pid: int) -> int:
    return psutil.Process(pid).memory_info().rss


def verdict(holds: bool, bar: str) -> str:
    return f"[{'holds' if holds else 'MISSED'}: {bar}]"
