"""A gateway process with no worker behind it, so that what it published stays in Redis to be read."""

import asyncio
import inspect
import json
import signal
import socket
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import aiohttp

from tests.support import webhooks
from tests.support.slack_events import SIGNING_SECRET, SlackSender
from tests.support.socket_mode import BOT_TOKEN, SocketSlack
from worker.bus.connection import connect

ROOT = Path(__file__).parent.parent.parent


async def until(condition):
    """The first true result of `condition`, which may be async."""
    async with asyncio.timeout(60):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.02)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def end(process):
    if process.returncode is None:
        process.terminate()
    return await process.wait()


class DoorRedis:
    """A Redis of the door's own, since tests stop it and freeze it."""

    def __init__(self, folder):
        self.socket = folder / "redis.sock"

    async def start(self):
        options = "--port", "0", "--unixsocket", self.socket, "--save", "", "--logfile", "redis.log"
        self._process = await asyncio.create_subprocess_exec("redis-server", *options, cwd=self.socket.parent)
        await until(self.socket.exists)

    async def stop(self):
        await end(self._process)

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


@asynccontextmanager
async def opened(config="", **variables):
    """A door with every credential but the app token. An empty variable counts as not set."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short enough for a socket's path
        (folder / "moonbus.toml").write_text(config)
        door = Door(folder, await stack.enter_async_context(SocketSlack()))
        await door.server.start()
        stack.push_async_callback(door.server.stop)
        stack.push_async_callback(door.redis.aclose)
        with (folder / "gateway.log").open("w") as log:
            door.process = await asyncio.create_subprocess_exec(
                sys.executable,
                "-m",
                "tests.support.door_process",
                cwd=folder,
                env=door.env | variables,
                stderr=log,
            )
        stack.push_async_callback(end, door.process)
        await until(lambda: "is listening" in door.log() or door.process.returncode is not None)
        assert door.process.returncode is None, door.log()
        yield door


class Door:
    def __init__(self, folder, api):
        port, metrics_port = free_port(), free_port()
        self.folder = folder
        self.api = api
        self.server = DoorRedis(folder)
        self.url = f"http://127.0.0.1:{port}"
        self.metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        self.slack = SlackSender(self.url)
        self.env = {
            "PYTHONPATH": str(ROOT),
            "REDIS_URL": f"unix://{self.server.socket}",
            "PORT": str(port),
            "MOONBUS_METRICS_PORT": str(metrics_port),
            "MOONBUS_SLACK_API_URL": api.url,
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_SIGNING_SECRET": SIGNING_SECRET,
            **webhooks.CREDENTIALS,
        }
        self.redis = connect(self.env["REDIS_URL"])

    def key(self, name):
        return "{moonbus}:" + name

    def log(self):
        return (self.folder / "gateway.log").read_text()

    async def deliver(self, *payloads):
        """Send Slack payloads one by one, expect each to be acknowledged, and return the new events."""
        for payload in payloads:
            answer = await self.slack.send(payload)
            assert answer.status == 200, answer
        return await self.events()

    async def notify(self, route, *payloads):
        """The same for webhooks."""
        for payload in payloads:
            answer = await webhooks.send(self.url, route, payload)
            assert answer.status == 200, answer
        return await self.events()

    async def events(self):
        """Take the queued events out of Redis. Those of one thread are in the order of its queue."""
        lanes = await self.redis.keys(self.key("thread:*"))
        async with self.redis.pipeline() as transaction:
            transaction.xrange(self.key("events"))
            for lane in lanes:
                transaction.lrange(lane, 0, -1)
            transaction.delete(*map(self.key, ("events", "heads", "backlog")), *lanes)
            heads, *waiting, _ = await transaction.execute()
        records = [fields["record"] for _, fields in heads]
        records += [job.partition(" ")[2] for lane in waiting for job in lane]
        return [json.loads(record)["event"] for record in records]

    async def forget(self):
        self.api.errors.clear()
        if keys := await self.redis.keys(self.key("*")):
            await self.redis.delete(*keys)

    async def get(self, path):
        async with aiohttp.request("GET", self.url + path) as response:
            return response.status, await response.text()

    async def metric(self, sample):
        async with aiohttp.request("GET", self.metrics_url) as response:
            lines = (await response.text()).splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(sample))

    async def until_readiness(self, status, reason=""):
        async def is_so():
            found, text = await self.get("/readyz")
            return found == status and reason in text

        await until(is_so)
