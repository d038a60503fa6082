"""The agent as a feature of the worker: what it loads, and which effects and handlers it provides."""

import asyncio
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path

from worker.agent.bindings import edits, tidying, usage
from worker.agent.bindings.asking import Agent
from worker.agent.bindings.catalogue import Sources
from worker.agent.bindings.definitions import Definitions
from worker.agent.bindings.forgetting import forget_turns
from worker.agent.bindings.literal_options import KnownNames
from worker.agent.bindings.logins import LoginHandlers
from worker.agent.bindings.subagents import Subagents, report_dead_child, run_child
from worker.agent.bindings.summaries import SUMMARIES
from worker.agent.config.prices import Prices
from worker.agent.config.profiles import Profiles
from worker.agent.config.rights import Rights
from worker.agent.logins.servers import LoginServers
from worker.agent.logins.tools import Logins
from worker.agent.models import Models
from worker.agent.models.pace import Pace
from worker.agent.models.step import Endpoint
from worker.agent.tools import local
from worker.agent.tools.mcp import McpServers
from worker.agent.tools.python import python_tools
from worker.agent.turn import children
from worker.agent.turn.gate import Gate, Groups
from worker.agent.turn.surroundings import Services
from worker.bus.client import Bus
from worker.bus.endings import Ending
from worker.core.chat import VOTED, Chat
from worker.core.config.file import Config
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.core.folder import Folder
from worker.core.forgetting import Forgetting
from worker.core.run import Scope
from worker.core.telemetry.logs import log
from worker.core.tool import Tool
from worker.effects.call import Call, Effect
from worker.effects.feature import Builtin, Feature
from worker.effects.http import HttpFeature
from worker.files import store
from worker.files.library import Library
from worker.knowledge.bindings import KnowledgeFeature
from worker.knowledge.sources import sources_of
from worker.knowledge.tools import offered_unasked
from worker.lua.program import Program


class AgentFeature(Feature):
    lua_module = Path(__file__).with_name("agent.lua")
    redis_actions = tuple(sorted(Path(__file__).parents[1].glob("*/*.redis.lua")))
    summaries = SUMMARIES

    known: KnownNames
    """The tools, profiles and scripts of the latest load, for `moonbus check`."""

    def __init__(
        self,
        settings: Settings,
        bus: Bus,
        chat: Chat,
        groups: Groups,
        knowledge: KnowledgeFeature,
        http: HttpFeature,
        files: Library,
    ) -> None:
        super().__init__(settings, bus)
        self.models = Models(settings)
        self.mcp = McpServers(settings.config)
        self.around_tool: Callable[[Tool], Tool] = lambda tool: tool
        self._borrows = False
        self._pace = Pace(bus.act)
        self._watching: asyncio.Task[None] | None = None
        self._chat = chat
        self._gate = Gate(Rights(settings.config), groups)
        self._files = files
        self._http = http
        self._knowledge = knowledge
        self._python_tools = python_tools(settings.config)

    def borrow_from(self, lender: "AgentFeature") -> None:
        """Before any load. Two workers in one process must not start a local model or an MCP server twice."""
        self.models, self.mcp, self._borrows = lender.models, lender.mcp, True

    @staticmethod
    def read_while_loading(config: Config, folder: Folder, name: str, arguments: dict[str, Json]) -> Json:
        """`agent.tools` and `agent.servers`, at a time when no MCP server has been asked yet."""
        if name == "agent.servers":
            return McpServers(config).names
        profiles = Profiles(config, folder, default_model="")
        groups = {
            "lua": arguments["registered"],
            "python": [tool.name for tool in python_tools(config)],
            "knowledge": offered_unasked(
                any(source.is_present for source in sources_of(config, folder.path))
            ),
            "local": local.NAMES,
            "orchestration": children.NAMES,
        }
        allows = profiles.all[profiles.default].tools.allows
        return sorted({tool for group, tools in groups.items() for tool in tools if allows(group, tool)})

    def effects(self, program: Program) -> Mapping[str, Effect]:
        profiles = Profiles(self.settings.config, program.files, self.models.default)
        profiles.skills.add_to_release()
        Rights(self.settings.config)  # a wrong rule fails the load
        Prices(self.settings.config)  # and so does a wrong price
        sources = Sources(self._python_tools, self.mcp, self.logins, self._knowledge, self.around_tool)
        definitions = Definitions(program, sources, profiles, self.bus)
        self.known = definitions.known
        services = Services(
            self.models, self._chat, self._files, profiles, self._pace, self.bus.act, not self.bus.private
        )
        agent = Agent(services, definitions, self._gate)
        subagents = Subagents(agent, self._http)
        return {
            "agent.ask": agent.ask,
            "agent.tools": agent.tools,
            "agent.servers": agent.servers,
            "agent.history": agent.history,
            "agent.forget": agent.forget,
            "agent.new": subagents.new,
            "agent.submit": subagents.submit,
            "agent.free": subagents.free,
            # These have no Lua function. As effects, they go with the files that their run began on.
            "agent.child": partial(run_child, agent),
            "agent.rate": agent.rate,
            "agent.resolve": lambda call, given: definitions.scripts.resolve(
                call, given["name"], given["args"]
            ),
        }

    def builtins(self) -> Mapping[str, Builtin]:
        return {
            children.EVENT_TYPE: partial(_perform, "agent.child"),
            "slack.reaction": partial(_perform, "agent.rate"),
            VOTED: partial(_perform, "agent.rate"),
            "run.failed": report_dead_child,
            **dict.fromkeys(edits.EVENT_TYPES, partial(edits.carry_over, self.bus)),
            **LoginHandlers(self.logins, self.bus).builtins(),
        }

    @cached_property
    def logins(self) -> Logins:
        servers = LoginServers(self.mcp.behind_login, self.settings, self.bus.act)
        return Logins(servers, self._chat.logins, self.bus.private)

    @property
    def endpoint(self) -> Endpoint:
        """The model that answers where a handler names neither a model nor a profile."""
        profiles = self._profiles()
        return profiles.get(profiles.default)[1]

    def announce_model(self) -> None:
        """Log which model answers. Raises `SetupError` if somebody chose it and it plainly cannot work.

        The other models get a warning, since a bot may never ask them. Nothing is asked or downloaded.
        """
        profiles = self._profiles()
        (setting, endpoint), *others = profiles.models().items()
        if problem := self._problem_of(endpoint):
            if self.settings.model or profiles.all[profiles.default].model:
                raise SetupError(f"{setting}: {problem}")
            log.warning(f"no model is set, so agent.ask will fail: {problem}")
        else:
            log.info(f"the agent's model is {self.models.describe(endpoint)}")
        for setting, endpoint in others:
            if problem := self._problem_of(endpoint):
                log.warning(f"{setting}: {problem}")

    async def tidy(self, scope: Scope, ending: Ending) -> None:
        await tidying.tidy(scope, ending, self.bus, self._chat)

    async def forget_user(self, forgetting: Forgetting) -> None:
        """Each part of the agent that keeps something of a person removes it."""
        await store.forget_user(forgetting)
        await self.logins.servers.forget_user(forgetting)
        await forget_turns(forgetting)
        await usage.forget_user(forgetting)

    async def start(self) -> None:
        if not self.bus.private and (faults := self.logins.servers.faults()):
            raise SetupError("; ".join(faults))
        self.mcp.start()
        self._watching = asyncio.create_task(self._pace.watch())

    def reloaded(self) -> None:
        self._gate.rights = Rights(self.settings.config)

    async def close(self) -> None:
        if self._watching:
            self._watching.cancel()
            await asyncio.wait([self._watching])
        if not self._borrows:
            await self.mcp.close()
            await self.models.close()

    def _profiles(self) -> Profiles:
        return Profiles(self.settings.config, Folder(self.settings.handlers_folder), self.models.default)

    def _problem_of(self, endpoint: Endpoint) -> str | None:
        try:
            self.models.check(endpoint)
        except SetupError as error:
            return str(error)
        return None


async def _perform(effect: str, call: Call) -> None:
    await call.effects[effect](call, {})
