"""Metrics that are measured rather than counted: the state of the queue, and of the event loop."""

import asyncio
import math
import time

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.bus.queue.census import CLASSES, STATES, Census
from worker.core.telemetry import metrics

_CENSUS_SECONDS = 2
_PULSE_SECONDS = 0.25


async def measure_queue(bus: Bus) -> None:
    """Called at each scrape, in gateways too, so that a backlog shows even when no worker is alive."""
    try:
        async with asyncio.timeout(_CENSUS_SECONDS):
            census = await Census.take(bus)
    except (RedisError, TimeoutError):
        census = None
    metrics.REDIS_UP.set(census is not None)
    for state in STATES:
        metrics.QUEUED.labels(state).set(census.events[state] if census else math.nan)
    for name in CLASSES:
        counts = census.classes[name] if census else {}
        metrics.OLDEST_BY_CLASS.labels(name).set(counts.get("oldest_waiting_seconds", math.nan))
        for state in ("ready", "running"):
            metrics.BY_CLASS.labels(name, state).set(counts.get(state, math.nan))
    for gauge, field in (
        (metrics.BACKLOG, "backlog"),
        (metrics.OLDEST_WAITING, "oldest_waiting_seconds"),
        (metrics.OLDEST_RUNNING, "oldest_running_seconds"),
        (metrics.TIMERS, "timers"),
        (metrics.DEAD_WAITING, "dead_letters"),
    ):
        gauge.set(getattr(census, field) if census else math.nan)
    metrics.WORKERS.set(len(census.workers) if census else math.nan)
    metrics.BACKLOG_LIMIT.set(bus.settings.max_backlog)


async def measure_loop_lag() -> None:
    while True:
        due = time.monotonic() + _PULSE_SECONDS
        await asyncio.sleep(_PULSE_SECONDS)
        metrics.LOOP_LAG.observe(max(time.monotonic() - due, 0))
