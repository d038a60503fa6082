"""Serves the gateway alone, as the child process behind a `Door`."""

import asyncio
import signal

import uvloop
from prometheus_client import start_http_server

from worker.bus.client import Bus
from worker.bus.connection import connect
from worker.core import logs
from worker.core.settings import Settings
from worker.gateway.service import Gateway


async def main():
    settings = Settings.load()
    logs.configure(settings.log_level, readable=False)
    start_http_server(settings.metrics_port, settings.host)
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await Gateway(settings, Bus(connect(settings.redis_url), settings)).serve(stop)


if __name__ == "__main__":
    uvloop.run(main())
