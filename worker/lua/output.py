"""Writes what Lua printed and logged. Lua only collects the lines, since it cannot call Python."""

from collections.abc import Callable

from worker.core import data
from worker.core.secrets import mask
from worker.core.telemetry.logs import log

MAX_MESSAGE_LENGTH = 16_000


def write(lines: str, show: Callable[[str], None]) -> None:
    for level, message, source, fields in data.loads(lines):
        if level == "print":
            show(message)
            continue
        masked = mask(message)  # first, or the cut could leave half a secret
        if len(masked) > MAX_MESSAGE_LENGTH:
            masked = masked[:MAX_MESSAGE_LENGTH] + "…"
        # Nested, so that an author's `event` or `level` cannot pass for ours.
        getattr(log, level)(masked, source=source, **({"fields": fields} if fields else {}))
