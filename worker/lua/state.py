"""The Lua state: its mutex, and the caps on time and memory around each resume."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

from lupa import lua54

from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse, SetupError
from worker.core.files import syntax_hint
from worker.core.function import Function
from worker.core.secrets import mask
from worker.core.telemetry import metrics
from worker.lua import output, pacing, sources
from worker.lua.cpu_clock import CpuClock
from worker.lua.values import Values
from worker.lua.watchdog import Watch

MEGABYTE = 1024 * 1024
STRETCH_SECONDS = 0.5
RUN_SECONDS = 5
RUN_BYTES = 64 * MEGABYTE
STATE_BYTES = 512 * MEGABYTE
SPARE_BYTES = MEGABYTE
"""What a stretch may use however full the state is, so that a leak stops only greedy handlers."""

_STRETCH_FAULT = f"Lua ran for {STRETCH_SECONDS} s without a pause, which is the limit; is a loop endless?"
_RUN_FAULT = f"the run used up its {RUN_SECONDS} s of Lua time; split the work over several events"
_MEMORY_FAULT = f"not enough memory: a run may use {RUN_BYTES // MEGABYTE} MB"
_STATE_FAULT = f"not enough memory: handlers hold {STATE_BYTES // MEGABYTE} MB; does a variable keep growing?"
_ODD_BYTE = re.compile(r"near '<\\\d+>'|unexpected symbol$")  # how Lua shows what is not printable ASCII

Task: TypeAlias = Any
"""A coroutine with its bookkeeping: a Lua table, which `sandbox/tasks.lua` describes."""


@dataclass(slots=True)
class Meter:
    """What one run has used, over all of its coroutines."""

    seconds: float = 0.0
    bytes: int = 0


@dataclass(slots=True)
class Stop:
    """Why a coroutine stopped."""

    kind: Literal["return", "effect", "read", "register"]
    values: list[Json]


class State:
    def __init__(self, modules: Sequence[Path]) -> None:
        self._mutex = threading.Lock()
        self._live_bytes = 0
        self._lua: Any = lua54.LuaRuntime(
            register_eval=False, register_builtins=False, attribute_filter=_no_attributes, max_memory=0
        )
        own = _shipped(tuple(modules))
        shipped = self._lua.table_from(own, recursive=True)
        # Lua's own clock counts all threads. This one stays a private local of `limits.lua`.
        self._sandbox = self._lua.execute(own["sandbox"]["boot"], shipped, time.thread_time)
        self._values = Values(self._lua, self._sandbox["shapes"])
        if fault := self._sandbox["start"](self._values.marker):
            raise SetupError(fault)
        self._files, self._tasks = self._sandbox["files"], self._sandbox["tasks"]
        self._new_task, self._resume = self._tasks["new"], self._tasks["resume"]
        self._cpu_clock, self._watch = CpuClock(), Watch(self._lua)

    def memory_used(self) -> int:
        return int(self._lua.get_memory_used())

    def compile(self, name: str, source: str) -> Function:
        """The file as a function with globals of its own."""
        with self._mutex:
            chunk, fault = self._files["compile"](name, source, sources.keep_callers(source))
        if fault:
            hint = syntax_hint(source, fault) if "near '`'" in fault or _ODD_BYTE.search(fault) else ""
            if not hint and _ODD_BYTE.search(fault):
                hint = "; outside of strings and comments, Lua takes only ASCII"
            raise SetupError(mask(fault) + hint)
        return Function(chunk)

    def add_library(self, name: str, chunk: Function) -> None:
        with self._mutex:
            self._files["add_library"](name, chunk.reference)

    def discarding(self, chunk: Function, name: str | None = None) -> Function:
        """A function that runs the file and returns nothing. `require(name)` then gives its result."""
        with self._mutex:
            return Function(self._files["discarding"](chunk.reference, name))

    def describing(self, chunk: Function, writable: Sequence[str]) -> Function:
        """A function that runs the file and returns its globals and its result."""
        with self._mutex:
            return Function(self._files["describing"](chunk.reference, *writable))

    def functions_of(self, file: str) -> dict[str, Function]:
        with self._mutex:
            found = self._files["functions_of"](file)
            return {name: Function(function) for name, function in sorted(found.items())}

    def shared_names(self) -> set[str]:
        """What every file has without defining it, such as `pairs`, `os` and `os.time`."""
        with self._mutex:
            return set(self._files["shared_names"]().split())

    def functions_changed(self, file: str) -> bool:
        """Whether `functions_of` differs from when this was last asked."""
        with self._mutex:
            return bool(self._files["functions_changed"](file))

    def task(
        self, function: Function, arguments: Sequence[Json], mode: Literal["load", "run", "script"], seed: str
    ) -> Task:
        with self._mutex:
            return self._new_task(function.reference, mode, seed, *map(self._values.to_lua, arguments))

    def answer(self, task: Task, value: Json) -> None:
        with self._mutex:
            task["answer"] = self._values.to_lua(value)

    def refuse(self, task: Task, error: Failure | Misuse | LuaError) -> None:
        if isinstance(error, Failure):
            refusal = {"kind": "failure", "message": error.message, "code": error.code}
        else:
            refusal = {"kind": "misuse" if isinstance(error, Misuse) else "error", "message": str(error)}
        with self._mutex:
            task["refusal"] = self._values.to_lua(refusal)

    def resume(self, task: Task, meter: Meter, now: float, show: Callable[[str], None], used: float) -> Stop:
        """Run the coroutine until it stops, in a stretch that has lasted `used` seconds already."""
        with self._mutex:
            kind, encoded, functions, lines = self._capped(self._resume, task, meter, now, used)
            error = None if kind else self._error(task, meter, now)
            values = self._values.from_lua(encoded, functions) if encoded else []
            if error or lines:
                lines = self._sandbox["take_output"](task)
        if lines:
            output.write(lines, show)
        if error:
            raise error
        return Stop(kind, values)

    def _error(self, task: Task, meter: Meter, now: float) -> LuaError:
        self._tasks["inspect"](task)
        time_fault = _RUN_FAULT if meter.seconds >= RUN_SECONDS else _STRETCH_FAULT
        state_is_full = self._lua.get_memory_used() - meter.bytes > STATE_BYTES - RUN_BYTES
        memory_fault = _STATE_FAULT if state_is_full else _MEMORY_FAULT
        self._capped(self._tasks["unwind"], task, meter, now, used=STRETCH_SECONDS / 2)
        message, traceback = self._tasks["report"](task, time_fault, memory_fault)
        if limit := task["stopped"]:
            metrics.LUA_STOPPED.labels(limit).inc()
        if meter.bytes > RUN_BYTES // 2:
            self._collect(meter, self._lua.get_memory_used())
        return LuaError(mask(message), mask(traceback))

    def _capped(self, enter: Any, task: Task, meter: Meter, now: float, used: float) -> Any:
        """The memory cap is on only in here: under it, lupa aborts the process if it cannot pass a value."""
        lua = self._lua
        seconds = min(STRETCH_SECONDS - used, RUN_SECONDS - meter.seconds)
        before = lua.get_memory_used()
        crowded = before > STATE_BYTES - RUN_BYTES and before > self._live_bytes + RUN_BYTES
        if crowded or meter.bytes > RUN_BYTES // 2:
            before = self._collect(meter, before)
        room = max(min(RUN_BYTES - meter.bytes, STATE_BYTES - before), SPARE_BYTES)
        began = self._cpu_clock.now()
        lua.set_max_memory(before + room)
        self._watch.begin(began + seconds)
        try:
            return enter(task, now, began, seconds, room, meter.bytes > RUN_BYTES)
        finally:
            starved = self._watch.end()
            lua.set_max_memory(0)
            if starved:
                task["stopped"] = task["stopped"] or "time"
            spent = max(self._cpu_clock.now() - began, 0)
            meter.seconds += spent
            meter.bytes = max(0, meter.bytes + lua.get_memory_used() - before)
            pacing.record(spent)

    def _collect(self, meter: Meter, before: int) -> int:
        """Lua cannot tell whose garbage is whose, so the run gets the benefit of the doubt."""
        began = time.thread_time()
        self._lua.gccollect()
        spent = time.thread_time() - began
        meter.seconds += spent
        pacing.record(spent)
        after: int = self._lua.get_memory_used()
        self._live_bytes = after
        meter.bytes = max(0, min(meter.bytes - (before - after), after))
        return after


def _no_attributes(_object: object, name: object, _setting: bool) -> None:
    raise AttributeError(name)


@cache
def _shipped(modules: tuple[Path, ...]) -> dict[str, dict[str, str]]:
    """The sources of our own Lua files, by folder and name."""
    paths = {
        kind: sources.by_module_name(Path(__file__).parent / kind) for kind in ("sandbox", "modules", "lib")
    }
    paths["modules"] |= {path.stem: path for path in modules}
    paths["parts"] = {part.stem: part for path in modules for part in sources.parts_of(path)}
    return {
        kind: {name: path.read_text(encoding="utf-8") for name, path in named.items()}
        for kind, named in paths.items()
    }
