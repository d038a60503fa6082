"""CPU per event, of the worker and Redis together, when one thing is ten times the size."""

from collections.abc import Awaitable, Callable

from bench.mentions import ANSWER, QUESTION
from bench.rig import NO_EFFECTS, fresh, verdict
from tests.support.redis_server import RedisServer

EVENTS, THREADS = 50_000, 1000
SLEEPER = 'bus.on("nap", function() bus.sleep(3600) end)'
OTHER = 'bus.on("other.{number}", function() log.info("never") end)'
TALKER = f'bus.on("ask", function(event) assert(agent.ask(event.thread, "{QUESTION}")) end)'
CONVERSATIONS = 5


async def measure(server: RedisServer) -> None:
    cases: list[tuple[str, int, Callable[[int], Awaitable[float]]]] = [
        ("events in the backlog", EVENTS, lambda size: _per_event(server, events=size)),
        ("threads", THREADS, lambda size: _per_event(server, threads=size)),
        ("parked runs", 2000, lambda size: _per_event(server, parked=size)),
        ("handlers", 100, lambda size: _per_event(server, handlers=size)),
        ("turns of 2 KB", 100, lambda size: _per_turn(server, size, ANSWER * 10)),
        ("turns of 0.3 KB", 100, lambda size: _per_turn(server, size, ANSWER)),
    ]
    for what, size, cost in cases:
        small, large = await cost(size), await cost(size * 10)
        print(
            f"{size:6,} to {size * 10:7,} {what:21} {small * 1e6:5.0f} to {large * 1e6:5.0f} µs, "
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


async def _per_turn(server: RedisServer, turn: int, answer: str) -> float:
    """The mean over the second half of the way to `turn`, since the cost falls at each compaction."""
    async with fresh(server) as rig:
        rig.model.default = lambda _: rig.model.requests.clear() or answer
        rig.bot.write("handlers/ask.lua", TALKER)
        worker = await rig.bot.start("worker")
        asks = CONVERSATIONS * turn // 2
        for _ in range(2):
            await rig.stage(asks, CONVERSATIONS, "ask")
            _, in_worker, in_redis = await rig.drain(worker.pid)
    return (in_worker + in_redis) / asks
