"""A tool as the agent sees it, whether it is written in Lua or Python, built in, or served over MCP."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field

from worker.core.data import Json
from worker.core.run import Scope

NAME_PATTERN = "[a-zA-Z0-9_-]{1,64}"
"""What providers take as the name of a tool."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """What is known of a tool without running it."""

    name: str
    description: str
    schema: dict[str, Json]
    """The JSON Schema of the arguments object."""
    _: KW_ONLY
    approval: dict[str, Json] | None = None
    """The options of `slack.confirm`, if a person must approve each call."""
    read_only: bool = False
    idempotent: bool = False
    timeout: float = 60
    resumable: bool = False
    """`run` does everything through its scope, so after a crash it resumes instead of repeating."""
    other_names: tuple[str, ...] = ()
    """What it would be called if other MCP servers were up or down. The rules for these apply too."""


@dataclass(frozen=True, slots=True)
class WithImages:
    """A tool's result that has images. The turn checks them, scales them down and shows them to the model."""

    text: str
    images: Sequence[bytes] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Tool(ToolSpec):
    run: Callable[[dict[str, Json], Scope], Awaitable[Json]]
    """Gets checked arguments, and returns plain data or `WithImages`. A `Failure` is told to the model."""
    server: str
    """`lua`, `python`, `builtin`, or the name of an MCP server."""
