"""One test on a worker of its own. The test is a run too, whose extra effects are the functions of `t`."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import filter as matching
from functools import partial

from worker.agent.tools import local
from worker.agent.tools.python import python_tools
from worker.bus.dead_letters import DeadLetter
from worker.bus.queue.upkeep import tick
from worker.bus.releases import Release
from worker.core.data import Json
from worker.core.errors import BacklogFull, Failure, LuaError, Misuse, SetupError, did_you_mean
from worker.core.event import INTERNAL, Event
from worker.core.foreign_json import Table, table
from worker.core.run import Scope
from worker.effects.call import Call, Effect
from worker.effects.feature import Builtin, Feature
from worker.lua.program import Program
from worker.runtime.features import agent_of, create_features, load_program
from worker.runtime.handlers import Handlers
from worker.runtime.worker import Worker
from worker.slack.format import cards
from worker.slack.format.action_ids import CLICK
from worker.slack.forms.fields import Invalid
from worker.slack.inbound.form_waits import FormWaits
from worker.testing.cases import Case
from worker.testing.clock import PausedBus
from worker.testing.events import event_of
from worker.testing.mcp import UnstartedServers
from worker.testing.model import ScriptedModels
from worker.testing.replay import Replayer
from worker.testing.stubs import MODEL, TOOL, Stubs
from worker.testing.workspace import Workspace

_TEST = f"{INTERNAL}test"
_WAKE_OTHERS = ("bus.signal", "bus.lock", "bus.schedule")


class Trial(Feature):
    bus: PausedBus
    timeout_seconds = 60
    runs_real_tools = True
    """Whether a Python or local tool that has no stub is called."""

    def __init__(self, bus: PausedBus, case: Case, release: Release | None = None) -> None:
        """The handlers are those of `release`, or else those on disk."""
        super().__init__(bus.settings, bus)
        self._case = case
        self._stored = release.files if release else None
        self._stubs = Stubs(bus.pass_an_instant)
        self._workspace = Workspace(bus)
        self._scripted = ScriptedModels(self.settings, self._stubs.record_request)
        self._features = [self, *create_features(self.settings, bus, self._workspace)]
        self._agent = agent = agent_of(self._features)
        agent.models, agent.mcp = self._scripted, UnstartedServers(self.settings.config)
        agent.around_tool = partial(self._stubs.around_tool, may_run=self.runs_real_tools)
        self._replayer = Replayer(self._load, self._stubs)
        self._unreported: list[DeadLetter] = []
        self._faults: list[str] = []
        self._done = asyncio.Event()

    async def run(self) -> list[str]:
        """Why the test failed; empty if it passed. Raises `SetupError`."""
        handlers = self._replayer.watch(self._load(self._stored))
        self._worker = Worker(self.bus, self._features, self._on_dead, borrowed=handlers)
        await self.bus.publish(Event(_TEST, time=self.bus.now()))
        alarm = asyncio.get_running_loop().call_later(self.timeout_seconds, self._time_out)
        try:
            await self._worker.serve(self._done, grace=0.1)
        finally:
            alarm.cancel()
        return self._faults

    def effects(self, program: Program) -> Mapping[str, Effect]:
        program.load_tests(self._case.path)
        return {
            "t.advance": self._advance,
            "t.answer": self._answer,
            "t.calls": self._calls,
            "t.config": self._config,
            "t.group": self._group,
            "t.judge": self._judge,
            "t.messages": self._messages,
            "t.model": self._model,
            "t.send": self._send,
            "t.stub": self._stub,
            "t.submit": self._submit,
        }

    def builtins(self) -> Mapping[str, Builtin]:
        return {_TEST: self._test}

    def _load(self, stored: Mapping[str, str] | None) -> Handlers:
        return Handlers(self.settings, self._features, load_program(self.settings, stored=stored))

    async def _test(self, call: Call) -> None:
        # Stubs belong to this state, whatever `t.config` loads later.
        effects = self._stubs.around(call.effects) | {"bus.sleep": self._advance}
        self._own = replace(call, effects=effects)
        settling = {name: partial(self._and_settle, effects[name]) for name in _WAKE_OTHERS}
        body = replace(call, effects=effects | settling, pass_time=self._pass_time)
        if not (function := self._case.function_in(call.program)):
            return self._end("the file does not define it with these handlers")
        try:
            await body.lua(function)
            await self._settle()
        except LuaError as error:
            return self._end(_with_callers(error))
        except Misuse as error:
            return self._end(str(error))
        return self._end()

    def _on_dead(self, letter: DeadLetter) -> None:
        if letter.event and letter.event.type == _TEST:
            self._end(f"{letter.error}\n{letter.traceback}".strip())
        else:
            self._unreported.append(letter)

    def _end(self, *faults: str) -> None:
        self._faults += faults
        self._done.set()

    def _time_out(self) -> None:
        self._end(f"no end after {self.timeout_seconds} s; do events keep causing others?")

    async def _settle(self) -> None:
        """Let the handlers run, and raise at the test's line if one of them failed."""
        await self.bus.idle()
        await tick(self.bus)  # a run reports its dead letter a moment after Redis has it
        letters, self._unreported = self._unreported, []
        if letters:
            raise Misuse("\n".join(["a handler failed:", *(letter.error for letter in letters)]))

    async def _and_settle(self, effect: Effect, call: Call, given: Table) -> Json:
        result = await effect(call, given)
        await self._settle()
        return result

    async def _pass_time(self, wait: Scope, seconds: float) -> None:
        await self._settle()
        await self.bus.advance(seconds, self._worker.releases.own.schedules, self._settle, wait.key)
        self.bus.pass_an_instant()  # the wait's deadline was rounded

    async def _publish(self, event: Event) -> None:
        try:
            await self.bus.publish(event)
        except (ValueError, TypeError, AttributeError, BacklogFull) as error:
            raise Misuse(f"the event cannot be published: {error}") from None
        await self._settle()

    async def _send(self, _call: Call, given: Table) -> Json:
        event = event_of(given["type"], table(given.get("fields")), self.bus.now(), self._workspace)
        await self._publish(event)
        return event.as_table()

    async def _answer(self, _call: Call, given: Table) -> Json:
        if not self._workspace.cards:
            raise Misuse("no approval is open")
        ts, key = next(iter(self._workspace.cards.items()))
        action = {"id": cards.APPROVE if given["approved"] else cards.DENY, "value": key}
        fields = self._workspace.posted[ts] | {"user": given["user"], "action": action}
        await self._publish(Event(CLICK, fields=fields))
        return ts not in self._workspace.cards

    async def _submit(self, _call: Call, given: Table) -> Json:
        """Why the submission did not count, or None."""
        if not self._workspace.forms:
            raise Misuse("no form is open")
        key, user, values = next(iter(self._workspace.forms.values())), given["user"], table(given["values"])
        waits = FormWaits(self.bus, self._workspace.call)
        try:
            names = [field.name for field in (await waits.open_for(key, user)).fields]
            for name in sorted(values.keys() - names):
                raise Misuse(f'the form has no field "{name}"{did_you_mean(name, names)}')
            await waits.submit(key, user, values)
        except (Failure, Invalid) as refusal:
            return str(refusal)
        await self._settle()
        return None

    async def _advance(self, call: Call, given: Table) -> None:
        await self._settle()
        await self.bus.advance(given["seconds"], self._worker.releases.own.schedules, self._settle)
        await call.scope.once("t.advance", None, self.bus.idle)  # the entry sets the test's own os.time

    async def _config(self, _call: Call, given: Table) -> None:
        values = self.settings.config.values
        values["handlers"] = table(values.get("handlers")) | table(given["values"])
        try:
            self._worker.releases.own = self._replayer.watch(self._load(self._stored))
        except SetupError as error:
            raise Misuse(str(error)) from None

    async def _model(self, _call: Call, given: Table) -> None:
        self._scripted.answers += given["answers"]

    async def _judge(self, _call: Call, _given: Table) -> Json:
        raise Misuse("a test has no real model to judge with; move this to handlers/evals/")

    async def _stub(self, call: Call, given: Table) -> None:
        async def stub(scope: Scope, arguments: Table) -> list[Json]:
            return await self._own.at(scope).lua(given["fn"], arguments)

        self._stubs.add(self._known(given["effect"], call), stub)

    async def _calls(self, call: Call, given: Table) -> Json:
        return self._stubs.calls(self._known(given["effect"], call, MODEL))

    async def _group(self, _call: Call, given: Table) -> None:
        self._workspace.groups[given["group"]] = set(given["users"])

    async def _messages(self, _call: Call, _given: Table) -> Json:
        return list(self._workspace.posted.values())

    def _known(self, pattern: str, call: Call, *others: str) -> str:
        """A misspelt name would make "it was never called" true."""
        tools = [*local.NAMES, *(tool.name for tool in python_tools(self.settings.config))]
        names = [*call.effects, *(TOOL + name for name in tools), *others]
        if not matching(names, pattern):
            raise Misuse(f'there is no effect "{pattern}"{did_you_mean(pattern, names)}')
        return pattern


def _with_callers(error: LuaError) -> str:
    """The traceback says nothing new unless the test failed inside a helper."""
    frames = error.traceback.split("\n\t")[2:]
    return "\n".join([error.message, *(f"  called from {frame.partition(': in ')[0]}" for frame in frames)])
