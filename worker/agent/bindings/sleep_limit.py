"""Counts `bus.sleep` against a time limit, which by itself measures only work, and so misses a park."""

from dataclasses import dataclass, replace
from functools import partial

from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse
from worker.core.function import Function
from worker.effects.call import Call, Effect


async def call_with_sleep_limit(
    seconds: float, call: Call, function: Function, *arguments: Json
) -> list[Json]:
    """As `call.lua`, but a sleep that would end after the limit is a `Failure` with the code `timeout`."""
    limit = _SleepLimit(seconds)
    sleep: Effect = partial(limit.sleep, call.effects["bus.sleep"])
    try:
        return await replace(call, effects={**call.effects, "bus.sleep": sleep}).lua(function, *arguments)
    except LuaError:
        if limit.slept > seconds:
            raise Failure(f"timed out after {seconds:g} s", "timeout") from None
        raise


@dataclass(slots=True)
class _SleepLimit:
    seconds: float
    slept: float = 0

    async def sleep(self, unlimited: Effect, call: Call, arguments: dict[str, Json]) -> Json:
        self.slept += arguments["seconds"]
        if self.slept > self.seconds:
            raise Misuse(f"bus.sleep: this would pass the time limit of {self.seconds:g} s")
        return await unlimited(call, arguments)
