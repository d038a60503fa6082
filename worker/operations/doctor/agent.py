"""Whether the models and MCP servers answer."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from worker.agent.config.profiles import Profiles
from worker.agent.models import Models
from worker.agent.models.address import locate
from worker.agent.models.step import Endpoint, ModelFailure, Request
from worker.agent.tools.mcp import McpServers
from worker.agent.tools.mcp_server import McpServer
from worker.core.config.settings import Settings
from worker.core.durations import duration
from worker.core.errors import SetupError
from worker.core.folder import Folder
from worker.core.tool import ToolSpec
from worker.operations.doctor.finding import Finding
from worker.operations.doctor.tools import shortfalls, tools_by_model

PATIENCE_SECONDS = 30
_QUESTION = Request("", [{"role": "user", "text": "Say OK."}], [], max_tokens=16)
_CONFIG_REMEDY = "correct it; `moonbus check` finds the other faults in the files"


async def check_agent(settings: Settings) -> list[Finding]:
    """The MCP servers are asked first, since the models are sent their tools."""
    try:
        servers = McpServers(settings.config)
    except SetupError as error:
        return [*await _check_models(settings, None), Finding("fail", "mcp", str(error), _CONFIG_REMEDY)]
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await servers.problems()
        verdicts = [_verdict(server, settings) for server in servers.all]
        return [*await _check_models(settings, servers), *verdicts]
    finally:
        await servers.close()


async def _check_models(settings: Settings, servers: McpServers | None) -> list[Finding]:
    """Asks each model that a profile names one short question."""
    models = Models(settings)
    try:
        profiles = Profiles(settings.config, Folder(settings.handlers_folder), models.default)
        tools, findings = await tools_by_model(settings, profiles, servers)
        checks = (_check_model(models, endpoint, offered) for endpoint, offered in tools.items())
        return [each for found in await asyncio.gather(*checks) for each in found] + findings
    except SetupError as error:
        return [Finding("fail", "model", str(error), _CONFIG_REMEDY)]
    finally:
        await models.close()


async def _check_model(models: Models, endpoint: Endpoint, tools: list[ToolSpec]) -> list[Finding]:
    answer = await _ask(models, endpoint, replace(_QUESTION, tools=tools))
    return [answer, *await shortfalls(models, endpoint, tools)] if answer.status == "ok" else [answer]


async def _ask(models: Models, endpoint: Endpoint, question: Request) -> Finding:
    remedy = "check MOONBUS_MODEL or the profile's model, and the provider's API key and base URL"
    try:
        models.check(endpoint)
        name = models.describe(endpoint)
        if locate(endpoint).prefix == "local":  # a check-up should not start a large download
            return Finding("warn", "model", f"not tried: {name}", "`moonbus chat` fetches and starts it")
        await models.prepare(endpoint)
        started = time.monotonic()
        async with asyncio.timeout(PATIENCE_SECONDS):
            await models.ask(endpoint, question)
    except ModelFailure as failure:
        passing = "see whether its server is up and can be reached from here, then try again"
        return Finding("fail", "model", failure.message, passing if failure.passing else remedy)
    except TimeoutError:
        return Finding("fail", "model", f"{name} gave no answer within {PATIENCE_SECONDS} s", remedy)
    return Finding("ok", "model", f"{name} answered in {duration(time.monotonic() - started)}")


def _verdict(server: McpServer, settings: Settings) -> Finding:
    check, table = f"mcp {server.name}", f"[mcp.{server.name}] in {settings.config.path}"
    if problem := server.problem if server.tried.is_set() else f"no answer within {PATIENCE_SECONDS} s":
        first = "run its command by hand" if server.table.command else "see whether it is up"
        return Finding("fail", check, problem, f"{first}, and check {table}")
    if not server.offered:
        return Finding("warn", check, "it answers, but offers no tool", f"check `allow` of {table}")
    return Finding("ok", check, f"it answers; tools offered: {len(server.offered)}")
