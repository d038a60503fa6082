"""What a turn does about tools that need somebody's login: wait for one, and take up the tools it brings."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

from worker.agent.turn.plan import AnyTool
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.run import Scope
from worker.core.tool import Tool

T = TypeVar("T")

LOGIN_NEEDED = "login_needed"
"""The code of a call that its server turned away. The message is the server's challenge, as JSON."""


class Login(Protocol):
    async def refresh(self, scope: Scope) -> None:
        """Renew the asker's token if it is about to expire. Raises `Failure` if they can have none."""

    async def obtain(self, scope: Scope, target: Json, challenge: str) -> None:
        """Have the asker log in. Parks the run meanwhile. Raises `Failure`."""


@dataclass(frozen=True, slots=True)
class LoginTool(Tool):
    login: Login


@dataclass(frozen=True, slots=True)
class ConnectTool(LoginTool):
    """Stands in for a server's tools, which cannot be listed before a first login."""

    is_needed: bool
    """If not, it is not offered. It still exists for a parked turn that has called it."""


async def with_login(
    scope: Scope, tool: AnyTool, target: Json, attempt: Callable[[Scope], Awaitable[T]]
) -> T:
    """Make a call. If its server asks for a login, get one and make the call again."""
    if not isinstance(tool, LoginTool):
        return await attempt(scope)
    refusal, challenge = scope.child("refusal"), ""
    if not refusal.is_recorded:  # or a turn that was stopped meanwhile would never come back to its wait
        # Before the call begins: a crash in mid-refresh, or a wait for one, leaves no doubt about the call.
        await scope.child("refresh").once("mcp.refresh", tool.server, partial(tool.login.refresh, scope))
        try:
            return await attempt(scope.child("first"))
        except Failure as failure:
            if failure.code != LOGIN_NEEDED:
                raise
            challenge = failure.message
    challenge = await refusal.once("mcp.challenge", tool.server, partial(_given, challenge))
    await tool.login.obtain(scope.child("login"), target, challenge)
    try:
        return await attempt(scope.child("second"))
    except Failure as failure:
        if failure.code != LOGIN_NEEDED:
            raise
        raise Failure(f"MCP server {tool.server} refuses this even after a new login", "denied") from None


def waits_for_login(scope: Scope) -> bool:
    """Whether the call at `scope` was turned away, and has not been made again."""
    return scope.child("refusal").is_recorded and not scope.child("second").has_begun


def with_connecting(wanted: Collection[str] | None, tools: Mapping[str, AnyTool]) -> Collection[str] | None:
    """Adds the connecting tools if a wanted tool may be behind one, and takes out the needless ones."""
    connecting = {name: tool.is_needed for name, tool in tools.items() if isinstance(tool, ConnectTool)}
    if not connecting:
        return wanted
    names = set(tools if wanted is None else wanted)
    if not names.issubset(tools):
        names.update(connecting)
    return {name for name in names if connecting.get(name, True)}


async def _given(text: str) -> str:
    return text
