"""The door out of Lua: each call of an effect gets a place in the journal, and a way back in."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from worker.core.data import Json
from worker.core.function import Function
from worker.core.run import Scope
from worker.core.telemetry import logs
from worker.lua.program import Begun, Program
from worker.lua.state import Meter

Effect: TypeAlias = Callable[["Call", dict[str, Json]], Awaitable[Json]]
"""Gets the call and its arguments by name. Raises `Failure` or `Misuse`, which Lua receives."""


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
    locks: tuple[str, ...] = ()
    """The names of the locks whose functions this call is inside."""
    pass_time: Callable[[Scope, float], Awaitable[None]] | None = None
    """Set in the body of a test, which cannot park: moves the clock until a wait is answered or over."""

    def at(self, scope: Scope) -> Self:
        """The same call at another place. It keeps its class, so a subclass's fields are handed down."""
        return replace(self, scope=scope)

    async def lua(self, function: Function, *arguments: Json) -> list[Json]:
        """Call a Lua function, whose effects become the children 1, 2, … of this scope. Raises `LuaError`."""
        host = _Host(self)
        values = await self.program.call(function, arguments, host, self.meter)
        self.scope.coroutine_returned(host.effects)
        return values

    async def wait(self, place: Scope, seconds: float) -> Json:
        """As `place.wait`, for a wait that was opened with these seconds."""
        if self.pass_time:
            await self.pass_time(place, seconds)
        return await place.wait()

    async def go_on(self, begun: Begun) -> list[Json]:
        """The rest of such a call, after `Program.begin`."""
        return await self.program.go_on(begun, _Host(self), self.meter)


class _Host:
    """Numbers the effects of one Lua coroutine."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.effects = 0

    @property
    def seed(self) -> str:
        return self._call.scope.key

    @property
    def now(self) -> float:
        return self._call.scope.now

    def print(self, text: str) -> None:
        self._call.print(text)

    async def perform(self, name: str, arguments: dict[str, Json]) -> Json:
        self.effects += 1
        call = self._call
        return await call.effects[name](call.at(call.scope.effect(self.effects, name)), arguments)
