"""Loads a project as a worker and a gateway would, going on past each fault to find the next."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from redis.asyncio import Redis

from worker.agent.bindings.feature import AgentFeature
from worker.agent.bindings.lua_hooks import misnamed_hooks
from worker.agent.models.address import ModelSetupError
from worker.bus.client import Bus
from worker.checking import api, code, config, event_types, filters, variables
from worker.checking.faults import Fault, key_in
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.foreign_json import table
from worker.gateway.service import Gateway
from worker.lua import sources
from worker.lua.outline import CallSite, Outline
from worker.operations.rights import idle_rules, may_be_idle
from worker.runtime.features import agent_of, create_features, load_program
from worker.runtime.handlers import Handlers
from worker.runtime.schedule import Schedule


class Inspection:
    def __init__(self, settings: Settings) -> None:
        self.faults: list[Fault] = []
        self._settings = settings
        self._folder = settings.handlers_folder
        self._is_whole = True
        """Whether everything loaded. Otherwise a name may be unknown only because its file is broken."""
        self.faults += config.misspelt_variables(settings.config)
        self.faults += config.foreign_tables(settings.config)
        self.faults += config.unset_variables(settings.config)
        self.program = load_program(settings, self._broken)
        self._inspect()

    def _inspect(self) -> None:
        outlines = dict(self._outlines())
        public = api.modules().keys() - {api.TESTS}
        calls = [(file, call) for file, outline in outlines.items() for call in outline.calls(public)]
        for file, call in calls:
            self.faults += code.misused_api(file, call)
        shared = self.program.shared_names()
        for file, outline in outlines.items():
            self.faults += variables.undefined(file, outline, shared, public)
        for handler in self.program.registered("handler"):
            self.faults += filters.idle_conditions(handler)
        emits = [call.arguments for _, call in calls if (call.module, call.function) == ("bus", "emit")]
        emitted = {arguments[0].string or "" for arguments in emits if arguments}
        self.faults += event_types.unknown_types(self.program.registered("handler"), emitted)
        servers = table(self._settings.config.values.get("mcp"))
        for each in self.program.globals():
            for name, problem in misnamed_hooks(each.globals, servers).items():
                line = outlines[each.name].line_of(name)
                self.faults.append(Fault(f"{each.name}:{line}: {problem}", is_certain=False))
        for cron in self.program.registered("cron"):
            try:
                Schedule.of("", cron)
            except SetupError as error:
                self.faults.append(Fault.of(error))
        if agent := self._wire():
            self._check_names(agent, calls)
            self._check_model(agent)
            self.faults += map(Fault.of, agent.logins.servers.faults())
            self._check_rights(agent)

    def _broken(self, error: SetupError) -> None:
        self.faults.append(Fault.of(error))
        self._is_whole = False

    def _outlines(self) -> Iterator[tuple[str, Outline]]:
        """The name and outline of every file that compiles, including scripted agents and tests."""
        for path in sources.lua_files(self._folder, "**/*"):
            if path.relative_to(self._folder).parts[0] in ("knowledge", "skills"):
                continue
            try:
                self.program.compile(path)
            except SetupError as error:
                self.faults.append(Fault.of(error))
            else:
                yield sources.name_of(path, self._folder), Outline(sources.read(path))

    def _wire(self) -> AgentFeature | None:
        bus = Bus(Redis(), self._settings)  # it connects on first use, and there is none
        with suppress(SetupError):
            while True:
                try:
                    Gateway.check(self._settings)
                    features = create_features(self._settings, bus)
                    Handlers(self._settings, features, self.program)
                    return agent_of(features)
                except SetupError as error:
                    self.faults.append(Fault.of(error))
                    self._do_without(error)
        return None

    def _do_without(self, error: SetupError) -> None:
        """Take what the error is about out of the config, or raise it again."""
        key, values = key_in(str(error)), self._settings.config.values
        if ": unknown key" not in str(error):
            key, self._is_whole = key[:2], False
        for part in key[:-1]:
            values = table(values.get(part))
        if not key or key[-1] not in values:
            raise error
        del values[key[-1]]

    def _check_names(self, agent: AgentFeature, calls: list[tuple[str, CallSite]]) -> None:
        keys = table(self._settings.config.values.get("handlers"))
        # These may define their own.
        tests = tuple(sources.name_of(self._folder / name, self._folder) + "/" for name in ("tests", "evals"))
        for file, call in calls:
            for fault in () if file.startswith(tests) else code.unknown_names(file, call, agent.known, keys):
                if self._is_whole or "did you mean" in fault.text:
                    self.faults.append(fault)

    def _check_rights(self, agent: AgentFeature) -> None:
        """This is the one check that may start MCP servers, so it waits until their settings are sound."""
        config, tools = self._settings.config, agent.known.tools
        is_unsound = bool(agent.known.servers) and any(fault.is_certain for fault in self.faults)
        if self._is_whole and not is_unsound and may_be_idle(config, tools):
            idle = asyncio.run(idle_rules(config, tools))
            self.faults += [Fault.of(rule.message, is_certain=rule.is_certain) for rule in idle]

    def _check_model(self, agent: AgentFeature) -> None:
        try:
            agent.models.check(agent.endpoint)
        except ModelSetupError as error:  # a check in CI has no keys
            self.faults.append(Fault(f"the model: {error}", is_certain=False))
