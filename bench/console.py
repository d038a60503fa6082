"""Every page of the console, with 100,000 dead letters, 100,000 parked runs and a run of 1,000 steps."""

import html
import re
import statistics
import time
from collections import Counter, deque

import aiohttp

from bench.rig import Rig, fresh, verdict
from tests.support.bot import Process
from tests.support.redis_server import RedisServer, free_port
from worker.agent.bindings.feature import AgentFeature
from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.run import Action
from worker.operations import run_search

EACH = 100_000
CONVERSATIONS = 500
STEPS = 1000
USAGE_DAYS, USAGE_PEOPLE = 400, 100
REPEATS = 5
BAR_SECONDS = 0.2
TOKEN = "the-token-of-the-bench"
HANDLERS = """
bus.on("park", function(event)
  local number = event.data.number
  if number % 1000 == 0 then
    local post = slack.post("C0OPS", "Deploy " .. number)
    slack.confirm(post, "Go on?", { approvers = { "U0BOB" }, timeout = 86400 })
  elseif number % 10 == 0 then
    bus.lock("door", function() bus.sleep(86400) end, { timeout = 86400 })
  else
    bus.sleep(86400)
  end
end)
bus.on("fail", function(event)
  local word = ("x"):rep(event.data.number % 100)
  error(("order %d met %s"):format(event.data.number, word))
end)
bus.on("ask", function(event) agent.ask(event.thread, "How is it going?") end)
bus.on("long", function()
  for step = 1, STEPS do agent.ask(nil, "Step " .. step) end
end)
"""
SEARCHES = ("q=nowhere", "q=order+99999", "state=parked&q=nowhere", "state=dead&q=nowhere", "state=cancelled")

_LINK = re.compile(r'href="(/[^"#]*)')
_VARIABLE = re.compile(r"[0-9a-f]{12,}|(?<=after=)[^&]+|\d+")


async def measure(server: RedisServer) -> None:
    async with fresh(server) as rig:
        long_run = await _fill(rig)
        port = free_port()
        console = await rig.bot.start("console", "--port", port, MOONBUS_CONSOLE_TOKEN=TOKEN)
        first = [
            "/",
            f"/runs/{long_run}",
            *(f"/runs?{query}" for query in SEARCHES),
            "/usage?by=user&days=90",
        ]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=headers) as session:
            slowest = await _crawl(rig, console, session, first)
        print(
            f"the slowest median is {slowest * 1000:.0f} ms", verdict(slowest < BAR_SECONDS, "under 200 ms")
        )


async def _fill(rig: Rig) -> str:
    """Has a real worker make it all, bar the usage of earlier days. Returns the id of the long run."""
    bot, rig.model.default = rig.bot, "Fine."
    bot.write("handlers/main.lua", f"local STEPS = {STEPS}{HANDLERS}")
    worker = await bot.start("worker", MOONBUS_LOG_LEVEL="error")
    for event_type, count in (("ask", CONVERSATIONS), ("park", EACH), ("fail", EACH), ("long", 1)):
        await rig.stage(count, count, event_type, event_type)
        await rig.release()
        await bot.idle(patience=3600)
    await worker.stop()
    bus = Bus(bot.redis, Settings(MOONBUS_NAMESPACE=bot.namespace))
    await _add_usage(bus)
    memory = (await bot.redis.info("memory"))["used_memory"] / 1e6
    parked, dead = await bot.parked(), await bot.redis.hlen(bot.key("dead"))
    records = await bot.redis.zcard(bot.key("runs"))
    print(f"{parked:,} parked runs, {dead:,} dead letters and {records:,} run records in {memory:.0f} MB")
    return (await run_search.search(bus, type="long", limit=1))["rows"][0]["id"]


async def _add_usage(bus: Bus) -> None:
    bus.scripts.add_actions(AgentFeature.redis_actions)
    terms = {"counts": [1, 2000, 100, 0, 0, 0.01, 0], "series": {"tokens": 2100}, "days": USAGE_DAYS}
    keys = (
        {"user": f"U{n}", "channel": f"C{n % 20}", "handler": "main.lua:ask", "model": "stand-in"}
        for n in range(USAGE_PEOPLE)
    )
    steps = [Action("usage.add", terms | {"keys": each}).for_script() for each in keys]
    for days_ago in range(USAGE_DAYS - 1, 0, -1):
        day = Action("together", {"actions": steps}).for_script()
        await bus.script("act", day | {"clock": time.time() - days_ago * 86400})


async def _crawl(rig: Rig, console: Process, session: aiohttp.ClientSession, first: list[str]) -> float:
    """Times these pages, and one of each kind that links lead to from there. Returns the slowest median."""
    waiting, seen, slowest = deque(first), Counter[str](), 0.0
    print(f"{'median':>7} {'longest':>7} {'CPU':>7} {'size':>9}  (CPU is the console's and Redis's, a load)")
    while waiting:
        path, times = waiting.popleft(), []
        before = await rig.cpu_seconds(console.pid)
        for _ in range(REPEATS):
            began = time.perf_counter()
            async with session.get(path) as response:
                page = await response.text()
            times.append(time.perf_counter() - began)
            assert response.status == 200, (path, response.status, page)
        cpu = sum(await rig.cpu_since(before, console.pid)) / REPEATS
        slowest = max(slowest, median := statistics.median(times))
        figures = " ".join(f"{seconds * 1000:4.0f} ms" for seconds in (median, max(times), cpu))
        print(f"{figures} {len(page) / 1000:6.0f} kB  {path[:80]}")
        for link in map(html.unescape, _LINK.findall(page)):
            seen[kind := _kind_of(link)] += 1
            if seen[kind] == 1 and link not in first and not link.startswith(("/static/", "/live")):
                waiting.append(link)
    return slowest


def _kind_of(link: str) -> str:
    """Links with several parameters would multiply, so only the names of those count."""
    return re.sub(r"=[^&]*", "", _VARIABLE.sub("#", link)) if "&" in link else _VARIABLE.sub("#", link)
