"""The tools that each model is sent, and whether it has room for them."""

from worker.agent.bindings.lua_tools import lua_tools
from worker.agent.config.profiles import Profiles
from worker.agent.models import Models
from worker.agent.models.endpoints import with_model
from worker.agent.models.step import Endpoint
from worker.agent.tools.local import local_tools
from worker.agent.tools.mcp import McpServers
from worker.agent.tools.python import python_tools
from worker.agent.turn.window import tokens_of
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.tool import ToolSpec
from worker.operations.doctor.finding import Finding
from worker.runtime.features import load_program

_LEAST_ROOM = 8000
"""Tokens beside the tools. With fewer, one tool result and a few messages fill the window."""


async def tools_by_model(
    settings: Settings, profiles: Profiles, servers: McpServers | None
) -> tuple[dict[Endpoint, list[ToolSpec]], list[Finding]]:
    """A model gets the tools of every profile that leads to it. The finding is of files that do not load."""
    own: list[tuple[str, ToolSpec]] = []
    findings = []
    try:
        own += [("python", tool) for tool in python_tools(settings.config)]
        own += [("lua", each.spec) for each in lua_tools(load_program(settings))]
    except SetupError as error:
        findings.append(Finding("fail", "tools", str(error), "correct it; `moonbus check` finds more"))
    served = await servers.tools({tool.name for _, tool in own}) if servers else []
    shared = own + [(f"mcp:{tool.server}", tool) for tool in served]

    found: dict[Endpoint, dict[str, ToolSpec]] = {}
    for name, profile in profiles.all.items():
        tools = shared + [("local", tool) for tool in local_tools(profile, settings)]
        allowed = {tool.name: tool for group, tool in tools if profile.tools.allows(group, tool.name)}
        endpoint = profiles.get(name)[1]
        for model in endpoint, with_model(endpoint, profile.fallback_model):
            found.setdefault(model, {}).update(allowed)
    return {model: list(tools.values()) for model, tools in found.items()}, findings


async def shortfalls(models: Models, endpoint: Endpoint, tools: list[ToolSpec]) -> list[Finding]:
    """For a model that has just answered a request with these tools."""
    name = models.describe(endpoint)
    remedy = "correct the tool, or leave it out with `allow` in [mcp.NAME] or with the profile's `tools`"
    problems = await models.tool_problems(endpoint)
    findings = [Finding("warn", "model tools", f"{name}: {problem}", remedy) for problem in problems]
    window, spent = await models.window(endpoint), tokens_of("", tools)
    if window and window - spent < _LEAST_ROOM:
        problem = f"{name} has a window of {window:,} tokens, of which the tools take about {spent:,}"
        remedy = "raise it on the server (for Ollama, OLLAMA_CONTEXT_LENGTH), or offer fewer tools"
        findings.append(Finding("warn", "model window", problem, remedy))
    return findings
