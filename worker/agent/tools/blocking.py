"""Runs blocking tools without letting one that hangs hurt anything else."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from worker.core.errors import Failure

T = TypeVar("T")

MAX_THREADS = 512
_free = threading.Semaphore(MAX_THREADS)


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, whose few threads DNS look-ups need, and which would delay the exit."""
    if not _free.acquire(blocking=False):
        raise Failure(f"{MAX_THREADS} blocking tool calls are still running; try again later", "busy")
    future: Future[T] = Future()

    def run() -> None:
        try:
            if future.set_running_or_notify_cancel():
                future.set_result(work())
        except StopIteration:  # which asyncio cannot carry
            future.set_exception(RuntimeError("the function raised StopIteration"))
        except BaseException as error:
            future.set_exception(error)
        finally:
            _free.release()

    threading.Thread(target=run, name="tool", daemon=True).start()
    return await asyncio.wrap_future(future)
