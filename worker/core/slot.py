"""What an effect may know of the slot that its run occupies."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

from worker.core.telemetry import waits


class Slot(NamedTuple):
    job_id: str
    """The same when the job comes back, on any worker."""
    is_urgent: bool
    lent: Callable[[], AbstractAsyncContextManager[None]]
    """Lets another job use the slot meanwhile."""


current: ContextVar[Slot | None] = ContextVar("slot", default=None)


async def sleep_without_slot(seconds: float) -> None:
    """For work that would lose its progress if it handed its event back with `Retry`."""
    slot = current.get()
    with waits.counted():
        async with slot.lent() if slot else nullcontext():
            await asyncio.sleep(seconds)
