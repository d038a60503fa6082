"""`bus.lock`. Its function's values and errors stay in Lua, so every replay calls the function again."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from worker.bus.client import Bus
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Fatal, LuaError, Misuse
from worker.core.function import Function
from worker.core.run import Action, Scope
from worker.effects.bus_arguments import MAX_WAIT_SECONDS, name_in, timeout_in
from worker.effects.call import Call


async def lock(bus: Bus, call: Call, arguments: dict[str, Json]) -> None:
    name, seconds = name_in(arguments, "name"), timeout_in(arguments)
    if name in call.locks:
        raise Misuse(f'this run already holds the lock "{name}", and would wait for itself')
    claim = _Claim(bus, replace(call, locks=(*call.locks, name)), name)
    if not await claim.take(seconds, arguments.get("on_wait")):
        await claim.leave()
        raise Failure(f'the lock "{name}" was not free within {seconds:g} s', "timeout")
    await claim.run(arguments["fn"])


async def line_of(bus: Bus, run: str) -> tuple[str | None, int]:
    """Of the lock that a run waits for: the run that holds it, and how many wait."""
    holdings: Any = await bus.redis.hvals(f"{bus.queue}holdings:{run}")
    for holding in map(data.loads, holdings):
        line = bus.key(holding["line"])
        first: Any = await bus.redis.zrange(line, 0, 0)
        if holding.get("is_lock") and first and first[0] != holding["wait"]:
            return first[0].partition("/")[0], await bus.redis.zcard(line) - 1
    return None, 0


@dataclass(slots=True)
class _Claim:
    """One call of `bus.lock`, in one attempt."""

    bus: Bus
    call: Call
    name: str
    is_certain: bool = False
    """Whether this attempt has seen that Redis counts it as the holder."""

    async def take(self, seconds: float, on_wait: Function | None) -> bool:
        scope = self.call.scope
        await scope.if_abandoned(self._action("lock.leave"))
        turn = scope.child("turn")
        is_replay = turn.is_recorded
        if not await self._line_up(turn, seconds) and on_wait and seconds:
            try:
                await self.call.at(scope.child("on_wait")).lua(on_wait)
            except LuaError:
                await scope.apply(self._action("lock.leave"))  # no entry: once mended, it goes on to the lock
                raise
        granted = bool(await self.call.wait(turn, seconds))
        self.is_certain = granted and not is_replay
        return granted

    async def run(self, function: Function) -> None:
        inside = self.call.scope.child("fn")
        inside.require(self._hold)
        try:
            await self.call.at(inside).lua(function)
        except LuaError:  # it broke a limit, which the `pcall` around it cannot catch
            await self.leave()
            raise
        await self.leave()

    async def leave(self) -> None:
        scope, leave = self.call.scope, self._action("lock.leave")
        if scope.child("leave").is_recorded and scope.child("again1").child("join").is_recorded:
            await scope.apply(leave)  # the entry is from before the lock was taken again
        await scope.child("leave").commit(leave, self.name)

    async def _hold(self) -> None:
        """A dead letter's journal still says that the lock was granted, though it has been freed since."""
        if self.is_certain:
            return
        # Chosen before any await, so that all branches of the function share one turn.
        turns = (self.call.scope.child(f"again{number}") for number in count(1))
        turn = next(each for each in turns if not each.is_recorded)
        if not await self.bus.act(self._action("lock.is_held")):
            # The function is half done, so the caller cannot get a timeout, which says that it never began.
            await self._line_up(turn, MAX_WAIT_SECONDS)
            if not await turn.wait():
                raise Fatal(f'the run could not get the lock "{self.name}" back within a year')
        self.is_certain = True

    async def _line_up(self, turn: Scope, seconds: float) -> bool:
        """Whether the lock was free."""
        join = self._action("lock.join", name=self.name, wait=turn.key)
        await turn.expect("bus.lock", self.name, seconds)
        if turn.child("join").is_recorded and not turn.is_recorded:
            await turn.apply(join)  # a dead letter has lost its place in the line
        return bool(await turn.child("join").commit(join, self.name))

    def _action(self, action: str, **arguments: Json) -> Action:
        return Action(action, {"effect": self.call.scope.key, **arguments})
