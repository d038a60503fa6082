"""Tells the run record how much of an effect was spent waiting out a rate limit or an outage."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from worker.core.data import Json

note: ContextVar[dict[str, Json] | None] = ContextVar("note", default=None)
"""What the record will say of the effect that is under way."""


@contextmanager
def counted() -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    finally:
        if (facts := note.get()) is not None:
            facts["waited"] = round(facts.get("waited", 0) + time.monotonic() - started, 6)
