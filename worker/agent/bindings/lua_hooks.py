"""Finds the hooks and filters in the handler files, and calls them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from worker.agent.bindings.nesting import NestedCall, plain
from worker.agent.bindings.sleep_limit import call_with_sleep_limit
from worker.agent.turn.hooks import TYPES, Hooks, HookSettings, Listener, filter_name
from worker.core import data
from worker.core.config.file import Config
from worker.core.data import Json
from worker.core.errors import Failure, LuaError, did_you_mean
from worker.core.function import Function
from worker.core.run import Scope
from worker.effects.call import Call
from worker.lua.program import Program
from worker.lua.state import STRETCH_SECONDS

_HOOKS = [f"hook_{name}" for name in (*TYPES, "global")]
_FILTERS = ("-input", "-output")
_LARGEST_TABLE = 32_000
"""In characters of JSON. A turn may call hooks and filters a hundred times, and each gets its own copy."""


class LuaHooks:
    def __init__(self, program: Program, config: Config) -> None:
        self._settings = config.section("hooks", HookSettings)
        self._files = [found for file in program.globals() if (found := _listeners(file.name, file.globals))]
        self._filters = [
            {name: each for name, each in file.items() if name not in _HOOKS} for file in self._files
        ]

    def for_session(self, call: Call, session: str) -> Hooks:
        """A turn that a hook itself starts fires no hooks, or it would start another. Its filters stay."""
        files = self._filters if NestedCall.of(call).in_hook else self._files
        return Hooks(files, self._settings, partial(self._call, call), session)

    async def _call(self, call: Call, listener: Listener, scope: Scope, context: Json) -> Json:
        inside, seconds = replace(NestedCall.of(call).deeper(), in_hook=True), self._settings.timeout
        context = context | {"event": _without_bulk(scope.event.origin)}
        work = partial(
            call_with_sleep_limit, seconds, inside.at(scope.child("lua")), listener.function, context
        )
        began = call.meter.seconds
        try:
            # Only work is timed: a limit that ran through a crash would fail a filter that did no wrong.
            values = await scope.limit_time(seconds, work, parked=False)
        except LuaError as error:
            spun = call.meter.seconds - began > STRETCH_SECONDS / 2
            raise Failure(error.message, "timeout" if spun else "failed") from None
        return plain(values[0] if values else None, listener.place)


def _without_bulk(event: dict[str, Json]) -> dict[str, Json]:
    return {
        name: value
        for name, value in event.items()
        if not isinstance(value, dict | list) or len(data.dumps(value)) <= _LARGEST_TABLE
    }


def misnamed_hooks(names: Iterable[str], servers: Iterable[str]) -> dict[str, str]:
    """What to say about each of a file's global functions that only looks like a hook or a filter."""
    sources = ("global", "lua", "python", "builtin", *servers)
    filters = [filter_name(source + side) for source in sources for side in _FILTERS]
    problems = {}
    for name in names:
        if name.startswith("hook_") and name not in _HOOKS:
            problems[name] = f'"{name}" is not a hook and will never fire{did_you_mean(name, _HOOKS)}'
        elif "-" in name and filter_name(name) not in filters:
            problems[name] = f'"{name}" is a filter of no tools{did_you_mean(name, filters)}'
    return problems


def _listeners(file: str, names: Mapping[str, Function]) -> dict[str, Listener]:
    return {
        name if name in _HOOKS else filter_name(name): Listener(f"{file}: {name}", function)
        for name, function in names.items()
        if name in _HOOKS or name.endswith(_FILTERS)
    }
