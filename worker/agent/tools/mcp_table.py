"""The `[mcp.NAME]` tables of moonbus.toml."""

from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, model_validator

from worker.agent.tools.mcp_listing import Listed
from worker.core import secrets
from worker.core.config.file import Config, ConfigTable
from worker.core.data import Json
from worker.core.errors import SetupError, did_you_mean
from worker.core.telemetry.logs import log

_RESERVED = ("lua", "python", "builtin", "global")  # a filter is named after a server or one of these


class McpTable(ConfigTable):
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str | int | float] = Field(default_factory=dict)
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    allow: list[str] | None = None
    """Names or globs of the tools to offer; without it, all."""
    approval: bool | list[str] = False
    prefix: str = Field("", pattern=r"^[a-zA-Z0-9_-]{0,32}$")
    timeout: float = Field(60, gt=0)

    oauth: Literal["user", "shared"] | None = None
    login_timeout: float = Field(600, ge=1, le=1800)
    """How long a link is good for. Too low hurries people; too high leaves a turn open that nobody wants."""
    scopes: list[str] | None = None
    issuer: str | None = Field(None, pattern=r"^(https?://|\$\{)")
    client_id: str | None = None
    client_secret: str | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self

    @model_validator(mode="after")
    def _oauth_is_whole(self) -> Self:
        if not self.oauth and (self.scopes or self.issuer or self.client_id or self.client_secret):
            raise ValueError('scopes, issuer, client_id and client_secret need oauth = "user" or "shared"')
        if self.oauth and not self.url:
            raise ValueError("oauth needs url; a server over stdio takes its credentials from env")
        if self.oauth and "authorization" in map(str.lower, self.headers):
            raise ValueError("give either oauth or an Authorization header")
        if self.client_secret and not self.client_id:
            raise ValueError("client_secret needs client_id")
        if self.client_id and not self.issuer:
            raise ValueError("client_id needs issuer, the authorization server that the client belongs to")
        if any(scope.split() != [scope] for scope in self.scopes or ()):
            raise ValueError("scopes must be a list with one scope in each string")
        return self

    def allowed(self, tools: list[Listed]) -> list[Listed]:
        return [tool for tool in tools if self.allow is None or _matches(tool, self.allow)]

    def approval_of(self, tool: Listed) -> dict[str, Json] | None:
        """As `ToolSpec.approval`."""
        needed = _matches(tool, self.approval) if isinstance(self.approval, list) else self.approval
        return {} if needed else None

    def report_unknown(self, server: str, tools: list[Listed]) -> None:
        approval = self.approval if isinstance(self.approval, list) else []
        for pattern in (*(self.allow or ()), *approval):
            if not any(_matches(tool, [pattern]) for tool in tools):
                hint = did_you_mean(pattern, [tool.name for tool in tools])
                log.warning(f'mcp.{server}: the server has no tool "{pattern}"{hint}')


def tables_in(config: Config) -> dict[str, McpTable]:
    """With their variables filled in. Raises `SetupError`."""
    tables = {}
    for name, written in config.section("mcp", dict[str, McpTable]).items():
        filled = config.expand(written.model_dump(), f"mcp.{name}")
        table = tables[name] = Config(config.path, {f"mcp.{name}": filled}).section(f"mcp.{name}", McpTable)
        secrets.remember(table.client_secret or "")
        if name in _RESERVED:
            raise SetupError(f"{config.path}: mcp.{name}: this name is reserved; choose another")
        if table.url and not table.url.startswith(("http://", "https://")):
            raise SetupError(f"{config.path}: mcp.{name}.url: must start with http:// or https://")
    return tables


def _matches(tool: Listed, patterns: list[str]) -> bool:
    return any(fnmatchcase(tool.name, pattern) for pattern in patterns)
