"""Whether the models and MCP servers answer."""

import asyncio
import time
from contextlib import suppress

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
from worker.operations.doctor.finding import Finding

PATIENCE_SECONDS = 30
_QUESTION = Request("", [{"role": "user", "text": "Say OK."}], [], max_tokens=16)
_CONFIG_REMEDY = "correct it; `moonbus check` finds the other faults in the files"


async def check_models(settings: Settings) -> list[Finding]:
    """Asks each model that a profile names one short question."""
    models = Models(settings)
    try:
        profiles = Profiles(settings.config, Folder(settings.handlers_folder), models.default)
        named = dict.fromkeys(profiles.models().values())
        return await asyncio.gather(*(_check_model(models, endpoint) for endpoint in named))
    except SetupError as error:
        return [Finding("fail", "model", str(error), _CONFIG_REMEDY)]
    finally:
        await models.close()


async def _check_model(models: Models, endpoint: Endpoint) -> Finding:
    remedy = "check MOONBUS_MODEL or the profile's model, and the provider's API key and base URL"
    try:
        models.check(endpoint)
        name = models.describe(endpoint)
        if locate(endpoint).prefix == "local":  # a check-up should not start a large download
            return Finding("warn", "model", f"not tried: {name}", "`moonbus chat` fetches and starts it")
        await models.prepare(endpoint)
        started = time.monotonic()
        async with asyncio.timeout(PATIENCE_SECONDS):
            await models.ask(endpoint, _QUESTION)
    except ModelFailure as failure:
        passing = "see whether its server is up and can be reached from here, then try again"
        return Finding("fail", "model", failure.message, passing if failure.passing else remedy)
    except TimeoutError:
        return Finding("fail", "model", f"{name} gave no answer within {PATIENCE_SECONDS} s", remedy)
    return Finding("ok", "model", f"{name} answered in {duration(time.monotonic() - started)}")


async def check_mcp(settings: Settings) -> list[Finding]:
    try:
        servers = McpServers(settings.config)
    except SetupError as error:
        return [Finding("fail", "mcp", str(error), _CONFIG_REMEDY)]
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await servers.problems()
        return [_verdict(server, settings) for server in servers.all]
    finally:
        await servers.close()


def _verdict(server: McpServer, settings: Settings) -> Finding:
    check, table = f"mcp {server.name}", f"[mcp.{server.name}] in {settings.config.path}"
    if problem := server.problem if server.tried.is_set() else f"no answer within {PATIENCE_SECONDS} s":
        first = "run its command by hand" if server.table.command else "see whether it is up"
        return Finding("fail", check, problem, f"{first}, and check {table}")
    if not server.offered:
        return Finding("warn", check, "it answers, but offers no tool", f"check `allow` of {table}")
    return Finding("ok", check, f"it answers; tools offered: {len(server.offered)}")
