"""Finds the tests and runs them one by one, each in a namespace that no bot uses."""

import os
from collections.abc import AsyncIterator, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structlog

from worker.bus.connection import connect, disconnect
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.event import new_id
from worker.lua.sources import lua_files, name_of
from worker.runtime.features import load_program
from worker.testing.clock import PausedBus
from worker.testing.trial import Trial


@dataclass(frozen=True, slots=True)
class Result:
    file: str
    name: str
    faults: list[str]
    """Empty if the test passed."""
    output: list[str]
    """What was printed and logged."""


def test_files(folder: Path) -> list[Path]:
    return [path for path in lua_files(folder, "**/*") if path.stem.lower().endswith("_test")]


async def results(settings: Settings, url: str, files: Sequence[Path], match: str) -> AsyncIterator[Result]:
    """Run the tests whose name holds `match`. Raises `SetupError` if the handlers do not load."""
    folder, output = settings.handlers_folder, _capture_logs()
    for variable in settings.config.variables():  # a CI job should not need the bot's credentials
        os.environ.setdefault(variable, f"https://{variable.lower()}.invalid")  # fits a URL too
    for path in files:
        program, file = load_program(settings), name_of(path, folder)
        try:
            program.load_tests(path)
        except SetupError as error:
            yield Result(file, "loading the file", [str(error)], [])
            continue
        for position, test in enumerate(program.registered("test")):
            if match.casefold() in test.value["name"].casefold():
                output.clear()
                faults = await _run(settings, url, path, position)
                yield Result(file, test.value["name"], faults, list(output))


async def _run(settings: Settings, url: str, path: Path, position: int) -> list[str]:
    # The test itself takes a slot.
    apart = {"namespace": (namespace := f"moonbus-test-{new_id()}"), "concurrency": settings.concurrency + 1}
    redis = connect(url, namespace)  # in a cluster, each namespace may be on another node
    bus = PausedBus(redis, settings.model_copy(update=apart, deep=True))
    try:
        return await Trial(bus, path, position).run()
    finally:
        await bus.delete_keys(bus.home)
        await disconnect(redis)


def _capture_logs() -> list[str]:
    lines: list[str] = []

    def keep(_logger: object, level: str, line: MutableMapping[str, Any]) -> str:
        if not line.get("replay"):
            fields = line.get("fields") or line.get("error")
            lines.append(f"{level}: {line['event']}" + (f" {data.dumps(fields)}" if fields else ""))
        raise structlog.DropEvent

    structlog.configure(processors=[structlog.contextvars.merge_contextvars, keep])
    return lines
