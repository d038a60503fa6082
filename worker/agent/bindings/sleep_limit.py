"""Counts `bus.sleep` against a time limit. The journal's own limit leaves out the time spent parked."""

from dataclasses import replace

from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse
from worker.core.function import Function
from worker.effects.call import Call


async def call_with_sleep_limit(
    seconds: float, call: Call, function: Function, *arguments: Json
) -> list[Json]:
    """As `call.lua`, but a sleep that would end after the limit is a `Failure` with the code `timeout`."""
    slept = 0.0

    async def sleep(inner: Call, given: dict[str, Json]) -> Json:
        nonlocal slept
        slept += given["seconds"]
        if slept > seconds:
            raise Misuse(f"bus.sleep: this would pass the time limit of {seconds:g} s")
        return await call.effects["bus.sleep"](inner, given)

    try:
        return await replace(call, effects={**call.effects, "bus.sleep": sleep}).lua(function, *arguments)
    except LuaError:
        if slept > seconds:
            raise Failure(f"timed out after {seconds:g} s", "timeout") from None
        raise
