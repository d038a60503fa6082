"""The tools, hooks and scripted agents that one set of handler files defines."""

from collections.abc import Iterator
from dataclasses import dataclass

from worker.agent.bindings.catalogue import Catalogue, Sources
from worker.agent.bindings.literal_options import KnownNames
from worker.agent.bindings.lua_hooks import LuaHooks, misnamed_hooks
from worker.agent.bindings.scripts import Scripts
from worker.agent.config.profiles import Profiles
from worker.agent.turn.hooks import Hooks
from worker.agent.turn.request import TurnRequest
from worker.agent.turn.toolbox import Toolbox
from worker.bus.client import Bus
from worker.core.asker import Asker
from worker.core.data import Json
from worker.core.errors import Misuse, SetupError
from worker.core.function import Function
from worker.core.run import Scope
from worker.core.telemetry.logs import log
from worker.effects.call import Call
from worker.lua.program import Program


@dataclass(frozen=True, slots=True)
class LuaCode:
    """Implements `turn.surroundings.HandlerCode`."""

    asking: Call
    catalogue: Catalogue
    lua_hooks: LuaHooks

    def hooks(self, session: str) -> Hooks:
        return self.lua_hooks.for_session(self.asking, session)

    async def toolbox(self, request: TurnRequest) -> Toolbox:
        toolbox, scope = await self.catalogue.toolbox(self.asking, request), self.asking.scope
        if request.gate.rights.rules:
            toolbox.add_other_names()
            if not scope.child("start").is_recorded:  # a resumed turn offers what it began with
                await toolbox.bar(request.gate, Asker.of(scope.event), request.options.tools)
        return toolbox

    async def call(self, function: Function, scope: Scope, argument: Json) -> list[Json]:
        return await self.asking.at(scope).lua(function, argument)


class Definitions:
    def __init__(self, program: Program, sources: Sources, profiles: Profiles, bus: Bus) -> None:
        """Raises `SetupError`."""
        self._program, self._sources, self._profiles, self._bus = program, sources, profiles, bus
        self._config = bus.settings.config
        self._warned: set[str] = set()
        self.scripts = Scripts(program, self._config)
        self._read()

    def code_for(self, call: Call) -> LuaCode:
        """A `moonbus run` script may define tools and hooks as it goes, so those are read again if it has."""
        if self._revision != self._program.revision:
            try:
                self._read()
            except SetupError as error:
                raise Misuse(str(error)) from None
        return LuaCode(call, self._catalogue, self._hooks)

    def _read(self) -> None:
        catalogue = self._catalogue = Catalogue(self._program, self._sources, self._profiles, self._bus)
        self.known = KnownNames(catalogue.names, catalogue.servers, self._profiles.all, self.scripts.by_name)
        self._hooks = LuaHooks(self._program, self._config)
        if not self._program.files.is_stored:  # the names in a stored release were checked when it was made
            self._check_names()
        self._revision = self._program.revision

    def _check_names(self) -> None:
        self.scripts.check_tool_names(self.known.tools, self.known.servers)
        for doubt in self._doubts():
            if doubt not in self._warned:
                self._warned.add(doubt)
                log.warning(doubt)

    def _doubts(self) -> Iterator[str]:
        """What looks wrong in the files. One such handler is no reason to stop the others."""
        yield from self.known.faults_under(self._program.folder)
        for file in self._program.globals():
            for problem in misnamed_hooks(file.globals, self.known.servers).values():
                yield f"{file.name}: {problem}"
