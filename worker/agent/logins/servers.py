"""The configured servers that need a login, and whose login a run may use."""

from collections.abc import Iterator, Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from worker.agent.logins.account import Account, LoginServer
from worker.agent.logins.outcomes import Outcome
from worker.agent.logins.vault import Vault, owner_of
from worker.agent.models.pace import Act
from worker.agent.tools.mcp_listing import Mender
from worker.agent.tools.mcp_table import McpTable
from worker.core.config.settings import Settings
from worker.core.errors import Failure
from worker.core.forgetting import Forgetting, Remnant
from worker.core.run import Action


class LoginServers:
    def __init__(self, tables: Mapping[str, McpTable], settings: Settings, act: Act) -> None:
        self.all = {name: LoginServer(name, table, Mender(name)) for name, table in tables.items()}
        self._settings = settings
        self._act = act

    def account(self, name: str, user: str | None) -> Account:
        """The only login that may be used for `user`. Raises `Failure` if there can be none."""
        server, settings = self.all[name], self._settings
        if fault := next(faults_of(name, server.table, settings), None):
            raise Failure(fault, "setup")
        if server.table.oauth == "shared":
            user = None
        elif not user:
            raise Failure(f"{name} needs a person's own login, and nobody is behind this run", "denied")
        vault = Vault(self._act, settings.secret_key or "", owner_of(user), name)
        return Account(server, user, vault, settings.public_url)

    def faults(self) -> list[str]:
        """What the settings lack."""
        return [
            fault for name, each in self.all.items() for fault in faults_of(name, each.table, self._settings)
        ]

    async def forget_user(self, forgetting: Forgetting) -> None:
        """Also removes logins to servers that are no longer configured, and needs no key for that."""
        revoked: dict[str, bool | None] = {}
        for name, server in self.all.items():
            if server.table.oauth == "user" and not any(faults_of(name, server.table, self._settings)):
                revoked[name] = await self.account(name, forgetting.user).log_out()
        everything = {"owner": owner_of(forgetting.user), "answer": Outcome("stopped").as_answer()}
        revoked |= dict.fromkeys(await self._act(Action("logins.remove", everything)), False)
        forgetting.removed["logins"] += sum(outcome is not None for outcome in revoked.values())
        remedy = "Its tokens are deleted here, but were not revoked. Remove moonbus's access at the service."
        forgetting.left += [Remnant("login", name, remedy) for name in revoked if revoked[name] is False]


def faults_of(name: str, table: McpTable, settings: Settings) -> Iterator[str]:
    place = f"{settings.config.path}: mcp.{name}"
    if not settings.secret_key:
        yield f"{place}.oauth needs MOONBUS_SECRET_KEY, which encrypts the tokens and is not set"
    if table.oauth == "user" and not settings.public_url:
        yield f"{place}.oauth needs MOONBUS_PUBLIC_URL, the gateway's outside address, which is not set"
    if settings.public_url and not _is_confidential(settings.public_url):
        yield f"{place}.oauth needs a MOONBUS_PUBLIC_URL that starts with https://, or is on this machine"
    if not _is_confidential(table.url or ""):
        yield f"{place}.url: must start with https://, or be on this machine, since tokens are sent there"


def _is_confidential(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme == "https"
            or parts.hostname == "localhost"
            or ip_address(parts.hostname or "").is_loopback
        )
    except ValueError:
        return False
