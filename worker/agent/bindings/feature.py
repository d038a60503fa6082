"""The module's lifetime: what it loads, and which effects and handlers it provides."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path

from worker.agent.bindings import load_time
from worker.agent.bindings.asking import Agent
from worker.agent.bindings.catalogue import Catalogue, Sources
from worker.agent.bindings.literal_options import KnownNames
from worker.agent.bindings.lua_hooks import Listeners, misnamed_hooks
from worker.agent.bindings.scripts import Scripts
from worker.agent.bindings.subagents import Subagents, report_dead_child, run_child
from worker.agent.bindings.summaries import SUMMARIES
from worker.agent.config.profiles import Profiles
from worker.agent.models import Models
from worker.agent.models.step import Endpoint
from worker.agent.tools.mcp import McpServers
from worker.agent.tools.python import python_tools
from worker.agent.turn import children
from worker.agent.turn.turn import Services
from worker.bus.client import Bus
from worker.core.chat import Chat
from worker.core.config.file import Config
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import Misuse, SetupError
from worker.core.telemetry.logs import log
from worker.effects.call import Call, Effect
from worker.effects.feature import Builtin, Feature
from worker.effects.http import HttpFeature
from worker.knowledge.bindings import KnowledgeFeature
from worker.lua.program import Program


class AgentFeature(Feature):
    lua_module = Path(__file__).with_name("agent.lua")
    redis_actions = tuple(sorted(Path(__file__).parents[1].glob("*/*.redis.lua")))
    summaries = SUMMARIES

    loaded: Agent
    """The tools, profiles and scripts of the latest load."""

    def __init__(
        self,
        settings: Settings,
        bus: Bus,
        chat: Chat,
        context: KnowledgeFeature,
        http: HttpFeature,
    ) -> None:
        super().__init__(settings, bus)
        self.models = Models(settings)
        self.mcp = McpServers(settings.config)
        self._chat = chat
        self._http = http
        self._context = context
        self._python_tools = python_tools(settings.config)

    @staticmethod
    def read_while_loading(config: Config, folder: Path, name: str, arguments: dict[str, Json]) -> Json:
        return load_time.preview(config, folder, name, arguments)

    def effects(self, program: Program) -> Mapping[str, Effect]:
        config = self.settings.config
        services = Services(self.models, self._chat, Profiles(config, program.folder, self.models.default))
        scripts = Scripts(program, config)
        sources = Sources(self._python_tools, self.mcp, self._context)
        warned: set[str] = set()

        @lru_cache(maxsize=1)
        def at_revision(_revision: int) -> Mapping[str, Effect]:
            catalogue = Catalogue(program, sources, services.profiles, self.bus)
            scripts.check_tool_names(catalogue.names, catalogue.servers)
            self.loaded = Agent(services, catalogue, Listeners(program, config), scripts)
            for doubt in _doubts(self.loaded, program):
                if doubt not in warned:
                    warned.add(doubt)
                    log.warning(doubt)
            return self._effects_of(self.loaded)

        async def perform(name: str, call: Call, arguments: dict[str, Json]) -> Json:
            try:  # a `moonbus run` script may have added tools or hooks since the files were loaded
                effects = at_revision(program.revision)
            except SetupError as error:
                raise Misuse(str(error)) from None
            return await effects[name](call, arguments)

        return {name: partial(perform, name) for name in at_revision(program.revision)}

    def _effects_of(self, agent: Agent) -> Mapping[str, Effect]:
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
            "agent.resolve": lambda call, given: agent.scripts.resolve(call, given["name"], given["args"]),
        }

    def builtins(self) -> Mapping[str, Builtin]:
        return {
            children.EVENT_TYPE: partial(_perform, "agent.child"),
            "slack.reaction": partial(_perform, "agent.rate"),
            "run.failed": report_dead_child,
        }

    @property
    def endpoint(self) -> Endpoint:
        """The model that answers where a handler names neither a model nor a profile."""
        profiles = self._profiles()
        return profiles.get(profiles.default)[1]

    def announce_model(self) -> None:
        """Log which model answers. Raises `SetupError` if somebody chose it and it plainly cannot work.

        The other models get a warning, since a bot may never ask them. Nothing is imported or downloaded.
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

    async def start(self) -> None:
        self.mcp.start()

    async def close(self) -> None:
        await self.mcp.close()
        await self.models.close()

    def _profiles(self) -> Profiles:
        return Profiles(self.settings.config, self.settings.handlers_folder, self.models.default)

    def _problem_of(self, endpoint: Endpoint) -> str | None:
        try:
            self.models.check(endpoint)
        except SetupError as error:
            return str(error)
        return None


def _doubts(agent: Agent, program: Program) -> Iterator[str]:
    """What looks wrong in the files. One such handler is no reason to stop the others."""
    yield from KnownNames.of(agent).faults_under(program.folder)
    for file in program.globals():
        for problem in misnamed_hooks(file.globals, agent.catalogue.servers).values():
            yield f"{file.name}: {problem}"


async def _perform(effect: str, call: Call) -> None:
    await call.effects[effect](call, {})
