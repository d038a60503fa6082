"""`moonbus console`."""

from contextlib import nullcontext

from worker.cli.probes import probes
from worker.cli.process import stop_on_signal
from worker.console.server import Console
from worker.core.config.settings import Settings
from worker.operations.connect import open_bus
from worker.operations.private_redis import FOLDER


async def console(settings: Settings, port: int) -> None:
    stop = stop_on_signal()
    # Unasked, it must not take the usual metrics port from a worker that starts beside it later.
    is_probed = "metrics_port" in settings.model_fields_set
    async with (
        open_bus(settings, may_start=FOLDER.is_dir(), patient=True) as bus,
        Console(bus, port) as server,
        probes(bus) if is_probed else nullcontext(),
    ):
        print(f"The console is at {server.link()}", flush=True)
        await stop.wait()
