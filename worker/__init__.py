"""moonbus: an event-bus worker for chat-ops bots.

What is here is the API for tools written in Python. It imports nothing heavy: every command passes by.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar, Unpack, overload

if TYPE_CHECKING:
    from worker.core.event import Event

__version__ = "0.3.0"
__all__ = ["ToolCall", "ToolOptions", "tool"]

_F = TypeVar("_F", bound=Callable[..., Any])


class ToolCall(NamedTuple):
    """What a parameter of this type receives. The model does not see that parameter."""

    event: "Event"
    idempotency_key: str
    """The same whenever this very call is repeated."""

    @property
    def user(self) -> str | None:
        """On whose behalf the call is made, if anybody's."""
        return self.event.fields.get("user") or None

    @property
    def channel(self) -> str | None:
        return self.event.fields.get("channel") or None


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    parameters: dict[str, dict[str, Any]]
    required: list[str]
    approval: bool | dict[str, Any]
    read_only: bool
    idempotent: bool
    timeout: float


@overload
def tool(function: _F, /) -> _F: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[_F], _F]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Mark a typed function, sync or async, as a tool. It stays an ordinary function.

    @worker.tool(read_only=True)
    def open_incidents(service: str, limit: int = 10) -> list[str]:
        '''The titles of a service's open incidents.'''
    """

    def mark(marked: Any) -> Any:
        marked.moonbus_tool = options
        return marked

    if isinstance(function, str):
        raise TypeError(f'give the name as an option: @worker.tool(name="{function}")')
    return mark if function is None else mark(function)
