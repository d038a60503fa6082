"""Counts sleeps and waits against a time limit. The journal's own limit leaves out the time spent parked."""

from dataclasses import replace
from functools import partial

from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse
from worker.core.function import Function
from worker.effects.bus_arguments import timeout_in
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

    async def wait(name: str, inner: Call, given: dict[str, Json]) -> Json:
        """Nobody knows how long it will take, so it gets the time that is left."""
        nonlocal slept
        wanted, left = timeout_in(given), max(seconds - slept, 0)
        if name == "bus.poll":  # its timeout ends the sleeps of its rounds, which a replay could not count
            inner = replace(inner, effects=call.effects)
        try:
            return await call.effects[name](inner, given | {"timeout": min(wanted, left)})
        except Failure:
            slept += wanted
            if wanted > left:
                raise Misuse(f"{name}: the time limit of {seconds:g} s is over") from None
            raise

    limited = {name: partial(wait, name) for name in ("bus.wait", "bus.lock", "bus.poll")}
    try:
        return await replace(call, effects={**call.effects, **limited, "bus.sleep": sleep}).lua(
            function, *arguments
        )
    except LuaError:
        if slept > seconds:
            raise Failure(f"timed out after {seconds:g} s", "timeout") from None
        raise
