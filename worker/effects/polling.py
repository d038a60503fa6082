"""`bus.poll`. Each round ends in a checkpoint, so the journal holds no round but the one under way."""

from functools import partial

from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.function import Function
from worker.effects.bus_arguments import seconds_in, timeout_in
from worker.effects.call import Call

DEFAULT_EVERY_SECONDS = 10
SHORTEST_PAUSE_SECONDS = 0.01


async def poll(call: Call, arguments: dict[str, Json]) -> Json:
    scope, timeout, every = call.scope, timeout_in(arguments), seconds_in(arguments, "every")
    every = DEFAULT_EVERY_SECONDS if every is None else max(every, SHORTEST_PAUSE_SECONDS)
    last = scope.last_checkpoint() or await scope.checkpoint("bus.poll", {"rounds": 0})
    began = last.state.get("began", last.time)
    deadline = began + timeout
    while "values" not in last.state:
        if rounds := last.state["rounds"]:
            if last.time >= deadline:
                raise Failure(f"there was no result within {timeout:g} s", "timeout")
            pause, seconds = scope.child(f"pause{rounds}"), min(every, deadline - last.time)
            await pause.expect("bus.poll", f"round {rounds + 1}", seconds)
            await call.wait(pause, seconds)
        result = await _round(call, arguments["fn"], rounds + 1, deadline)
        last = await scope.checkpoint("bus.poll", {"rounds": rounds + 1, "began": began, **result})
    return last.state["values"]


async def _round(call: Call, function: Function, number: int, deadline: float) -> dict[str, Json]:
    """Has the function's `values` if they end the poll."""
    place = call.scope.child(f"round{number}")
    try:
        values = await place.limit_waits(deadline, partial(call.at(place).lua, function, number))
    except TimeoutError:
        return {}
    if not values or values[0] is None or values[0] is False:
        return {}
    try:
        data.dumps(values)
    except TypeError:
        raise Misuse("the function must return plain data, without functions") from None
    return {"values": values}
