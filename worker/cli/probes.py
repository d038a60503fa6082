"""`/metrics`, `/healthz` and `/readyz` on the metrics port."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from worker.bus.client import Bus
from worker.bus.readiness import write_fault
from worker.cli.gauges import measure_loop_lag, measure_queue
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.serving import health
from worker.core.serving.listener import Listener
from worker.core.telemetry.logs import log


@asynccontextmanager
async def probes(bus: Bus, *checks: health.Check) -> AsyncIterator[None]:
    """Serve them during the block."""
    settings = bus.settings
    routes = [web.get("/metrics", partial(_metrics, bus)), *health.routes(partial(_faults, bus, checks))]
    listener = Listener(routes, max_connections=128, max_bytes=4 * 1024 * 1024, drain_seconds=0.1)
    pulse = asyncio.create_task(measure_loop_lag())
    try:
        if settings.metrics_port:
            await _listen(listener, settings)
        yield
    finally:
        pulse.cancel()
        await listener.close()


async def _faults(bus: Bus, checks: Sequence[health.Check]) -> list[str]:
    if faults := [fault for check in checks for fault in await check()]:
        return faults
    return [fault] if (fault := await write_fault(bus)) else []


async def _listen(listener: Listener, settings: Settings) -> None:
    try:
        await listener.open(settings.host, settings.metrics_port)
    except OSError as error:
        problem = f"cannot listen on {settings.host}:{settings.metrics_port} ({error.strerror})"
        if "metrics_port" in settings.model_fields_set:
            raise SetupError(f"MOONBUS_METRICS_PORT: {problem}") from None
        # Several processes on one machine are normal, and must not need a setting each.
        log.warning(f"no metrics from this process: {problem}; set MOONBUS_METRICS_PORT to another port")


async def _metrics(bus: Bus, _request: web.Request) -> web.Response:
    await measure_queue(bus)
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})
