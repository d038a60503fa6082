"""Every tool from every source, for one set of handler files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from worker.agent.bindings.lua_tools import lua_tools
from worker.agent.config.profiles import Profiles
from worker.agent.logins.tools import Logins
from worker.agent.tools import local, schemas
from worker.agent.tools.mcp import McpServers
from worker.agent.turn import children
from worker.agent.turn.large_results import PAGING_TOOL
from worker.agent.turn.logins import ConnectTool
from worker.agent.turn.plan import AnyTool
from worker.agent.turn.request import TurnRequest
from worker.agent.turn.toolbox import Toolbox
from worker.bus.client import Bus
from worker.core.errors import SetupError, did_you_mean
from worker.core.telemetry.logs import log
from worker.core.tool import Tool
from worker.effects.call import Call
from worker.knowledge.bindings import KnowledgeFeature
from worker.knowledge.tools import offered_unasked
from worker.lua.program import Program


@dataclass(frozen=True, slots=True)
class Sources:
    """Those that outlive a reload."""

    python: list[Tool]
    mcp: McpServers
    logins: Logins
    knowledge: KnowledgeFeature
    around_tool: Callable[[Tool], Tool]
    """Wraps the Python and local tools, which act without effects. A test puts its stubs there."""


class Catalogue:
    def __init__(self, program: Program, sources: Sources, profiles: Profiles, bus: Bus) -> None:
        self._sources = sources
        self._bus = bus
        self._lua = lua_tools(program)
        self._orchestration = children.child_tools(bus.offer)
        self._local = {name: local.local_tools(each, bus.settings) for name, each in profiles.all.items()}
        groups = {
            "lua": [each.spec.name for each in self._lua],
            "python": [tool.name for tool in sources.python],
            "knowledge": [tool.name for tool in sources.knowledge.tools],
            "local": list(local.NAMES),
            "orchestration": list(children.NAMES),
        }
        if not program.files.is_stored:  # today's config may well name tools that another release lacks
            self._check_own_tools()
            profiles.check_tool_names(groups, self.servers)
        self.names = [name for names in groups.values() for name in names]
        """Of all tools but those of MCP servers."""
        self._approval_names = {name for each in profiles.all.values() for name in each.tool_approval}
        self._taken = {*groups["lua"], *groups["python"], PAGING_TOOL}

    @property
    def servers(self) -> list[str]:
        return self._sources.mcp.names

    async def toolbox(self, call: Call, request: TurnRequest) -> Toolbox:
        sources = self._sources
        offered = (*offered_unasked(sources.knowledge.base.exists), *(request.options.tools or ()))
        own: dict[str, Sequence[AnyTool]] = {
            "lua": [each.through(call) for each in self._lua],
            "python": [*map(sources.around_tool, sources.python)],
            "local": [*map(sources.around_tool, self._local[request.profile_name])],
            "orchestration": self._orchestration,
            "knowledge": [tool for tool in sources.knowledge.tools if tool.name in offered],
        }
        # A server's tool that shares its name with one in use here gets the server's name before it.
        allows = request.profile.tools.allows
        in_use = {tool.name for group, tools in own.items() for tool in tools if allows(group, tool.name)}
        served = await sources.mcp.tools(self._taken | in_use)
        if sources.logins.servers.all:  # these come last, so that nobody's login renames another tool
            taken = self._taken | in_use | {tool.name for tool in served}
            served += await sources.logins.tools(call.scope, taken)
        by_server = {f"mcp:{name}": [tool for tool in served if tool.server == name] for name in self.servers}
        connecting = [tool for tool in served if isinstance(tool, ConnectTool)]
        if complete := all(by_server.values()) and not any(tool.is_needed for tool in connecting):
            self._report_idle_approvals([*self.names, *(tool.name for tool in served)])
        # A tool that one person's login lacks is no mistake of the handler that names it.
        complete = complete and not connecting
        return Toolbox({**by_server, **own}, request.profile, complete=complete)

    def _report_idle_approvals(self, known: list[str]) -> None:
        """A misspelt name leaves its tool unguarded. Those of MCP tools can be judged only now."""
        while self._approval_names:
            name = self._approval_names.pop()
            if name not in known:
                place = f"{self._bus.settings.config.path}: tool_approval"
                log.warning(f'{place}: unknown tool "{name}"{did_you_mean(name, known)}')

    def _check_own_tools(self) -> None:
        places = {each.spec.name: each.place for each in self._lua}
        for tool in self._sources.python:
            place = f"{self._bus.settings.config.path}: tools.python"
            if tool.name in places:
                raise SetupError(
                    f'{place}: the tool "{tool.name}" is already registered at {places[tool.name]}'
                )
            if flaw := schemas.flaw_in(tool.schema):
                raise SetupError(f"{place}: {tool.name}: {flaw}")
            places[tool.name] = place
        if PAGING_TOOL in places:
            raise SetupError(
                f'{places[PAGING_TOOL]}: the tool name "{PAGING_TOOL}" is reserved; choose another'
            )
