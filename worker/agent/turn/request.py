"""What one turn is asked to do, and what it was settled to start from."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypedDict

from worker.agent.config.profiles import Profile
from worker.agent.history.conversation import KEPT_SECONDS
from worker.agent.models.step import Endpoint, Message
from worker.core.data import Json
from worker.core.run import Scope

DEFAULT_MAX_STEPS = 20
MAX_STEPS = 200
MAX_DEPTH = 3
"""Of agents below the one that a handler asked: children, subagents, and asks inside tools."""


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
    """The most that it may use."""
    guarded: list[str] = field(default_factory=list)
    """The tools that need approval, whatever its own profile says."""
    child_id: str | None = None


@dataclass(frozen=True, slots=True)
class Brief:
    conversation: str | None
    prompt: str
    profile: Profile
    profile_name: str
    agent_name: str
    endpoint: Endpoint
    lineage: Lineage
    system: str | None = None
    seeds: list[Message] = field(default_factory=list)
    """A scripted agent's messages, which go before the prompt."""
    tools: list[str] | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    schema: dict[str, Json] | None = None
    max_steps: int = DEFAULT_MAX_STEPS
    stop_when: Callable[[Scope, Json], Awaitable[bool]] | None = None
    timeout: float | None = None
    thread: Json = None
    reply_to: Json = None
    kept_seconds: int = KEPT_SECONDS


class Section(TypedDict):
    name: str
    content: str


class Plan(TypedDict):
    """Journalled, so that a resumed turn goes on as it began even if the files have changed since."""

    model: str
    sections: list[Section]
    """Of the system prompt."""
    tools: dict[str, list[str]]
    """Names, by group."""
    initial_prompt: str
    prompt: str
    hooked: bool
    """Whether hooks get to revise it."""
