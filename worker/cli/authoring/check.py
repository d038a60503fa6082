"""`moonbus check`: prints each fault of the project on a line of its own."""

import asyncio
import re
from contextlib import suppress

from worker.bus.queue.census import count_parked
from worker.checking.faults import Fault
from worker.checking.project import Inspection
from worker.cli.output import counted, print_text
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.telemetry import logs
from worker.operations.connect import open_bus
from worker.operations.releases import parked_apart_from
from worker.runtime.handlers import release_on_disk

_REDIS_SECONDS = 5
_COUNTED = {"handler": "handler", "cron": "schedule", "tool": "tool"}


def check() -> int:
    logs.configure("error", readable=True)
    try:
        settings = Settings.load()
        inspection = Inspection(settings)
    except SetupError as error:
        print_text(str(Fault.of(error)))
        return 1
    faults = sorted(_distinct(inspection.faults), key=_place)
    for fault in faults:
        print_text(str(fault))
    if errors := sum(fault.is_certain for fault in faults):
        print_text(counted(errors, "fault"))
        return 1
    registered = inspection.program.registered
    counts = [counted(len(registered(kind)), noun) for kind, noun in _COUNTED.items()]
    print_text(f"ok: {', '.join(counts)} in {settings.handlers_folder}")
    return 0


async def tell_of_parked_runs(settings: Settings) -> None:
    """Says nothing where there is no Redis, which a check does not need."""
    logs.configure("error", readable=True)
    with suppress(SetupError, TimeoutError):
        async with asyncio.timeout(_REDIS_SECONDS), open_bus(settings) as bus:
            if not await count_parked(bus):
                return
            others, unstamped = await parked_apart_from(bus, release_on_disk(settings).id)
        if others:
            print_text(
                f"{counted(others, 'parked run')} on other releases: each ends on the code that it began on"
            )
        if unstamped:
            print_text(
                f"{counted(unstamped, 'parked run')} from version 0.1.0: each goes on with the current files"
            )


def _distinct(faults: list[Fault]) -> list[Fault]:
    """A misspelt option at a file's top level is found both by loading and by reading.

    A line with a fault gets no warning, which would mostly be that fault's echo.
    """
    faulty = {_place(fault) for fault in faults if fault.is_certain}
    faults = [fault for fault in faults if fault.is_certain or _place(fault) not in faulty]
    return list({fault.text.partition(" (did you")[0].partition("; ")[0]: fault for fault in faults}.values())


def _place(fault: Fault) -> tuple[str, int]:
    found = re.match(r"(.*?):(\d+): ", fault.text)
    return (found[1], int(found[2])) if found else (fault.text, 0)
