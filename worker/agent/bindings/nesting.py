"""Tells a turn that starts inside a tool, a hook or an agent script what it is nested in."""

from dataclasses import dataclass, fields, replace
from typing import Self

from worker.agent.turn.plan import Plan
from worker.agent.turn.request import MAX_DEPTH, Lineage
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.effects.call import Call

_OF_A_CALL = [field.name for field in fields(Call)]


@dataclass(frozen=True, slots=True)
class NestedCall(Call):
    parent: Plan | None = None
    """The plan of the turn whose tool is running, if one is."""
    tool: str | None = None
    in_hook: bool = False
    depth: int = 0
    """How many hooks, filters and agent scripts are running, one inside the other."""

    @classmethod
    def of(cls, call: Call) -> Self:
        """`call` as a `NestedCall`. One that a handler made directly gets the defaults."""
        return call if isinstance(call, cls) else cls(*(getattr(call, name) for name in _OF_A_CALL))

    def deeper(self) -> Self:
        return replace(self, depth=self.depth + 1)

    def lineage(self, approvals_to: Json) -> Lineage:
        """What a turn that starts here inherits. Inside a tool, that includes where approvals go."""
        scope = self.scope
        if self.parent:
            lineage = self.parent.heir
        else:
            lineage = Lineage(scope.key.partition("/")[0], scope.key, approvals_to or scope.event.as_table())
        if lineage.depth + self.depth > MAX_DEPTH:
            raise Failure(f"agents may be nested only {MAX_DEPTH} deep", "limit")
        return lineage


def plain(value: Json, returned_by: str) -> Json:
    """What a Lua function returned, if it can be journalled."""
    try:
        return data.loads(data.dumps(value))
    except (TypeError, ValueError):
        raise Failure(f"{returned_by} must return plain data, without functions") from None
