"""The commands that keep running: `gateway`, `worker`, and `dev`, which is both."""

import asyncio
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worker.bus.client import Bus
from worker.cli.probes import probes
from worker.cli.process import allow_many_sockets, stop_on_signal, until_stopped
from worker.core.config.settings import Settings
from worker.core.telemetry.logs import log
from worker.operations.connect import open_bus

if TYPE_CHECKING:
    from worker.runtime.worker import Worker

_DEV_GRACE_SECONDS = 4


async def gateway(settings: Settings) -> None:
    from worker.gateway.service import Gateway

    stop = stop_on_signal()
    # A reload is often sent to all of a bot's processes, and by default it would kill this one.
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGHUP, log.warning, "a gateway has nothing to reload; restart it to apply [slack]"
    )
    async with open_bus(settings, patient=True, finishes_work=False) as bus:
        service = Gateway(settings, bus)
        async with probes(bus, service.faults):
            await service.serve(stop)


async def worker(settings: Settings, burst: bool) -> None:
    stop = stop_on_signal()
    async with open_bus(settings, patient=not burst) as bus:
        service = _load_worker(bus, trying_out=False)
        async with probes(bus, service.faults):
            await until_stopped(stop, [service.serve(stop)], *([service.drained()] if burst else []))


async def dev(settings: Settings) -> None:
    from worker.gateway.service import Gateway

    stop = stop_on_signal()
    async with open_bus(settings, may_start=True) as bus:
        service = _load_worker(bus, trying_out=True)
        gateways = [Gateway(settings, bus)] if Gateway.configured(settings) else []
        if not gateways:
            log.info("no Slack or webhook credentials are set, so there is no gateway; try `moonbus emit`")
        async with probes(bus, service.faults, *(each.faults for each in gateways)):
            services = [service.serve(stop, _DEV_GRACE_SECONDS), *(each.serve(stop) for each in gateways)]
            await until_stopped(stop, services, _reload_on_save(settings, service))


def _load_worker(bus: Bus, *, trying_out: bool) -> "Worker":
    from worker.runtime.features import agent_of, create_features, terminal_without_token
    from worker.runtime.worker import Worker

    allow_many_sockets()
    terminal = terminal_without_token(bus.settings) if trying_out else None
    features = create_features(bus.settings, bus, terminal)
    service = Worker(bus, features, defers=trying_out)
    agent_of(features).announce_model()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, service.reload)
    log.info("loaded the handlers", folder=bus.settings.handlers_folder, handlers=service.releases.own.in_lua)
    return service


async def _reload_on_save(settings: Settings, service: "Worker") -> None:
    from watchfiles import awatch

    config = settings.config.path.resolve()

    async def watch(folder: Path, **options: Any) -> None:
        async for _ in awatch(folder, step=30, **options):
            service.reload()

    # Editors save by replacing a file, so it is the config's folder that must be watched.
    await asyncio.gather(
        watch(settings.handlers_folder),
        watch(config.parent, recursive=False, watch_filter=lambda _, path: Path(path) == config),
    )
