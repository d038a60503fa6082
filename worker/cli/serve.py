"""`moonbus gateway` and `moonbus worker`."""

import asyncio
import signal
from typing import TYPE_CHECKING

from worker.cli.probes import probes
from worker.cli.process import allow_many_sockets, stop_on_signal, until_stopped
from worker.core.config.settings import Settings
from worker.core.telemetry.logs import log
from worker.operations.connect import open_bus

if TYPE_CHECKING:
    from worker.runtime.worker import Worker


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
    from worker.cli.warm_up import warming_up
    from worker.runtime.features import create_features
    from worker.runtime.worker import Worker

    stop = stop_on_signal()
    async with open_bus(settings, patient=not burst) as bus:
        service = make_ready(Worker(bus, create_features(settings, bus)))
        if burst:
            async with probes(bus, service.faults):
                await until_stopped(stop, [service.serve(stop)], service.drained())
        else:
            async with warming_up(service.releases.own) as loading, probes(bus, service.faults, loading):
                await service.serve(stop)


def make_ready(service: "Worker") -> "Worker":
    """Fit the process to its worker, and say what is loaded. Raises `SetupError` if the model cannot work."""
    from worker.runtime.features import agent_of

    allow_many_sockets()
    own = service.releases.own
    agent_of(own.features).announce_model()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, service.reload)
    log.info("loaded the handlers", folder=own.program.folder, handlers=own.in_lua)
    return service
