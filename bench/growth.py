"""CPU per event, of the worker and Redis together, when one thing is ten times the size."""

import asyncio
import time

from bench.mentions import ANSWER, QUESTION
from bench.rig import NO_EFFECTS, Rig, fresh, verdict
from tests.support.redis_server import RedisServer

EVENTS, THREADS = 50_000, 1000
SIZES = {"events": EVENTS, "threads": THREADS, "parked": 2000, "handlers": 100}
WAITING = {"waiters": 10_000, "schedules": 10_000}
WAITER = 'bus.on("wait", function() bus.wait("go") end) bus.on("go", function() bus.signal("go") end)'
PLANNER = 'bus.on("plan", function(event) bus.schedule(event.id, { type = "due", cron = "0 0 29 2 *" }) end)'
POLLER = """bus.on("poll", function()
  bus.poll(function(round) return store.incr("rounds") and round == {rounds} end, {{ every = 0.02 }})
  store.incr("polls")
end)"""
POLLS = 50
SLEEPER = 'bus.on("nap", function() bus.sleep(3600) end)'
OTHER = 'bus.on("other.{number}", function() log.info("never") end)'
TALKER = f'bus.on("ask", function(event) assert(agent.ask(event.thread, "{QUESTION}")) end)'
CONVERSATIONS, ROUNDS = 20, 5


async def measure(server: RedisServer) -> None:
    for what, size in SIZES.items():
        _report(what, size, *[await _per_event(server, **{what: each}) for each in (size, size * 10)])
    await measure_waiting(server)
    for turns, length, answer in ((10, 0.3, ANSWER), (100, 0.3, ANSWER), (100, 2, ANSWER * 10)):
        _report(f"turns of {length} KB", turns, *await _per_turn(server, turns, answer))


async def measure_waiting(server: RedisServer) -> None:
    for what, size in WAITING.items():
        _report(what, size, *[await _per_event(server, **{what: each}) for each in (size, size * 10)])
    _report("rounds of a poll", 50, *[await _per_round(server, rounds) for rounds in (50, 500)])


def _report(what: str, size: int, small: float, large: float) -> None:
    print(
        f"{size:6,} to {size * 10:7,} {what:16} {small * 1e6:5.0f} to {large * 1e6:5.0f} µs, "
        f"{large / small:.2f}× {verdict(large / small <= 1.5, 'within 1.5×')}"
    )


async def _per_event(
    server: RedisServer,
    events: int = EVENTS,
    threads: int = THREADS,
    parked: int = 0,
    handlers: int = 0,
    waiters: int = 0,
    schedules: int = 0,
) -> float:
    async with fresh(server) as rig:
        others = [OTHER.format(number=number) for number in range(handlers)]
        rig.bot.write("handlers/tick.lua", "\n".join([NO_EFFECTS, SLEEPER, WAITER, PLANNER, *others]))
        worker = await rig.bot.start("worker")
        for event_type, count in (("nap", parked), ("wait", waiters), ("plan", schedules)):
            if count:
                await rig.stage(count, count, event_type)
                await rig.drain(worker.pid)
        assert await rig.bot.parked() == parked + waiters
        assert await rig.bot.redis.zcard(rig.bot.key("schedules:due")) == schedules
        await rig.stage(events, threads)
        _, in_worker, in_redis = await rig.drain(worker.pid)
        if waiters:
            await _wake_all(rig, waiters)
    return (in_worker + in_redis) / events


async def _wake_all(rig: Rig, waiters: int) -> None:
    """Prints how long one signal takes to reach them all, and for how long it keeps Redis from others."""
    redis = rig.server.client
    await redis.config_set("slowlog-log-slower-than", 1000)
    await redis.config_set("slowlog-max-len", 100_000)
    await redis.slowlog_reset()
    began = time.perf_counter()
    await rig.bot.send("go")
    while await redis.exists(rig.bot.key("timers"), rig.bot.key("heads")):
        await asyncio.sleep(0.1)
    seconds = time.perf_counter() - began
    longest = max((call["duration"] for call in await redis.slowlog_get(100_000)), default=1000) / 1000
    await redis.config_set("slowlog-log-slower-than", 10_000)
    print(f"one signal ends {waiters:,} waiting runs in {seconds:.1f} s; longest script {longest:.0f} ms")


async def _per_round(server: RedisServer, rounds: int) -> float:
    async with fresh(server) as rig:
        rig.bot.write("handlers/poll.lua", POLLER.format(rounds=rounds))
        worker = await rig.bot.start("worker")
        await rig.stage(POLLS, POLLS, "poll")
        before = await rig.cpu_seconds(worker.pid)
        await rig.release()
        while await rig.bot.stored("polls") != POLLS:
            await asyncio.sleep(0.1)
        return sum(await rig.cpu_since(before, worker.pid)) / (POLLS * rounds)


async def _per_turn(server: RedisServer, turns: int, answer: str) -> tuple[float, float]:
    """The mean over the second half of the way to `turns` and to ten times that, since compactions lower it.

    Short and long conversations take turns, so that a change in the machine's speed hits both.
    """
    async with fresh(server) as rig:
        rig.model.default = lambda _: rig.model.requests.clear() or answer
        rig.bot.write("handlers/ask.lua", TALKER)
        worker = await rig.bot.start("worker")
        await _talk(rig, worker.pid, "long", turns * 5)
        short = long = 0.0
        for number in range(ROUNDS):
            await _talk(rig, worker.pid, f"short{number}", turns // 2)
            short += await _talk(rig, worker.pid, f"short{number}", turns // 2)
            long += await _talk(rig, worker.pid, "long", turns * 5 // ROUNDS)
    return short / ROUNDS, long / ROUNDS


async def _talk(rig: Rig, pid: int, name: str, turns: int) -> float:
    """Add turns to each of the conversations of this name, and give the CPU seconds of one."""
    await rig.stage(turns * CONVERSATIONS, CONVERSATIONS, "ask", name)
    _, in_worker, in_redis = await rig.drain(pid)
    return (in_worker + in_redis) / (turns * CONVERSATIONS)
