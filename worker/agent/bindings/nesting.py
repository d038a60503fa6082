"""Where an effect stands in relation to the agent: inside a tool, inside a hook, or outside both."""

from dataclasses import dataclass, replace

from worker.agent.turn.request import MAX_DEPTH, Lineage
from worker.agent.turn.turn import Turn
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.effects.call import Call


@dataclass(frozen=True, slots=True)
class Within:
    turn: Turn | None = None
    tool: str | None = None
    """The tool of `turn` that is running."""
    in_hook: bool = False
    depth: int = 0
    """How many hooks, filters and agent scripts are running, one inside the other."""

    @staticmethod
    def of(call: Call) -> "Within":
        found = call.inherited.get("agent")
        return found if isinstance(found, Within) else Within()

    def deeper(self) -> "Within":
        return replace(self, depth=self.depth + 1)

    def applied(self, call: Call) -> Call:
        return replace(call, inherited={**call.inherited, "agent": self})


def lineage_of(call: Call, approvals_to: Json) -> Lineage:
    """For a turn that starts here. Inside a tool, approvals go to the same people as its agent's."""
    within, scope = Within.of(call), call.scope
    if within.turn:
        lineage = within.turn.heir
    else:
        lineage = Lineage(scope.key.partition("/")[0], scope.key, approvals_to or scope.event.as_table())
    if lineage.depth + within.depth > MAX_DEPTH:
        raise Failure(f"agents may be nested only {MAX_DEPTH} deep", "limit")
    return lineage


def plain(value: Json, returned_by: str) -> Json:
    """What a Lua function returned, if it can be journalled."""
    try:
        return data.loads(data.dumps(value))
    except (TypeError, ValueError):
        raise Failure(f"{returned_by} must return plain data, without functions") from None
