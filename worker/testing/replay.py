"""The replay check: each run goes again in a fresh Lua state, as it would on a worker that takes it over."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from structlog.contextvars import bound_contextvars

from worker.bus.journal.branches import rewound
from worker.core.data import Json
from worker.core.errors import Fatal, LuaError, Parked
from worker.core.run import Scope
from worker.effects.call import Call, Effect
from worker.runtime.handlers import Handler, Handlers
from worker.testing.stubs import Stubs

Route = dict[str, str]
"""The names of a run's effects, by their place in the journal."""

_ADVICE = "A variable outside the handler must not decide which effects run; keep it in the store"


class Replayer:
    def __init__(self, load: Callable[[Mapping[str, str]], Handlers], stubs: Stubs) -> None:
        """`load` gets the files of a release."""
        self._load = load
        self._files: Mapping[str, str] = {}
        self._stubs = stubs
        self._parked: set[str] = set()

    def watch(self, handlers: Handlers) -> Handlers:
        """Make `handlers` use the stubs, and check each of their runs."""
        self._files = handlers.release.files
        for name, handler in handlers.by_name.items():
            check = self._stubbed if handler.is_builtin else self._twice
            handlers.by_name[name] = replace(handler, run=partial(check, handler), function=None)
        return handlers

    async def _stubbed(self, handler: Handler, call: Call) -> bool | None:
        return await handler.run(replace(call, effects=self._stubs.around(call.effects)))

    async def _twice(self, handler: Handler, call: Call) -> bool | None:
        path: Route = {}
        try:
            stop = await self._traced(handler, call, path.__setitem__)
        except Parked:
            if call.scope.key not in self._parked:  # a run that polls is checked again at its end
                self._parked.add(call.scope.key)
                await self._replay(handler.name, call.scope, path, ended=False)
            raise
        if stop is None:
            return None  # only the event decided that, and a fresh state is most of what a test costs
        if bool(await self._replay(handler.name, call.scope, path, ended=True)) != bool(stop):
            raise _another_path(handler.name, "only one of the two returned bus.STOP")
        return stop

    async def _replay(self, name: str, scope: Scope, path: Route, *, ended: bool) -> bool | None:
        left = dict(path)

        def follow(key: str, effect: str) -> None:
            expected = left.pop(key, None)
            if expected is None and not ended:
                raise Parked  # its wait has been answered meanwhile
            if expected != effect:
                raise Fatal(f"it called {effect} where the run had {expected or 'no further effect'}")

        with rewound(), bound_contextvars(replay=True):
            fresh = self._load(self._files)
            try:
                stop = await self._traced(fresh.by_name[name], fresh.call(scope), follow)
            except Parked:
                return None
            except (Fatal, LuaError) as error:
                raise _another_path(name, str(error).partition(". The handler was changed")[0]) from None
        # Effects further down may be those of a finished tool, which no replay runs again.
        for key, effect in left.items():
            if key.removeprefix(scope.key).isdecimal():
                raise _another_path(name, f"it ended where the run had called {effect}")
        return stop

    async def _traced(self, handler: Handler, call: Call, note: Callable[[str, str], None]) -> bool | None:
        async def perform(name: str, effect: Effect, call: Call, arguments: dict[str, Json]) -> Json:
            note(call.scope.key.removesuffix(f":{name}"), name)
            return await effect(call, arguments)

        effects: Mapping[str, Effect] = self._stubs.around(call.effects)
        traced = {name: partial(perform, name, effect) for name, effect in effects.items()}
        return await handler.run(replace(call, effects=traced))


def _another_path(handler: str, difference: str) -> Fatal:
    return Fatal(f"the replay of {handler} in a fresh state took another path: {difference}. {_ADVICE}")
