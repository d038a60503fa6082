"""A moonbus project in a folder, driven as its user would: by commands, the inbox and real processes.

    async def test_counts(bot):
        bot.write("handlers/count.lua", 'bus.on("tick", function() store.incr("n") end)')
        await bot.send("tick")
        await bot.burst()
        assert await bot.stored("n") == 1

Several tests can share one: `async with Bot(tmp_path_factory.mktemp("bot"), redis_server) as bot`.
"""

import asyncio
import inspect
import json
import os
import secrets
import signal
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from tests.support.redis_server import free_port

ROOT = Path(__file__).parents[2]
PATIENCE = 60

_NOT_INHERITED = ("MOONBUS_", "SLACK_", "REDIS_", "OPENAI_", "ANTHROPIC_", "PONY_", "PORT")
_NOT_INHERITED += ("PYTHONDONTWRITEBYTECODE",)  # compiling would be a quarter of each start
_WORK = ("heads", "thread", "backlog", "job", "journal", "timers", "timed", "private", "hurried", "stamped")
_WORK += ("lock", "waiters", "holdings", "guests")
_LASTING = ("events", "inbox", "store", "dead", "release", "releases", "schedules")


async def eventually(probe, patience=PATIENCE):
    """Wait until `probe()`, which may be async, gives something true, and return that."""
    deadline = time.monotonic() + patience
    while True:
        value = probe()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"still not so after {patience} s"
        await asyncio.sleep(0.02)


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return self.stdout.splitlines()

    def json(self):
        return json.loads(self.stdout)


class Process:
    """A running `moonbus worker`, `gateway` or `dev`."""

    def __init__(self, process, log_file, env):
        self._process = process
        self._log_file = log_file
        self.pid = process.pid
        self.url = f"http://127.0.0.1:{env['PORT']}"
        self.metrics_url = f"http://127.0.0.1:{env['MOONBUS_METRICS_PORT']}"

    @property
    def running(self):
        return self._process.returncode is None

    @property
    def output(self):
        return self._log_file.read_text(errors="replace")

    @property
    def logs(self):
        return [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]

    async def logged(self, text):
        await eventually(lambda: text in self.output)

    async def get(self, path):
        """The status and text of a page on the metrics port; status 0 if nothing listens."""
        try:
            async with aiohttp.request("GET", self.metrics_url + path) as response:
                return response.status, await response.text()
        except aiohttp.ClientConnectionError:
            return 0, ""

    async def metric(self, sample):
        _, text = await self.get("/metrics")
        return sum(float(line.rpartition(" ")[2]) for line in text.splitlines() if line.startswith(sample))

    async def ready(self):
        assert self.running, self.output
        return (await self.get("/readyz"))[0] == 200

    def signal(self, number):
        if self.running:
            self._process.send_signal(number)

    async def wait(self):
        return await asyncio.wait_for(self._process.wait(), PATIENCE)

    async def stop(self):
        """SIGTERM. Returns the exit code."""
        self.signal(signal.SIGTERM)
        return await self.wait()

    async def kill(self):
        self.signal(signal.SIGKILL)
        await self.wait()


class Bot:
    def __init__(self, folder, redis_server, *, quiet=False):
        self._quiet = quiet
        self.folder = folder
        self.redis = redis_server.client
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.processes = []
        self.env = {
            "REDIS_URL": redis_server.url,
            "MOONBUS_NAMESPACE": self.namespace,
            "MOONBUS_METRICS_PORT": "0",
            # Nothing listens on port 1: a test that forgets a stand-in must not reach the real service.
            "MOONBUS_SLACK_API_URL": "http://127.0.0.1:1/api/",
            "OPENAI_BASE_URL": "http://127.0.0.1:1/v1",
            "ANTHROPIC_BASE_URL": "http://127.0.0.1:1",
            "MOONBUS_MODEL": "openai-chat:absent",
        }
        """What every process gets. A value of None removes a variable."""
        (folder / "handlers").mkdir(parents=True, exist_ok=True)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for process in self.processes:
            await process.kill()
            if not self._quiet:
                print(f"--- process {process.pid}\n{process.output[-4000:]}")
        if keys := await self.keys():
            await self.redis.unlink(*map(self.key, keys))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.folder / ".draft"  # a reload that is under way must not meet half a file
        draft.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        )
        return draft.replace(path)

    def ship(self, *names):
        """Copy handlers that come with moonbus into the project."""
        for name in names:
            self.write(f"handlers/{name}", (ROOT / "handlers" / name).read_bytes())

    def environment(self, **overrides):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_NOT_INHERITED) and not name.endswith("_API_KEY")
        }
        merged = {**inherited, "PYTHONPATH": str(ROOT), **self.env, **overrides}
        return {name: str(value) for name, value in merged.items() if value is not None}

    async def moonbus(self, *arguments, stdin="", check=True, **env):
        """Run a command to its end. With `check`, it must exit with 0."""
        pipe = asyncio.subprocess.PIPE
        process = await self._spawn(arguments, self.environment(**env), stdin=pipe, stdout=pipe, stderr=pipe)
        try:
            stdout, stderr = await process.communicate(stdin.encode() if isinstance(stdin, str) else stdin)
        finally:
            if process.returncode is None:
                process.kill()
        result = Result(process.returncode, stdout.decode(), stderr.decode())
        assert result.code == 0 or not check, result.stderr
        return result

    async def run(self, lua, **options):
        """`moonbus run` on this source."""
        self.write("script.lua", lua)
        return await self.moonbus("run", "script.lua", **options)

    async def burst(self, **env):
        return await self.moonbus("worker", "--burst", **env)

    async def start(self, *arguments, wait=True, **env):
        """Start a command that keeps running, on ports of its own, and wait until it is ready."""
        env = self.environment(**{"PORT": free_port(), "MOONBUS_METRICS_PORT": free_port(), **env})
        log_file = self.folder / f"process-{secrets.token_hex(4)}.log"
        with log_file.open("w") as log:
            child = await self._spawn(
                arguments, env, stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log
            )
        process = Process(child, log_file, env)
        self.processes.append(process)
        if wait:
            await eventually(process.ready)
        return process

    async def send(self, event_type, data=None, **fields):
        """Add an event to the inbox. Fields besides `thread` and `id` appear on the event, as strings."""
        if data is not None:
            fields["data"] = json.dumps(data)
        return await self.redis.xadd(self.key("inbox"), {"type": event_type, **fields})

    async def idle(self, patience=PATIENCE):
        """Wait until no event is waiting or running. Runs may be parked."""

        async def is_idle():
            return not await self.redis.xlen(self.key("inbox")) and not await self.redis.exists(
                self.key("heads")
            )

        await eventually(is_idle, patience)

    async def parked(self):
        return sum(name.startswith("park:") for name in await self.redis.zrange(self.key("timers"), 0, -1))

    async def stored(self, key):
        """What `store.get(key)` gives."""
        key = self.key(f"store:{key}")
        kind = await self.redis.type(key)
        if kind == "none":
            return None  # by a second look it could be a list, which refuses GET
        if kind == "list":
            return [json.loads(item) for item in await self.redis.lrange(key, 0, -1)]
        return json.loads(await self.redis.get(key) or "null")

    async def dead(self):
        """The dead letters, oldest first, each with `handler`, `error` and `traceback`."""
        letters = [json.loads(letter) for letter in await self.redis.hvals(self.key("dead"))]
        return sorted(letters, key=lambda letter: letter["time"])

    def key(self, name):
        return f"{{{self.namespace}}}:{name}"

    async def keys(self):
        return sorted(key.removeprefix(self.key("")) for key in await self.redis.keys(self.key("*")))

    async def leaked_keys(self):
        """Keys that would stay for ever though no work is left that needs them."""
        keys = await self.keys()
        unfinished = {"heads", "timers", "dead"} & set(keys) or await self.redis.zcard(self.key("private"))
        allowed = _LASTING + _WORK if unfinished else _LASTING
        leaked = [
            k for k in keys if k.partition(":")[0] not in allowed and await self.redis.ttl(self.key(k)) == -1
        ]
        if "store" in keys and not any(key.startswith("store:") for key in keys):
            leaked.append("the index of an empty store")
        for stream in ("events", "events:urgent"):
            if not unfinished and await self.redis.xlen(self.key(stream)):
                leaked.append(f"entries of {stream}")
        return leaked

    async def _spawn(self, arguments, env, **streams):
        command = [sys.executable, "-m", "worker", *map(str, arguments)]
        return await asyncio.create_subprocess_exec(*command, cwd=self.folder, env=env, **streams)
