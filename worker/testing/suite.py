"""Runs the tests one by one."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.lua.sources import name_of
from worker.runtime.features import load_program
from worker.testing.cases import cases_in
from worker.testing.isolation import capture_logs, fill_unset_variables, own_bus
from worker.testing.trial import Trial


@dataclass(frozen=True, slots=True)
class Result:
    file: str
    name: str
    faults: list[str]
    """Empty if the test passed."""
    output: list[str]
    """What was printed and logged."""


async def results(settings: Settings, url: str, files: Sequence[Path], match: str) -> AsyncIterator[Result]:
    """Run the tests whose name holds `match`. Raises `SetupError` if the handlers do not load."""
    output = capture_logs()
    fill_unset_variables(settings)
    for path in files:
        program, file = load_program(settings), name_of(path, settings.handlers_folder)
        try:
            cases = cases_in(program, path, "test", match)
        except SetupError as error:
            yield Result(file, "loading the file", [str(error)], [])
            continue
        for case in cases:
            output.clear()
            async with own_bus(settings, url) as bus:
                faults = await Trial(bus, case).run()
            yield Result(file, case.name, faults, list(output))
