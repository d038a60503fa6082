"""Once a turn has connected to a server, that server's tools take the place of the tool that did it."""

from worker.agent.models.step import ToolMessage
from worker.agent.turn.logins import ConnectTool
from worker.agent.turn.plan import Plan
from worker.agent.turn.surroundings import HandlerCode
from worker.core.asker import Asker
from worker.core.event import Event


async def take_up_tools(plan: Plan, code: HandlerCode, event: Event, results: list[ToolMessage]) -> None:
    """Call it after each step's calls, also in a replay. The limits are those that the turn began with."""
    request = plan.request
    for result in results:
        if isinstance(tool := plan.tools.get(result["name"]), ConnectTool) and not result.get("failed"):
            toolbox = await code.toolbox(request)
            await toolbox.bar(request.gate, Asker.of(event), request.options.tools)
            names = toolbox.choose(request.options.tools, request.lineage.tools)[f"mcp:{tool.server}"]
            del plan.tools[tool.name]
            plan.tools.update(toolbox.named(names, request.lineage.guarded))
