"""Finds the hooks and filters in the handler files, and calls them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from worker.agent.hooks import TYPES, Hooks, HookSettings, Listener, filter_name
from worker.core.config import Config
from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse, did_you_mean
from worker.core.run import Scope
from worker.effects.agent.within import Within, plain
from worker.effects.module import Call, Effect
from worker.lua.program import Function, Program

_HOOKS = [f"hook_{name}" for name in (*TYPES, "global")]
_FILTERS = ("-input", "-output")


class Listeners:
    def __init__(self, program: Program, config: Config) -> None:
        self._settings = config.section("hooks", HookSettings)
        self._files = [found for file in program.globals() if (found := _listeners(file.name, file.globals))]
        self._filters = [
            {name: each for name, each in file.items() if name not in _HOOKS} for file in self._files
        ]

    def hooks(self, call: Call) -> Hooks:
        """A turn that a hook itself starts fires no hooks, or it would start another. Its filters stay."""
        files = self._filters if Within.of(call).in_hook else self._files
        return Hooks(files, self._settings, partial(self._call, call))

    async def _call(self, call: Call, listener: Listener, scope: Scope, context: Json) -> Json:
        within, seconds = Within.of(call), self._settings.timeout
        inside = replace(within.deeper(), in_hook=True).applied(call)
        inside = replace(inside, scope=scope.child("lua"), effects=_sleep_limited(call.effects, seconds))
        try:
            # Only work is timed: a limit that ran through a crash would fail a filter that did no wrong.
            values = await scope.within(
                seconds, partial(inside.lua, listener.function, context), parked=False
            )
        except LuaError as error:
            raise Failure(error.message) from None
        return plain(values[0] if values else None, listener.place)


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


def _sleep_limited(effects: Mapping[str, Effect], limit: float) -> Mapping[str, Effect]:
    """Sleep is not work, so it is counted here."""
    slept = 0.0

    async def sleep(call: Call, arguments: dict[str, Json]) -> Json:
        nonlocal slept
        slept += arguments["seconds"]
        if slept > limit:
            raise Misuse(f"bus.sleep: this would pass the time limit of a hook or filter, {limit:g} s")
        return await effects["bus.sleep"](call, arguments)

    return {**effects, "bus.sleep": sleep}
