"""One MCP server as one login sees it.

Each call has a connection of its own. So none is ever shared by two people or kept for an idle one, and a
logout holds on every worker at once. The list of tools is kept in Redis, so a turn that calls none costs
the server nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING, TypeVar

from worker.agent.logins.authorization import Authorization, explained
from worker.agent.logins.outcomes import Outcome
from worker.agent.logins.vault import Vault
from worker.agent.tools.mcp_client import being_cancelled, first_of, is_lost_connection, over_http, reason_of
from worker.agent.tools.mcp_listing import Listed, Mender, list_tools
from worker.agent.tools.mcp_results import Result
from worker.agent.tools.mcp_table import McpTable
from worker.agent.turn.logins import LOGIN_NEEDED
from worker.core import data, fence, secrets
from worker.core.data import Json
from worker.core.errors import Failure, Interrupt

if TYPE_CHECKING:
    import httpx2
    import mcp

T = TypeVar("T")

MAX_CONNECTIONS = 64
"""To one server from one worker. Further calls wait, within their time limit."""
MAX_LISTING_BYTES = 2 * 1024 * 1024
_CLOSE_SECONDS = 2


@dataclass(slots=True)
class LoginServer:
    """What all logins to one server share in a process."""

    name: str
    table: McpTable
    mender: Mender
    connections: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_CONNECTIONS))
    was_listed: bool = False


class Account:
    def __init__(self, server: LoginServer, user: str | None, vault: Vault, public_url: str | None) -> None:
        self.server = server
        self.user = user
        """None if the login is shared."""
        self.vault = vault
        self.authorization = Authorization(server.table, vault, public_url)
        self._listing_id = sha256(self.authorization.url.encode()).hexdigest()[:16]

    async def known_tools(self) -> list[Listed] | None:
        """As last listed for this login, or None if they never were."""
        listing = await self.vault.read("tools", self._listing_id)
        if listing is None:
            return None
        return self.server.table.allowed([Listed(**each) for each in data.loads(listing)])

    async def connect(self) -> None:
        """Fetch the list of tools. Raises `Failure`, with the code `LOGIN_NEEDED` if that would help."""

        async def require_login(_: "mcp.Client") -> None:
            if not await self.authorization.is_granted():  # the server may list its tools to anybody
                raise Failure("{}", LOGIN_NEEDED)

        await self._connected(require_login)

    async def call(self, tool: Listed, arguments: dict[str, Json]) -> Result:
        """Raises `Failure`. With the code `LOGIN_NEEDED`, the server has turned the call away."""
        name, sent = self.server.name, False

        async def call(client: "mcp.Client") -> Result:
            nonlocal sent
            await fence.check()
            sent = True
            result = Result.of(await client.call_tool(tool.name, arguments))
            return result._replace(text=secrets.mask(result.text))  # a tool may well echo its request

        try:
            return await self._connected(call)
        except Failure as failure:
            if failure.code == "disconnected" and sent and not tool.repeatable:
                problem = "went away during the call, which may or may not have taken effect"
                raise Failure(f"MCP server {name} {problem}", "outcome_unknown") from None
            raise

    async def log_out(self) -> bool | None:
        """Whether the service has revoked the tokens too. None if there were none."""
        had_tokens = await self.authorization.has_tokens()
        revoked = had_tokens and await self.authorization.revoke()
        left = await self.vault.act(self.vault.action("remove", answer=Outcome("stopped").as_answer()))
        return revoked if had_tokens or left else None

    async def _connected(self, work: Callable[["mcp.Client"], Awaitable[T]]) -> T:
        server, results = self.server, []
        with ExitStack() as masked:

            async def mask_token(request: "httpx2.Request") -> None:
                token = request.headers.get("Authorization", "").removeprefix("Bearer ")
                masked.enter_context(secrets.while_in_use(token))

            try:
                async with (
                    server.connections,
                    asyncio.timeout(None) as closing,
                    over_http(server.table, server.mender, self.authorization.auth, mask_token) as client,
                ):
                    await self._list(client)
                    results.append(await work(client))
                    closing.reschedule(asyncio.get_running_loop().time() + _CLOSE_SECONDS)
            except (Exception, BaseExceptionGroup, asyncio.CancelledError) as error:
                if being_cancelled():
                    raise asyncio.CancelledError from None
                if not results:  # a goodbye that fails takes nothing from the result
                    raise self._as_ours(first_of(error)) from None
        return results[0]

    async def _list(self, client: "mcp.Client") -> None:
        server, tools = self.server, await list_tools(client)
        if not server.was_listed:
            server.was_listed = True
            server.table.report_unknown(server.name, tools)
        listing = secrets.mask(data.dumps([asdict(tool) for tool in tools]))
        if (size := len(listing.encode())) > MAX_LISTING_BYTES:
            problem = f"its list of tools has {size:,} bytes; the limit is {MAX_LISTING_BYTES:,}"
            raise Failure(f"MCP server {server.name}: {problem}", "too_large")
        if listing != await self.vault.read("tools", self._listing_id):
            await self.vault.keep_tools(self._listing_id, listing)

    def _as_ours(self, error: BaseException) -> BaseException:
        from mcp.client.oauth import AuthorizationRequiredError, OAuthError

        name = self.server.name
        if isinstance(error, Interrupt):
            return error
        if isinstance(error, Failure):
            return Failure(secrets.mask(error.message), error.code)
        if isinstance(error, AuthorizationRequiredError):
            told = error.challenge.params if error.challenge else {}
            kept = {key: told[key] for key in ("resource_metadata", "scope", "error") if key in told}
            return Failure(secrets.mask(data.dumps(kept)), LOGIN_NEEDED)
        if isinstance(error, OAuthError):
            return Failure(
                f"the login to MCP server {name} cannot be used: {explained(error)}", "unavailable"
            )
        if is_lost_connection(error):
            return Failure(f"MCP server {name} is down: {reason_of(error)}", "disconnected")
        return Failure(f"MCP server {name}: {reason_of(error)}")
