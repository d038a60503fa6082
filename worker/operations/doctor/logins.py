"""Whether people can log in to the MCP servers that need it."""

import asyncio

import aiohttp

from worker.agent.logins.authorization import explained, no_registration
from worker.agent.logins.servers import LoginServers, faults_of
from worker.agent.tools.mcp_table import tables_in
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.logins import CALLBACK_PATH, NO_SUCH_LINK
from worker.operations.connect import open_bus
from worker.operations.doctor.finding import Finding
from worker.operations.logins import login_servers, problem_of

_GATEWAY_SECONDS = 5


async def check_logins(settings: Settings) -> list[Finding]:
    try:
        tables = {name: table for name, table in tables_in(settings.config).items() if table.oauth}
    except SetupError:  # the check of the other servers reports it
        return []
    findings = [
        Finding("fail", f"mcp {name}", fault, "set it for workers and commands alike; see docs/mcp-logins.md")
        for name, table in tables.items()
        for fault in faults_of(name, table, settings)
    ]
    if findings or not tables:
        return findings
    try:
        async with open_bus(settings, may_start=True) as bus:
            servers = login_servers(settings, bus)
            findings += await asyncio.gather(*(_check_server(servers, name) for name in tables))
    except SetupError as error:
        findings += [
            Finding("warn", f"mcp {name}", f"not tried: {error}", "mend Redis first") for name in tables
        ]
    return [*findings, await _check_gateway(settings.public_url)] if settings.public_url else findings


async def _check_server(servers: LoginServers, name: str) -> Finding:
    from mcp.client.oauth import OAuthError

    # For a server with a login each, this is a person who has none. Nothing is stored or registered.
    account, check = servers.account(name, "doctor"), f"mcp {name}"
    authorization, remedy = account.authorization, f"see whether it is up, and check [mcp.{name}]"
    if account.user is None and await authorization.auth.get_tokens():
        if problem := await problem_of(account):
            return Finding("fail", check, problem, f"see whether it is up, then run `moonbus login {name}`")
        count = len(await account.known_tools() or ())
        return Finding("ok", check, f"the shared login works; tools offered: {count}")
    try:
        service = await authorization.discover()
    except OAuthError as error:
        return Finding("fail", check, f"its authorization server was not found: {explained(error)}", remedy)
    if not (service.registration_endpoint or account.server.table.client_id):
        remedy = no_registration(service.issuer, authorization.callback_url)
        return Finding("fail", check, "moonbus has no client there", remedy)
    if account.user is None:
        return Finding("fail", check, "nobody has logged in", f"run `moonbus login {name}`")
    return Finding("ok", check, f"people log in at {service.issuer}")


async def _check_gateway(public_url: str) -> Finding:
    url = public_url.rstrip("/") + CALLBACK_PATH
    try:
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(_GATEWAY_SECONDS)) as response:
            if (await response.content.read(len(NO_SUCH_LINK))).decode(errors="replace") == NO_SUCH_LINK:
                return Finding("ok", "logins", f"the gateway answers at {url}")
            problem = f"{url} answers with status {response.status}, but is not the gateway"
    except (aiohttp.ClientError, TimeoutError) as error:
        problem = f"{url} does not answer from here ({type(error).__name__})"
    return Finding(
        "warn", "logins", problem, "start the gateway, and see that MOONBUS_PUBLIC_URL leads to it"
    )
