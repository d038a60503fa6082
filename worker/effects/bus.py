"""The effects of the `bus` module. Emit, sleep and parallel are here, and the others in files beside it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse
from worker.core.event import SCRIPT
from worker.core.function import Function
from worker.core.run import Action
from worker.effects import locks, polling, schedules, signals
from worker.effects.bus_arguments import event_in, refuse_loop, seconds_in
from worker.effects.call import Call, Effect
from worker.effects.feature import Feature
from worker.effects.summaries import WITHOUT_RESULT, Summary
from worker.lua.program import Program

MAX_BRANCHES = 256


class BusFeature(Feature):
    lua_module = Path(__file__).with_suffix(".lua")
    redis_actions = tuple(
        Path(__file__).with_name(f"{name}.redis.lua") for name in ("locks", "schedules", "signals")
    )
    summaries: ClassVar[Mapping[str, Summary]] = {"bus.schedules": replace(WITHOUT_RESULT, only_reads=True)}

    def effects(self, program: Program) -> Mapping[str, Effect]:
        return {
            "bus.emit": self._emit,
            "bus.lock": partial(locks.lock, self.bus),
            "bus.parallel": _parallel,
            "bus.poll": polling.poll,
            "bus.schedule": partial(schedules.schedule, self.bus),
            "bus.schedules": partial(schedules.listing, self.bus),
            "bus.signal": partial(signals.signal, self.bus),
            "bus.sleep": _sleep,
            "bus.unschedule": partial(schedules.unschedule, self.bus),
            "bus.wait": signals.wait,
        }

    async def _emit(self, call: Call, arguments: dict[str, Json]) -> Json:
        timing = {name: seconds_in(arguments, name) for name in ("delay", "debounce", "max_wait")}
        event = event_in(arguments, call, self.bus.now(), timing["delay"] or 0)
        try:
            offer = self.bus.offer(event, f"id:{event.id}" if arguments.get("id") else None)
        except (ValueError, TypeError) as error:
            raise Misuse(f"bus.emit: {error}") from None
        refuse_loop(event)
        offer |= {name: seconds for name, seconds in timing.items() if seconds}
        if timing["debounce"]:
            offer["debounce_key"] = f"{event.type} {event.thread or ''}"
        if call.scope.event.type == SCRIPT:  # its own queue ends with it, and its events are for the bot
            offer["queue"] = self.bus.home
        return await call.scope.commit(Action("bus.emit", offer), [event.type, event.thread])


async def _sleep(call: Call, arguments: dict[str, Json]) -> Json:
    await call.scope.expect("bus.sleep", None, seconds_in(arguments, "seconds") or 0)
    return await call.scope.wait()


async def _parallel(call: Call, arguments: dict[str, Json]) -> Json:
    functions = arguments["branches"] or []
    if len(functions) > MAX_BRANCHES:
        raise Misuse(f"bus.parallel: {len(functions)} functions; the limit is {MAX_BRANCHES}")
    timeout = seconds_in(arguments, "timeout")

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
