"""What one turn is asked to do, whether by a handler, a subagent's owner or a parent agent."""

from dataclasses import dataclass, field

from worker.agent.config.profiles import Profile
from worker.agent.history.conversation import KEPT_SECONDS
from worker.agent.models.step import Endpoint, Message
from worker.agent.turn.gate import Gate
from worker.agent.turn.options import AskOptions
from worker.core.data import Json
from worker.core.run import Scope

MAX_DEPTH = 3
"""How deep children, subagents and asks inside tools may nest below the agent that a handler asked."""


@dataclass(frozen=True, slots=True)
class Lineage:
    """What a turn inherits from the agents above it. It is plain data, since a child gets it over the bus."""

    run: str
    """The run whose budget pays."""
    family: str
    """The turn at the top, whose descendants are counted together."""
    approvals_to: Json
    depth: int = 0
    tools: list[str] | None = None
    """The only tools that it may use, or None for no such limit."""
    guarded: list[str] = field(default_factory=list)
    """The tools that need approval, whatever its own profile says."""
    child_id: str | None = None


@dataclass(frozen=True, slots=True)
class TurnRequest:
    conversation: str | None
    """None keeps no history."""
    prompt: str
    options: AskOptions
    profile_name: str
    profile: Profile
    endpoint: Endpoint
    lineage: Lineage
    agent_name: str
    """The name by which hooks know this agent."""
    gate: Gate
    seeds: list[Message] = field(default_factory=list)
    """A scripted agent's messages, which go before the prompt."""
    kept_seconds: int = KEPT_SECONDS

    @property
    def steers(self) -> bool:
        """A turn inside another's tool leaves the asker's messages to the outer one."""
        return self.options.steer and self.lineage.depth == 0

    def session(self, scope: Scope) -> str:
        """The id under which hooks, tools and child agents know the turn at `scope`."""
        return self.conversation or f"turn:{scope.key}"
