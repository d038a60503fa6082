"""Starts and stops the process that serves one local model."""

import asyncio
import contextlib
import importlib.util
import secrets
import sys
from dataclasses import replace
from pathlib import Path

from worker.agent.models.address import Address, ModelSetupError
from worker.agent.models.local.fetch import repository_of
from worker.core import data
from worker.core.errors import SetupError

_EXTRA = ("xllamacpp", "huggingface_hub", "gguf")
# Whichever way we were started, the child must import this very package, and none from the working folder.
_MAIN = "import sys; sys.path.append(sys.argv[1]); from worker.agent.models.local.server import main; main()"


def check_servable(address: Address) -> None:
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise ModelSetupError(
            str(address),
            'local models need the "local" extra (in the clone: pip install ".[local]"); '
            "or set ANTHROPIC_API_KEY, OPENAI_API_KEY or MOONBUS_MODEL",
        )
    try:
        repository_of(address.name)
    except SetupError as error:
        raise ModelSetupError(str(address), str(error)) from None


class LocalServer:
    """The child exits when its stdin closes, so it cannot outlive us, however we die."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._process: asyncio.subprocess.Process | None = None
        self._starting: asyncio.Task[Address | str] | None = None

    def start(self) -> asyncio.Task[Address | str]:
        """Begin to start the server, again if it has died."""
        dead = self._process is not None and self._process.returncode is not None
        if self._starting is None or (self._starting.done() and dead):
            self._starting = asyncio.create_task(self._start())
        return self._starting

    async def served(self) -> Address:
        """Where the model answers. After a failed start, the next call tries again."""
        starting = self.start()
        outcome = await asyncio.shield(starting)  # one caller's timeout must not end a download
        if isinstance(outcome, str):
            if self._starting is starting:
                self._starting = None
            raise ModelSetupError(str(self._address), outcome)
        return outcome

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await self._stop()

    async def _start(self) -> Address | str:
        """The server's address, or what went wrong."""
        await self._stop()
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _MAIN, str(Path(__file__).parents[4])),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,  # after Ctrl-C, runs that are finishing still need it
        )
        assert process.stdin and process.stdout
        key = secrets.token_urlsafe()  # other users of this machine can reach a loopback port too
        process.stdin.write(data.dumps({"model": self._address.name, "key": key}).encode() + b"\n")
        line = await process.stdout.readline()
        reply = data.loads(line) if line else {"error": f"llama.cpp died with status {await process.wait()}"}
        if "error" in reply:
            await self._stop()
            return str(reply["error"])
        return replace(self._address, url=f"{reply['url']}/v1", key=key)

    async def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate(b"")
