"""CPU per event, of the worker and Redis together, when one thing is ten times the size."""

from bench.mentions import ANSWER, QUESTION
from bench.rig import NO_EFFECTS, Rig, fresh, verdict
from tests.support.redis_server import RedisServer

EVENTS, THREADS = 50_000, 1000
SIZES = {"events": EVENTS, "threads": THREADS, "parked": 2000, "handlers": 100}
SLEEPER = 'bus.on("nap", function() bus.sleep(3600) end)'
OTHER = 'bus.on("other.{number}", function() log.info("never") end)'
TALKER = f'bus.on("ask", function(event) assert(agent.ask(event.thread, "{QUESTION}")) end)'
CONVERSATIONS, ROUNDS = 20, 5


async def measure(server: RedisServer) -> None:
    for what, size in SIZES.items():
        _report(what, size, *[await _per_event(server, **{what: each}) for each in (size, size * 10)])
    for turns, length, answer in ((10, 0.3, ANSWER), (100, 0.3, ANSWER), (100, 2, ANSWER * 10)):
        _report(f"turns of {length} KB", turns, *await _per_turn(server, turns, answer))


def _report(what: str, size: int, small: float, large: float) -> None:
    print(
        f"{size:6,} to {size * 10:7,} {what:15} {small * 1e6:5.0f} to {large * 1e6:5.0f} µs, "
        f"{large / small:.2f}× {verdict(large / small <= 1.5, 'within 1.5×')}"
    )


async def _per_event(
    server: RedisServer, events: int = EVENTS, threads: int = THREADS, parked: int = 0, handlers: int = 0
) -> float:
    async with fresh(server) as rig:
        others = [OTHER.format(number=number) for number in range(handlers)]
        rig.bot.write("handlers/tick.lua", "\n".join([NO_EFFECTS, SLEEPER, *others]))
        worker = await rig.bot.start("worker")
        if parked:
            await rig.stage(parked, parked, "nap")
            await rig.drain(worker.pid)
            assert await rig.bot.parked() == parked
        await rig.stage(events, threads)
        _, in_worker, in_redis = await rig.drain(worker.pid)
    return (in_worker + in_redis) / events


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
