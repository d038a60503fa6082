"""`moonbus check`: prints each fault of the project on a line of its own."""

import re

from worker.checking.faults import Fault
from worker.checking.project import Inspection
from worker.cli.output import print_text
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.telemetry import logs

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
        print_text(_counted(errors, "fault"))
        return 1
    registered = inspection.program.registered
    counts = [_counted(len(registered(kind)), noun) for kind, noun in _COUNTED.items()]
    print_text(f"ok: {', '.join(counts)} in {settings.handlers_folder}")
    return 0


def _distinct(faults: list[Fault]) -> list[Fault]:
    """A misspelt option at a file's top level is found both by loading and by reading."""
    return list({fault.text.partition(" (did you")[0].partition("; ")[0]: fault for fault in faults}.values())


def _place(fault: Fault) -> tuple[str, int]:
    found = re.match(r"(.*?):(\d+): ", fault.text)
    return (found[1], int(found[2])) if found else (fault.text, 0)


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
