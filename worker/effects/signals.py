"""`bus.signal` and `bus.wait`."""

from hashlib import blake2b

from worker.bus.client import Bus
from worker.bus.job import check_format
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.run import Action, Scope, WithAction
from worker.effects.bus_arguments import name_in, timeout_in
from worker.effects.call import Call

MAX_VALUE_BYTES = 256 * 1024
"""Every waiter's journal gets a copy."""


async def signal(bus: Bus, call: Call, arguments: dict[str, Json]) -> Json:
    key, value = name_in(arguments, "key"), arguments.get("value")
    text = data.dumps(True if value is None else value)  # from `bus.wait`, nil means a timeout
    if (size := len(text.encode())) > MAX_VALUE_BYTES:
        raise Misuse(f"the value has {size:,} bytes; the limit is {MAX_VALUE_BYTES:,}")
    return await call.scope.commit(Action("bus.signal", {"key": key, "value": text, "time": bus.now()}), key)


async def wait(call: Call, arguments: dict[str, Json]) -> Json:
    key, seconds = name_in(arguments, "key"), timeout_in(arguments)

    async def take_signal() -> WithAction:
        place = call.scope.child("signal")
        waiter: dict[str, Json] = {"key": key, "wait": place.key, "branch": _branch_of(place)}
        await place.expect("bus.wait", key, seconds)
        if not place.is_recorded:  # on every attempt, since a dead letter has lost its place in the line
            await place.apply(Action("signal.join", waiter | {"since": place.event.time}))
        if (taken := await call.wait(place, seconds)) is None:
            return WithAction(None, Action("signal.leave", waiter))
        check_format(taken, "a signal")
        return WithAction(taken["value"], Action("signal.leave", waiter | {"id": taken["id"]}))

    if (value := await call.scope.once("bus.wait", key, take_signal)) is None:
        raise Failure(f'no signal "{key}" came within {seconds:g} s', "timeout")
    return value


def _branch_of(scope: Scope) -> str:
    """As `signals.redis.lua` names it."""
    return "".join(
        f" {blake2b(fork.encode(), digest_size=6).hexdigest()}:{position}" for fork, position in scope.branch
    )
