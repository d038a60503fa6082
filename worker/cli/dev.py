"""`moonbus dev`: gateway, worker and console in one process, and without Slack the playground too."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from watchfiles import awatch

from worker.bus.client import Bus
from worker.bus.queue.private import private_queue
from worker.cli.probes import probes
from worker.cli.process import stop_on_signal, until_stopped
from worker.cli.serve import make_ready
from worker.console.playground.echo import EchoingApi
from worker.console.playground.playground import Playground
from worker.console.playground.section import PATH, section_of
from worker.console.playground.workspace import Workspace
from worker.console.server import PORT, Console, PortTaken
from worker.core.config.settings import Settings
from worker.core.telemetry.logs import log
from worker.gateway.service import Gateway
from worker.operations.connect import open_bus
from worker.runtime.features import create_features
from worker.runtime.worker import Worker

_GRACE_SECONDS = 4


async def dev(settings: Settings) -> None:
    stop = stop_on_signal()
    async with open_bus(settings, may_start=True) as bus, _workers(bus) as (worker, playground):
        gateways = [Gateway(settings, bus)] if Gateway.configured(settings) else []
        if not gateways:
            log.info("no Slack or webhook credentials are set, so there is no gateway; try `moonbus emit`")
        async with _console(bus, playground), probes(bus, worker.faults, *(each.faults for each in gateways)):
            services = [worker.serve(stop, _GRACE_SECONDS), *(each.serve(stop) for each in gateways)]
            services += [playground.serve(stop)] if playground else []
            await until_stopped(stop, services, _reload_on_save(settings, worker))


@asynccontextmanager
async def _workers(bus: Bus) -> AsyncIterator[tuple[Worker, Playground | None]]:
    """The worker of the shared queue, and the playground unless the bot can reach Slack."""
    if bus.settings.slack_bot_token:
        features = create_features(bus.settings, bus)
        yield make_ready(Worker(bus, features, defers=True)), None
        return
    workspace = Workspace()
    features = create_features(bus.settings, bus, EchoingApi(workspace))
    async with private_queue(bus) as queue:
        playground = Playground(queue, workspace, features)  # first, since the metrics follow the last worker
        worker = Worker(bus, features, playground.on_dead, defers=True, on_reload=playground.on_reload)
        yield make_ready(worker), playground


@asynccontextmanager
async def _console(bus: Bus, playground: Playground | None) -> AsyncIterator[None]:
    section = section_of(playground)
    async with AsyncExitStack() as stack:
        try:
            console = await stack.enter_async_context(Console(bus, PORT, section))
        except PortTaken:  # such as by another `dev`
            console = await stack.enter_async_context(Console(bus, 0, section))
        name, path = ("playground", PATH) if playground else ("console", "/")
        print(f"The {name} is at {console.link(path)}", flush=True)
        yield


async def _reload_on_save(settings: Settings, worker: Worker) -> None:
    config = settings.config.path.resolve()

    async def watch(folder: Path, **options: Any) -> None:
        async for _ in awatch(folder, step=30, **options):
            worker.reload()

    # Editors save by replacing a file, so it is the config's folder that must be watched.
    await asyncio.gather(
        watch(settings.handlers_folder),
        watch(config.parent, recursive=False, watch_filter=lambda _, path: Path(path) == config),
    )
