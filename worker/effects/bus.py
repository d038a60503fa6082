"""The effects of the `bus` module: emit, sleep and parallel."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse
from worker.core.event import INTERNAL, SCRIPT, Event, new_id
from worker.core.function import Function
from worker.core.run import Action
from worker.effects.call import Call, Effect
from worker.effects.feature import Feature
from worker.lua.program import Program

MAX_HOPS = 100
MAX_BRANCHES = 256
MAX_WAIT_SECONDS = 366 * 86400
_NEW_CHAIN_SECONDS = 1
"""An event delayed this long starts a new count of hops: polling that way is no runaway loop."""


class BusFeature(Feature):
    lua_module = Path(__file__).with_suffix(".lua")

    def effects(self, program: Program) -> Mapping[str, Effect]:
        return {"bus.emit": self._emit, "bus.sleep": _sleep, "bus.parallel": _parallel}

    async def _emit(self, call: Call, arguments: dict[str, Json]) -> Json:
        timing = {name: _seconds("bus.emit", name, arguments) for name in ("delay", "debounce", "max_wait")}
        event = _event_to_emit(call, arguments, self.bus.now(), timing["delay"] or 0)
        try:
            offer = self.bus.offer(event, f"id:{event.id}" if arguments.get("id") else None)
        except (ValueError, TypeError) as error:
            raise Misuse(f"bus.emit: {error}") from None
        if event.hops > MAX_HOPS:
            raise Failure(
                f"{event.type} is the end of a chain of {MAX_HOPS} emits, which looks like a loop", "hops"
            )
        offer |= {name: seconds for name, seconds in timing.items() if seconds}
        if timing["debounce"]:
            offer["debounce_key"] = f"{event.type} {event.thread or ''}"
        if call.scope.event.type == SCRIPT:  # its own queue ends with it, and its events are for the bot
            offer["queue"] = self.bus.home
        return await call.scope.commit(Action("bus.emit", offer), [event.type, event.thread])


def _event_to_emit(call: Call, arguments: dict[str, Json], now: float, delay: float) -> Event:
    if arguments["type"].startswith(INTERNAL):
        raise Misuse(f'bus.emit: types that start with "{INTERNAL}" are reserved')
    return Event(
        arguments["type"],
        arguments.get("thread") or None,
        arguments.get("data", {}),
        id=str(arguments.get("id") or new_id()),
        time=now + delay,
        hops=0 if delay >= _NEW_CHAIN_SECONDS else call.scope.event.hops + 1,
    )


async def _sleep(call: Call, arguments: dict[str, Json]) -> Json:
    await call.scope.expect("bus.sleep", None, _seconds("bus.sleep", "seconds", arguments) or 0)
    return await call.scope.wait()


async def _parallel(call: Call, arguments: dict[str, Json]) -> Json:
    functions = arguments["branches"] or []
    if len(functions) > MAX_BRANCHES:
        raise Misuse(f"bus.parallel: {len(functions)} functions; the limit is {MAX_BRANCHES}")
    timeout = _seconds("bus.parallel", "timeout", arguments)

    async def branch(position: int, function: Function) -> dict[str, Json]:
        scope = call.scope.child(position)
        work = partial(call.at(scope).lua, function)
        try:
            return {"values": await (work() if timeout is None else scope.limit_time(timeout, work))}
        except Failure as failure:
            return {"error": failure.message, "code": failure.code}
        except LuaError as error:
            return {"error": error.message, "code": "error"}

    return await call.scope.gather([partial(branch, *each) for each in enumerate(functions, 1)])


def _seconds(effect: str, name: str, arguments: dict[str, Json]) -> float | None:
    seconds: float | None = arguments.get(name)
    if seconds and seconds > MAX_WAIT_SECONDS:
        raise Misuse(f"{effect}: {name} is {seconds:g}, more than a year; durations are in seconds")
    return seconds
