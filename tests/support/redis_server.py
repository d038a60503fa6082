"""A real Redis of a test's own. `TEST_REDIS_SERVER` names another binary, such as valkey-server."""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

_ports_given = set()


def free_port():
    """A loopback port below the ephemeral range, so that no outgoing connection takes it meanwhile.

    Seconds may pass before a process listens on it, so each of pytest's workers draws from ports of its own.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(10_000 + worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    while True:
        port = secrets.choice(ports)
        with socket.socket() as probe:
            if port not in _ports_given and probe.connect_ex(("127.0.0.1", port)) != 0:
                _ports_given.add(port)
                return port


def server_binary():
    return os.environ.get("TEST_REDIS_SERVER") or shutil.which("redis-server") or "valkey-server"


class RedisServer:
    def __init__(self, folder, *options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = Redis(
            port=self.port, host="127.0.0.1", decode_responses=True, protocol=2, retry=Retry(NoBackoff(), 1)
        )
        self._options = options
        self._process = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.client.aclose()
        self.kill()

    async def start(self):
        command = [server_binary(), *self._options, "--port", str(self.port), "--bind", "127.0.0.1"]
        with (self.folder / "redis.log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        while self._process.poll() is None:
            try:
                return await self.client.ping()
            except RedisError:
                await asyncio.sleep(0.01)
        raise AssertionError((self.folder / "redis.log").read_text())

    def kill(self):
        self._process.kill()
        self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)


VOLATILE = ("--save", "")
DURABLE = ("--save", "", "--appendonly", "yes", "--appendfsync", "always")
