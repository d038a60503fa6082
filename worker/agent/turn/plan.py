"""A turn's model, prompts and tools, as settled from its profile, history, thread and hooks."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from worker.agent.files.intake import Intake
from worker.agent.history.conversation import Conversation
from worker.agent.models.step import Endpoint, Message
from worker.agent.turn.request import Lineage, TurnRequest
from worker.core.data import Json
from worker.core.run import Scope
from worker.core.tool import Tool, ToolSpec


@dataclass(frozen=True, slots=True)
class TurnTool(ToolSpec):
    """A tool that may start agents, and so is told the plan of the turn that calls it."""

    run: Callable[["Plan", dict[str, Json], Scope], Awaitable[Json]]
    server: str


AnyTool: TypeAlias = Tool | TurnTool


@dataclass(frozen=True, slots=True)
class Plan:
    request: TurnRequest
    session: str
    conversation: Conversation
    endpoint: Endpoint
    system: str
    tools: dict[str, AnyTool]
    messages: list[Message]
    """The messages that the turn starts with. The last is the prompt."""
    seen: dict[str, str]
    """The ts of the latest Slack message that the prompt includes, by the name of its thread."""
    intake: Intake
    steers: bool = False

    @property
    def heir(self) -> Lineage:
        """The lineage of an agent that one of this turn's tools starts."""
        own = self.request.lineage
        guarded = [name for name, tool in self.tools.items() if tool.approval is not None]
        return replace(own, depth=own.depth + 1, tools=[*self.tools], guarded=guarded, child_id=None)
