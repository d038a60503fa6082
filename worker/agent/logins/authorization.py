"""One login's OAuth, all of which the SDK does: discovery, registration, PKCE, refresh and revocation."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from worker.agent.logins.outcomes import Outcome
from worker.agent.logins.vault import Vault
from worker.agent.tools.mcp_client import http_client
from worker.agent.tools.mcp_table import McpTable
from worker.core import logins
from worker.core.errors import Failure, Retry
from worker.core.secrets import mask

if TYPE_CHECKING:
    from mcp.client.oauth import AuthorizationServerMetadata, Challenge, OAuthError, UserAuth

_TOKEN_SECONDS = 10
"""Too low loses a refresh token to a slow answer. A worker that dies in mid-refresh holds the others up
for 45 seconds more than this."""
_SESSION = "link"
"""The SDK can bind a login to a browser's session with us. There is none: the private link is the proof."""


@dataclass(frozen=True)
class Authorization:
    table: McpTable
    vault: Vault
    public_url: str | None

    @property
    def url(self) -> str:
        return self.table.url or ""

    @property
    def callback_url(self) -> str | None:
        return self.public_url and self.public_url.rstrip("/") + logins.CALLBACK_PATH

    @cached_property
    def auth(self) -> "UserAuth":
        """Adds the token to each request, and refreshes it under a lock that is kept in the vault."""
        from mcp.client.oauth import OAuthApp, RegisteredClient, ServerSettings

        table, client = self.table, None
        if table.client_id and table.issuer:
            client = RegisteredClient(
                issuer=table.issuer, client_id=table.client_id, client_secret=table.client_secret
            )
        settings = ServerSettings(
            client=client,
            issuer=table.issuer,
            scopes=table.scopes,
            redirect_uri=self.callback_url,
            allow_fixed_redirect_uri=True,
            token_timeout=_TOKEN_SECONDS,
        )
        app = OAuthApp(
            "moonbus", store=self.vault, server_settings={self.url: settings}, http_client_factory=http_client
        )
        return app.auth(self.url, user_id=self.vault.owner)

    async def has_tokens(self) -> bool:
        """Asks the vault itself, so that a fault of Redis is raised as one."""
        from mcp.client.oauth import AuthContext, StoreKey

        context = AuthContext(server_url=self.url, user_id=self.vault.owner)
        return await self.vault.get(StoreKey(kind="tokens", context=context)) is not None

    async def is_granted(self) -> bool:
        return (await self.auth.status()).state == "authorized"

    async def refresh_if_due(self) -> None:
        from mcp.client.oauth import OAuthError

        with suppress(OAuthError):  # the next request meets the same fault, and reports it
            await self.auth.get_access_token()

    async def challenge(self, told: dict[str, str] | None = None) -> "Challenge | None":
        """What the server says of where and how to log in: as `told` by a refused request, or asked now."""
        import httpx2
        from mcp.client.oauth import Challenge

        if told:
            return Challenge(server_url=self.url, params=told)
        headers = self.table.headers | {"Accept": "application/json, text/event-stream"}
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        with suppress(httpx2.HTTPError):  # discovery then tries the well-known addresses, and says why not
            async with (
                http_client(timeout=_TOKEN_SECONDS) as http,
                http.stream("POST", self.url, json=ping, headers=headers) as response,
            ):
                return Challenge.from_response(response, self.url)
        return None

    async def discover(self) -> "AuthorizationServerMetadata":
        """As a login would. Raises `OAuthError`."""
        from mcp.client.oauth import OAuthSteps, StepContext

        settings, challenge = await self.auth.get_settings(), await self.challenge()
        context = StepContext(server_url=self.url, settings=settings, challenge=challenge)
        return (await OAuthSteps().discover(context)).authorization_server

    async def begin(self, link: logins.Link, told: dict[str, str] | None = None) -> tuple[str, str]:
        """The address that the person must open, and its state. Raises `Failure`."""
        from mcp.client.oauth import OAuthError

        try:
            request = await self.auth.start_authorization(await self.challenge(told), session_id=_SESSION)
        except OAuthError as error:
            raise Failure(explained(error)) from None
        await self.vault.keep_link(request.state, link, self.table.login_timeout)
        return request.url, request.state

    async def finish(self, query: str) -> Outcome:
        """Trade the code for tokens. Any process may, and a second one gets the first one's outcome."""
        from mcp.client.oauth import OAuthError, OAuthUnavailableError

        try:
            await self.auth.finish_authorization(f"{self.callback_url}?{query}", session_id=_SESSION)
        except OAuthUnavailableError as error:
            raise Retry(explained(error)) from None
        except OAuthError as error:
            return outcome_of(error)
        return Outcome("done")

    async def revoke(self) -> bool:
        """Whether the service has confirmed that the tokens no longer work."""
        from mcp.client.oauth import OAuthError

        with suppress(OAuthError):
            return await self.auth.delete_tokens()
        return False


def outcome_of(error: "OAuthError") -> Outcome:
    return Outcome("denied") if error.reason == "access_denied" else Outcome("failed", explained(error))


def explained(error: "OAuthError") -> str:
    """The SDK keeps tokens and the service's own words out of its messages."""
    from mcp.client.oauth import PreRegistrationRequiredError

    if isinstance(error, PreRegistrationRequiredError):
        return no_registration(error.issuer, error.redirect_uri)
    return mask(str(error))


def no_registration(issuer: str, callback_url: str | None) -> str:
    redirect = f" with the redirect address {callback_url}" if callback_url else ""
    return (
        f"{issuer} does not let clients register themselves: create an OAuth app there{redirect},"
        " and set issuer, client_id and client_secret in the server's table"
    )
