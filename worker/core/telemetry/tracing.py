"""OpenTelemetry traces. While they are off, no tracer is imported and each use costs one comparison.

Spans carry names, counts and failure codes, never what people, models or tools wrote.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from structlog.contextvars import bind_contextvars

from worker.core.telemetry.logs import log

if TYPE_CHECKING:
    from worker.core.telemetry.otel import Tracer

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_FLUSH_SECONDS = 2

tracer: "Tracer | None" = None


def wanted() -> bool:
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    return any(os.environ.get(name, "").strip() for name in _ENDPOINTS) and not disabled


@contextmanager
def exporting() -> Iterator[None]:
    """Send spans during the block, if the environment names a collector."""
    global tracer
    if wanted():
        try:
            from worker.core.telemetry.otel import Tracer

            tracer = Tracer()
        except ImportError:
            log.warning('no traces: they need the "otel" extra (in the clone: pip install ".[otel]")')
        except ValueError as error:  # a bot without traces is better than no bot
            log.warning(f"no traces: an OTEL_ variable is wrong: {error}")
    try:
        yield
    finally:
        if tracer:
            # The SDK would wait half a minute for a collector that is down.
            flush = threading.Thread(target=tracer.close, daemon=True)
            flush.start()
            flush.join(_FLUSH_SECONDS)


def current() -> str | None:
    """The W3C `traceparent` of the span that is open here."""
    return tracer.traceparent() if tracer else None


def trace_id() -> str | None:
    traceparent = current()
    return traceparent and traceparent.split("-")[1]


def tag_logs() -> None:
    """Put the open span's trace id on this task's log lines."""
    bind_contextvars(trace_id=trace_id())
