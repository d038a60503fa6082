"""Saying no: to the sender at once, and in the log without flooding it."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis.exceptions import RedisError

from worker.core.errors import BacklogFull
from worker.core.telemetry import metrics, tracing
from worker.core.telemetry.logs import log

PUBLISH_SECONDS = 2.5
"""Slack waits three seconds for an answer, and PagerDuty five."""
QUIET_SECONDS = 30


class Refusal(Exception):
    """A delivery that was not taken. Senders retry a 5xx status and give up on a 4xx."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


@asynccontextmanager
async def publishing(source: str, traceparent: str | None = None) -> AsyncIterator[None]:
    """Surrounds the work on one verified delivery, whose trace starts here."""
    span = tracing.tracer and tracing.tracer.begin(f"publish {source}", {}, "producer", traceparent)
    status = None
    try:
        async with _in_time():
            yield
    except Refusal as refusal:
        status = str(refusal.status)
        raise
    finally:
        if span:
            span.end(status)


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    """Bounds the work, and turns the bus's faults into refusals."""
    try:
        async with asyncio.timeout(PUBLISH_SECONDS):
            yield
    except TimeoutError:
        raise Refusal(503, f"Redis did not answer within {PUBLISH_SECONDS} s; try again") from None
    except BacklogFull as error:
        raise Refusal(503, f"{error}; try again") from None
    except (RedisError, OSError) as error:
        # The error's text names Redis's address, which is none of the sender's business.
        raise Refusal(503, f"Redis cannot take the event ({type(error).__name__}); try again") from error
    except ValueError as error:
        raise Refusal(400, str(error)) from None


class SparseLog:
    """Logs each kind of trouble at most once in `QUIET_SECONDS`, with the number of lines left out.

    A kind comes from our code, never from a request, which keeps their number small.
    """

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}
        self._left_out: Counter[str] = Counter()

    def warn(self, kind: str, message: str, **fields: object) -> None:
        if time.monotonic() < self._quiet_until.get(kind, 0):
            self._left_out[kind] += 1
            return
        self._quiet_until[kind] = time.monotonic() + QUIET_SECONDS
        if left_out := self._left_out.pop(kind, 0):
            fields["similar_since_last"] = left_out
        log.warning(message, **fields)

    def refused(self, source: str, refusal: Refusal) -> None:
        metrics.DELIVERIES.labels(source, str(refusal.status)).inc()
        cause = {"cause": str(refusal.__cause__)} if refusal.__cause__ else {}
        message = f"refused a delivery: {refusal.reason}"
        self.warn(f"{source}:{refusal.status}", message, source=source, status=refusal.status, **cause)
