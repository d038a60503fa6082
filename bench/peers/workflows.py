"""What the durable engines' programs share.

`python -m bench.peers.NAME REDIS_URL SERVER` prints JSON: the runs a second, and the seconds of each wake.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable

from redis.asyncio import Redis

RUNS, AT_ONCE = 1500, 50
WAKES, WARM_UP_WAKES, PAUSE = 200, 10, 0.02
WOKEN = "woken"

Numbered = Callable[[int], Awaitable[object]]


async def time_wakes(redis: Redis, key: str, signal: Numbered) -> list[float]:
    """Signals the waiting runs one at a time. Each one's next step pushes to the list `key`."""
    waits = []
    for number in range(WARM_UP_WAKES + WAKES):
        began = time.perf_counter()
        _, pushed = await asyncio.gather(signal(number), _arrival(redis, key))
        waits.append(pushed - began)
        await asyncio.sleep(PAUSE)
    return waits[WARM_UP_WAKES:]


async def _arrival(redis: Redis, key: str) -> float:
    assert await redis.blpop([key], 4), "a run did not wake"
    return time.perf_counter()


async def report(redis: Redis, run: Numbered, park: Numbered, signal: Numbered) -> None:
    async def run_all(numbers: range) -> None:
        async def in_turn(own: range) -> None:
            for number in own:
                await run(number)

        await asyncio.gather(*(in_turn(numbers[first::AT_ONCE]) for first in range(AT_ONCE)))

    await run_all(range(RUNS, RUNS + 2 * AT_ONCE))  # to warm up
    await redis.delete("steps")
    began = time.perf_counter()
    await run_all(range(RUNS))
    rate = RUNS / (time.perf_counter() - began)
    assert int(await redis.get("steps")) == 3 * RUNS
    for number in range(WARM_UP_WAKES + WAKES):
        await park(number)
    await asyncio.sleep(3)  # an engine does not tell when a run has reached its wait
    print(json.dumps({"rate": rate, "wakes": await time_wakes(redis, WOKEN, signal)}), flush=True)
