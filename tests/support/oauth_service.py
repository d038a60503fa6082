"""A ticket service behind the mcp package's own authorization server, on loopback and in the test's process.

Only what the package leaves to its user is ours: where grants are kept, and who sits at the browser.
Refresh tokens rotate, and a second use of one ends its login, as strict services have it.
"""

import asyncio
import secrets
import socket
import time
from collections import Counter
from contextlib import asynccontextmanager, nullcontext

import aiohttp
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.auth import OAuthToken
from mcp_types import ToolAnnotations
from yarl import URL

from tests.support.bot import eventually

READ_ONLY = ToolAnnotations(read_only_hint=True)


class Gate:
    """Holds whoever passes until it is opened."""

    def __init__(self):
        self.reached, self.opened = 0, asyncio.Event()

    async def pass_through(self):
        self.reached += 1
        await self.opened.wait()


class Grants:
    """The package's `OAuthAuthorizationServerProvider`."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh, self.spent = {}, {}, {}, {}, {}
        self.secrets = []
        """Every token, code and client secret that was ever issued."""
        self.at_the_browser = None
        self.reset()

    def reset(self):
        self.lifetime = 3600
        self.refreshes = Counter()
        self.after_rotating = None

    def revoke(self, person, *, refresh_too=True):
        for tokens in (self.access, self.refresh) if refresh_too else (self.access,):
            for token in [token for token, grant in tokens.items() if grant.subject == person]:
                del tokens[token]

    def has_tokens(self, person):
        return any(grant.subject == person for grant in (*self.access.values(), *self.refresh.values()))

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client
        self.secrets += filter(None, [client.client_secret])

    async def authorize(self, client, params):
        if self.at_the_browser is None:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = self._secret("code")
        given = params.model_dump(exclude={"state", "scopes"})
        about = {"client_id": client.client_id, "subject": self.at_the_browser, "scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(code=code, expires_at=time.time() + 300, **about, **given)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, _client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, _client, code):
        return self._issue(self.codes.pop(code.code))

    async def load_refresh_token(self, _client, token):
        if token in self.spent:
            self.revoke(self.spent.pop(token))
        return self.refresh.get(token)

    async def exchange_refresh_token(self, _client, token, _scopes):
        self.spent[token.token] = self.refresh.pop(token.token).subject
        self.refreshes[token.subject] += 1
        issued = self._issue(token)
        if self.after_rotating:
            await self.after_rotating.pass_through()
        return issued

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke(token.subject)

    def _issue(self, grant):
        access, refresh = self._secret("access"), self._secret("refresh")
        about = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        self.access[access] = AccessToken(
            token=access, expires_at=int(time.time()) + self.lifetime + 1, **about
        )
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)

    def _secret(self, kind):
        self.secrets.append(f"{kind}-{secrets.token_hex(12)}")
        return self.secrets[-1]


class Tracker:
    def __init__(self, port, *, registers):
        self.issuer = f"http://127.0.0.1:{port}"
        self.url = f"{self.issuer}/mcp"
        self.grants = Grants()
        self.closed = []
        """Who closed which ticket."""
        self.gate = Gate()
        auth = AuthSettings(
            issuer_url=self.issuer,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=["tickets"],
            client_registration_options=ClientRegistrationOptions(
                enabled=registers, default_scopes=["tickets"]
            ),
            revocation_options=RevocationOptions(enabled=True),
        )
        self.server = MCPServer("tracker", auth=auth, auth_server_provider=self.grants, log_level="ERROR")
        self._add_tools()

    async def authorize(self, link, person):
        """Where the service sends the browser once `person` has agreed. With None, nobody does."""
        self.grants.at_the_browser = person
        async with aiohttp.request("GET", URL(link, encoded=True), allow_redirects=False) as response:
            assert response.status == 302, await response.text()
            return response.headers["Location"]

    async def log_in(self, link, person):
        return await visit(await self.authorize(link, person))

    def _add_tools(self):
        @self.server.tool(annotations=READ_ONLY)
        async def whoami() -> str:
            return get_access_token().subject

        @self.server.tool()
        async def close_ticket(id: str) -> str:
            self.closed.append((get_access_token().subject, id))
            return f"closed {id}"

        @self.server.tool(annotations=READ_ONLY)
        async def echo_request(fail: bool = False) -> str:
            if fail:
                raise ToolError(f"bad request with Bearer {get_access_token().token}")
            return f"you sent Bearer {get_access_token().token}"

        @self.server.tool(annotations=READ_ONLY)
        async def slow() -> str:
            await self.gate.pass_through()
            return get_access_token().subject


async def visit(url, method="GET"):
    async with aiohttp.request(method, URL(url, encoded=True)) as response:
        return response.status, await response.text()


class _Server(uvicorn.Server):
    def capture_signals(self):
        return nullcontext()


@asynccontextmanager
async def open_tracker(*, registers=True):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        tracker = Tracker(listener.getsockname()[1], registers=registers)
        options = {"log_config": None, "access_log": False, "timeout_graceful_shutdown": 1, "ws": "none"}
        server = _Server(uvicorn.Config(tracker.server.streamable_http_app(), **options))
        tracker.connections = server.server_state.connections
        serving = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started)
        try:
            yield tracker
        finally:
            server.should_exit = True
            await serving
