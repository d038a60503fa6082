"""What the Python side of a Lua module is made of."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.event import Event
from worker.core.run import Scope
from worker.core.telemetry import logs
from worker.lua.program import Begun, Function, Meter, Program

Effect: TypeAlias = Callable[["Call", dict[str, Json]], Awaitable[Json]]
"""Gets the call and its arguments by name. Raises `Failure` or `Misuse`, which Lua receives."""

Builtin: TypeAlias = Callable[["Call"], Awaitable[bool | None]]
"""A handler written in Python. It runs like any other, with a journal, before those in Lua.

It returns True to keep the event from them.
"""


class Module:
    """Lives as long as the process and owns its connections. Overrides what it needs."""

    def __init__(self, settings: Settings, bus: Bus) -> None:
        self.settings = settings
        self.bus = bus

    def effects(self, program: Program) -> Mapping[str, Effect]:
        """This module's effects by full name, such as `store.get`, for one set of handler files.

        Called on each load and reload. Raises `SetupError` if the files or the config are wrong. Runs
        that began on an older program keep its effects, so what depends on it belongs in them.
        """
        return {}

    def builtins(self) -> Mapping[str, Builtin]:
        """Handlers of our own, by exact event type. Types that start with `moonbus.` never reach Lua."""
        return {}

    def prepares(self, event_type: str) -> bool:
        """Whether `prepare` has anything to add to such an event."""
        return False

    async def prepare(self, scope: Scope, event: Event) -> Event:
        """Complete an event when its turn has come, if a Lua handler wants it. Must use the journal."""
        return event

    async def start(self) -> None:
        """Called once, before the first event. Must not wait for a server that may be down."""

    async def close(self) -> None:
        """Called once, after the last run."""


@dataclass(frozen=True, slots=True)
class Call:
    """One effect in progress: its place in the journal, and the way back into Lua."""

    scope: Scope
    program: Program
    effects: Mapping[str, Effect]
    meter: Meter
    """Counts the Lua time and memory of the whole run."""
    print: Callable[[str], None] = logs.show
    repeatable: bool = False
    """Set inside a tool that is read-only or idempotent: its HTTP calls may be repeated after a crash."""
    inherited: Mapping[str, object] = field(default_factory=dict)
    """What an effect hands down to the effects of Lua functions that it calls, by module name."""

    def at(self, scope: Scope) -> "Call":
        return replace(self, scope=scope)

    async def lua(self, function: Function, *arguments: Json) -> list[Json]:
        """Call a Lua function, whose effects become the children 1, 2, … of this scope. Raises `LuaError`."""
        return await self.program.call(function, arguments, _Host(self), self.meter)

    async def go_on(self, begun: Begun) -> list[Json]:
        """The rest of such a call, after `Program.begin`."""
        return await self.program.go_on(begun, _Host(self), self.meter)


class _Host:
    """Numbers the effects of one Lua coroutine."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._count = 0

    @property
    def seed(self) -> str:
        return self._call.scope.key

    @property
    def now(self) -> float:
        return self._call.scope.now

    def print(self, text: str) -> None:
        self._call.print(text)

    async def perform(self, name: str, arguments: dict[str, Json]) -> Json:
        self._count += 1
        call = self._call
        return await call.effects[name](call.at(call.scope.effect(self._count, name)), arguments)
