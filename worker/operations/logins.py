"""The shared logins to MCP servers, which an operator makes and ends."""

import asyncio
from collections.abc import Callable

from worker.agent.bindings.feature import AgentFeature
from worker.agent.logins.account import Account
from worker.agent.logins.authorization import outcome_of
from worker.agent.logins.outcomes import Outcome
from worker.agent.logins.servers import LoginServers
from worker.agent.tools.mcp_table import tables_in
from worker.agent.turn.logins import LOGIN_NEEDED
from worker.bus.client import Bus
from worker.core.audit import AuditEntry
from worker.core.config.settings import Settings
from worker.core.errors import Failure, Retry, SetupError, did_you_mean
from worker.core.logins import Link, link_id, link_key
from worker.operations import audit

_POLL_SECONDS = 0.25


def login_servers(settings: Settings, bus: Bus) -> LoginServers:
    bus.scripts.add_actions(AgentFeature.redis_actions)
    tables = {name: table for name, table in tables_in(settings.config).items() if table.oauth}
    return LoginServers(tables, settings, bus.act)


def shared_account(settings: Settings, bus: Bus, name: str) -> Account:
    """Raises `SetupError`."""
    tables, place = tables_in(settings.config), f"{settings.config.path}: mcp.{name}"
    if name not in tables:
        raise SetupError(f'{settings.config.path} has no MCP server "{name}"{did_you_mean(name, tables)}')
    if tables[name].oauth == "user":
        raise SetupError(
            f'{place} has oauth = "user": people use `/bot login {name}` and `/bot logout {name}`'
        )
    if not tables[name].oauth:
        raise SetupError(f'{place} has no login; give it oauth = "shared"')
    try:
        return login_servers(settings, bus).account(name, None)
    except Failure as failure:
        raise SetupError(failure.message) from None


async def log_in(bus: Bus, account: Account, show: Callable[[str], None]) -> list[str]:
    """Has `show` show a link, and waits for the browser. Returns the tools' names. Raises `SetupError`."""
    try:
        through_gateway = account.authorization.public_url
        outcome = await (_through_gateway(bus, account, show) if through_gateway else _here(account, show))
    except (Failure, Retry) as error:
        outcome = Outcome("failed", str(error))
    await audit.record(bus, AuditEntry("login", outcome.how, detail=account.server.name), "command")
    if outcome.how != "done":
        raise SetupError(outcome.sentence(account.server.name))
    if problem := await problem_of(account):
        raise SetupError(f"the login is stored, but {problem}")
    return [tool.name for tool in await account.known_tools() or ()]


async def log_out(bus: Bus, account: Account) -> bool | None:
    """As `Account.log_out`."""
    if (revoked := await account.log_out()) is not None:
        await audit.record(bus, AuditEntry("logout", "done", detail=account.server.name), "command")
    return revoked


async def problem_of(account: Account) -> str | None:
    """Why the server does not list its tools for this login, if it does not."""
    name, seconds = account.server.name, account.server.table.timeout
    try:
        async with asyncio.timeout(seconds):
            await account.connect()
    except TimeoutError:
        return f"MCP server {name} gave no answer within {seconds:g} s"
    except Failure as failure:
        return (
            f"MCP server {name} does not take the login" if failure.code == LOGIN_NEEDED else failure.message
        )
    return None


async def _through_gateway(bus: Bus, account: Account, show: Callable[[str], None]) -> Outcome:
    url, state = await account.authorization.begin(Link(account.server.name, None, None))
    show(url)
    while record := await bus.redis.get(bus.key(link_key(link_id(state)))):
        if query := Link.decode(str(record)).query(state):
            return await account.authorization.finish(query)
        await asyncio.sleep(_POLL_SECONDS)
    return Outcome("timeout")


async def _here(account: Account, show: Callable[[str], None]) -> Outcome:
    """With no gateway, the SDK listens on this machine for the browser's return."""
    from mcp.client.oauth import OAuthError, authorize_in_browser

    async def open_url(url: str) -> None:
        show(url)

    authorization, seconds = account.authorization, account.server.table.login_timeout
    try:
        challenge = await authorization.challenge()
        await authorize_in_browser(authorization.auth, challenge, open_url=open_url, timeout=seconds)
    except OAuthError as error:
        return outcome_of(error)
    return Outcome("done")
