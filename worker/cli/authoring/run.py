"""`moonbus run`: one script as a run of its own, on a queue that no other worker serves."""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.bus.queue.private import private_queue
from worker.cli.process import GRACE_SECONDS, INTERRUPTED, stop_on_signal, until_stopped
from worker.core.config.settings import Settings
from worker.core.event import SCRIPT, Event
from worker.core.secrets import mask
from worker.effects.call import Call, Effect
from worker.effects.feature import Builtin, Feature
from worker.lua.program import Program
from worker.operations.connect import open_bus
from worker.runtime.features import create_features, terminal_without_token
from worker.runtime.worker import Worker, log_dead_letter
from worker.slack.terminal.screen import printable

Load = Callable[[Program], Callable[[Call], Awaitable[object]]]


async def run(settings: Settings, file: Path) -> int:
    return await run_alone(settings, lambda program: partial(Call.lua, function=program.script(file)))


async def run_alone(settings: Settings, load: Load) -> int:
    """Run what `load` returns once the handlers are loaded, and return the exit code."""
    stop = stop_on_signal()
    # The script keeps its slot while it waits, so its children need another.
    settings = settings.model_copy(update={"concurrency": settings.concurrency + 1})
    async with open_bus(settings, may_start=True) as shared, private_queue(shared) as bus:
        script = _Script(bus, load, stop)
        worker = Worker(
            bus, [*create_features(settings, bus, terminal_without_token(settings)), script], script.on_dead
        )
        await bus.publish(Event(SCRIPT))
        await until_stopped(stop, [worker.serve(stop, GRACE_SECONDS)])
    return script.exit_code


class _Script(Feature):
    def __init__(self, bus: Bus, load: Load, done: asyncio.Event) -> None:
        super().__init__(bus.settings, bus)
        self.exit_code = INTERRUPTED
        self._load = load
        self._done = done
        self._printed: Counter[str] = Counter()

    def effects(self, program: Program) -> Mapping[str, Effect]:
        self._body = self._load(program)
        return {}

    def builtins(self) -> Mapping[str, Builtin]:
        return {SCRIPT: self._run}

    def on_dead(self, letter: DeadLetter) -> None:
        if not letter.event or letter.event.type != SCRIPT:
            return log_dead_letter(letter)
        print(printable(f"{letter.error}\n{letter.traceback}".strip()), file=sys.stderr)
        return self._end(1)

    async def _run(self, call: Call) -> None:
        seen: Counter[str] = Counter()
        ended = asyncio.Event()

        def print_once(text: str) -> None:
            """An attempt after a passing fault replays the script, and with it what was printed."""
            seen[text] += 1
            if seen[text] > self._printed[text]:
                self._printed[text] += 1
                print(mask(text), flush=True)

        async def script() -> object:
            try:
                return await self._body(replace(call, print=print_once))
            finally:
                ended.set()

        # With a second branch at work, waiting never parks the script. No other worker could resume it.
        await call.scope.gather([script, ended.wait])
        self._end(0)

    def _end(self, exit_code: int) -> None:
        self.exit_code = exit_code
        self._done.set()
