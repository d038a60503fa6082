"""Logs go to stderr: JSON lines, or readable ones on a terminal. Known secrets are masked."""

import logging
import sys
from collections.abc import MutableMapping
from contextvars import ContextVar
from typing import Any

import structlog

from worker.core import data
from worker.core.event import Event
from worker.core.secrets import mask_all

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()

handling: ContextVar[tuple[Event, str | None] | None] = ContextVar("handling", default=None)
"""The event and handler that log lines are about. It is set for every event, and read only for a line."""


def show(text: str) -> None:
    """Where Lua's `print` goes in a worker."""
    log.info(text)  # looked up now: at import, logging is not configured yet and would mask nothing


def configure(level: str, *, readable: bool) -> None:
    renderer: structlog.typing.Processor = _json
    if readable:
        renderer = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), event_key="message")
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            _name_the_event,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S" if readable else "iso", utc=not readable),
            structlog.processors.format_exc_info,
            structlog.processors.EventRenamer("message"),
            _mask_values,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_FromLibraries()], force=True)


class _Stderr:
    """Looks `sys.stderr` up on each line, because the terminal chat replaces it while it prompts."""

    def write(self, line: str) -> None:
        sys.stderr.write(line + "\n")
        sys.stderr.flush()

    debug = info = warning = error = critical = write


class _FromLibraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING
        log.log(level, record.getMessage(), logger=record.name, exc_info=record.exc_info)


def _name_the_event(_logger: object, _level: str, line: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if not (current := handling.get()):
        return line
    event, handler = current
    about = {"event_id": event.id, "type": event.type, "thread": event.thread}
    return about | ({"handler": handler} if handler else {}) | dict(line)


def _mask_values(_logger: object, _level: str, line: MutableMapping[str, Any]) -> dict[str, Any]:
    return {key: mask_all(value) for key, value in line.items()}


def _json(_logger: object, _level: str, line: MutableMapping[str, Any]) -> str:
    return data.dumps(line)
