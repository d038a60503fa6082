"""One loaded set of handler files, and the way to call the functions in them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse, SetupError
from worker.core.folder import Folder
from worker.core.function import Function
from worker.core.telemetry import logs
from worker.lua import pacing, sources
from worker.lua.state import Meter, State, Stop, Task

Read = Callable[[str, dict[str, Json]], Json]

_TEST_PRELUDE = 'require("moonbus.test");'  # on the file's first line, so that the line numbers hold


class Host(Protocol):
    """The world as one Lua coroutine sees it."""

    @property
    def seed(self) -> str: ...

    @property
    def now(self) -> float: ...

    def print(self, text: str) -> None: ...

    async def perform(self, name: str, arguments: dict[str, Json]) -> Json: ...


class Registration(NamedTuple):
    """What a module passed to `kit.register`, and the author's line that made it do so."""

    file: str
    line: int
    value: dict[str, Json]


class File(NamedTuple):
    """What a Lua file defined, as plain data with `Function`s."""

    name: str
    globals: dict[str, Json]
    returned: Json = None


@dataclass(slots=True)
class Begun:
    """A coroutine after its first stretch."""

    task: Task
    meter: Meter
    outcome: Stop | LuaError

    @property
    def returned(self) -> list[Json] | None:
        """Its results, if that was all of it."""
        outcome = self.outcome
        return outcome.values if isinstance(outcome, Stop) and outcome.kind == "return" else None


class Program:
    """Loads the folder's `*.lua` into a fresh state, or raises `SetupError`. It needs no closing.

    `modules` are the files of the modules that features add to the built-in ones.
    `read(name, arguments)` answers the reads that are allowed while a file loads.
    With `on_fault`, a file that does not load is reported there, and the others are still loaded.
    """

    def __init__(
        self,
        files: Folder,
        modules: Sequence[Path],
        read: Read,
        on_fault: Callable[[SetupError], None] | None = None,
    ) -> None:
        self.files = files
        self.folder = folder = files.path
        self.revision = 0
        """Changes when a running script alters what `registered` or `globals` returns."""
        self._read = read
        self._state = State(modules)
        self.memory_used = self._state.memory_used
        self.shared_names = self._state.shared_names
        self._registered: dict[str, list[Registration]] = {}
        self._files: list[str] = []
        for name, path in sources.libraries(folder, files.glob).items():
            with _reporting(on_fault):
                self._state.add_library(name, self.compile(path))
        for path in sources.lua_files(folder, "*", files.glob):
            with _reporting(on_fault):
                self._load(self._state.discarding(self.compile(path), path.stem))
                self._files.append(sources.name_of(path, folder))

    def registered(self, kind: str) -> list[Registration]:
        """By file name, then position."""
        return list(self._registered.get(kind, ()))

    def globals(self) -> list[File]:
        """The handler files in order, then any script, each with the globals that are functions."""
        return [File(name, self._state.functions_of(name)) for name in self._files]

    def load_file(self, path: Path, writable: Sequence[str] = ("agent",)) -> File:
        """Load a file that describes something, such as a scripted agent. Raises `SetupError`.

        The file may assign fields of the modules named in `writable`; they appear among its globals.
        """
        describe = self._state.describing(self.compile(path), writable)
        defined, returned = self._load(describe)
        return File(sources.name_of(path, self.folder), defined, returned)

    def load_tests(self, path: Path) -> None:
        """Load one more file like a handler's, in which `test` and `eval` register. Raises `SetupError`."""
        name = sources.name_of(path, self.folder)
        self._load(self._state.discarding(self._state.compile(name, _TEST_PRELUDE + sources.read(path))))
        self._files.append(name)

    def script(self, path: Path) -> Function:
        """A file as a function, whose top level may use effects and define tools and hooks."""
        function = self.compile(path)
        name = sources.name_of(path, self.folder)
        if name not in self._files:
            self._files.append(name)
        return Function(function.reference, script=name)

    async def call(
        self, function: Function, arguments: Sequence[Json], host: Host, meter: Meter
    ) -> list[Json]:
        """Run `function` as a coroutine and return its results. Raises `LuaError`."""
        task = self._state.task(function, arguments, "script" if function.script else "run", host.seed)
        return await self._drive(task, host, meter, function.script)

    def begin(self, function: Function, argument: Json, seed: str, now: float) -> Begun:
        """Run `function` as far as it gets without a host."""
        task, meter = self._state.task(function, (argument,), "run", seed), Meter()
        try:
            return Begun(task, meter, self._advance(task, meter, now, logs.show))
        except LuaError as error:
            return Begun(task, meter, error)

    async def go_on(self, begun: Begun, host: Host, meter: Meter) -> list[Json]:
        """The rest of a `call`, for a coroutine that has not returned."""
        if isinstance(begun.outcome, LuaError):
            raise begun.outcome
        await self._perform(begun.task, begun.outcome, host)
        return await self._drive(begun.task, host, meter)

    def compile(self, path: Path) -> Function:
        """Raises `SetupError` for a syntax error."""
        return self._state.compile(sources.name_of(path, self.folder), sources.read(path, self.files.read))

    async def _drive(self, task: Task, host: Host, meter: Meter, script: str | None = None) -> list[Json]:
        while True:
            await pacing.rest()
            stop = self._advance(task, meter, host.now, host.print)
            if script and self._state.functions_changed(script):
                self.revision += 1
            if stop.kind == "return":
                return stop.values
            await self._perform(task, stop, host)

    async def _perform(self, task: Task, effect: Stop, host: Host) -> None:
        try:
            self._state.answer(task, await host.perform(*effect.values))
        except (Failure, Misuse, LuaError) as error:
            self._state.refuse(task, error)

    def _load(self, function: Function) -> list[Json]:
        try:
            task = self._state.task(function, (), "load", seed="")
            return self._advance(task, Meter(), time.time(), logs.show).values
        except LuaError as error:
            raise SetupError(error.message) from None

    def _advance(self, task: Task, meter: Meter, now: float, show: Callable[[str], None]) -> Stop:
        """Resume until the coroutine returns or needs an effect, answering what takes no waiting."""
        began = meter.seconds
        while True:
            stop = self._state.resume(task, meter, now, show, meter.seconds - began)
            if stop.kind == "register":
                kind, *registration = stop.values
                self._registered.setdefault(kind, []).append(Registration(*registration))
                self.revision += 1
                self._state.answer(task, None)
            elif stop.kind == "read":
                self._answer_read(task, meter, *stop.values)
            else:
                return stop

    def _answer_read(self, task: Task, meter: Meter, name: str, arguments: dict[str, Json]) -> None:
        began = time.thread_time()
        try:
            self._state.answer(task, self._read(name, arguments))
        except (Failure, Misuse) as error:
            self._state.refuse(task, error)
        meter.seconds += time.thread_time() - began  # or a loop of reads would hardly use up its time


@contextmanager
def _reporting(on_fault: Callable[[SetupError], None] | None) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        if on_fault is None:
            raise
        on_fault(error)
