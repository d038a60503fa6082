"""The models that a process has in use."""

import asyncio
import importlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from worker.agent.models.address import (
    OWN_PREFIXES,
    SMALL_MODEL,
    Address,
    check_provider,
    default_model,
    locate,
)
from worker.agent.models.local.process import LocalServer, check_servable
from worker.agent.models.step import Endpoint, ModelFailure, Request, Step
from worker.core import fence
from worker.core.config.settings import Settings
from worker.core.telemetry import metrics

if TYPE_CHECKING:
    from worker.agent.models.connection import Connection
    from worker.agent.models.providers import Providers

_MAX_CONNECTIONS = 256  # handlers can name any number of models


class Models:
    def __init__(self, settings: Settings) -> None:
        self.default = settings.model or default_model()
        self._timeout = settings.model_timeout_seconds
        self._providers: Providers | None = None
        self._connections: dict[Address, Connection] = {}
        self._local: dict[Address, LocalServer] = {}
        self._connecting = asyncio.Lock()

    def check(self, endpoint: Endpoint) -> None:
        """Raise `ModelSetupError` for what is plainly wrong, such as a missing key. Takes no time."""
        if (address := locate(endpoint)).prefix == "local":
            check_servable(address)
        elif address.prefix not in OWN_PREFIXES:
            check_provider(address)

    def describe(self, endpoint: Endpoint) -> str:
        """A line for the terminal that says which model answers."""
        address = locate(endpoint)
        if address == Address("local", SMALL_MODEL):
            return (
                f"{address}, a small model on this CPU that is only for trying things out; "
                "for real answers set ANTHROPIC_API_KEY, OPENAI_API_KEY or MOONBUS_MODEL"
            )
        if address.prefix == "local":
            return f"{address}, on this machine"
        return f"{address} at {address.host}" if address.self_hosted else str(address)

    async def prepare(self, endpoint: Endpoint) -> None:
        """Do ahead of time what the first `ask` would. Raises `ModelSetupError`."""
        await self._connect(locate(endpoint))

    async def ask(
        self, endpoint: Endpoint, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Step:
        """One attempt at one step. With `on_text` it streams, and passes the whole text so far."""
        address = locate(endpoint)
        connection = await self._connect(address)
        await fence.check()  # the first connection takes seconds
        started, outcome = time.monotonic(), "cancelled"
        try:
            step = await self._ask_in_time(address, connection, request, on_text)
            outcome = "ok"
        except ModelFailure as failure:
            outcome = failure.code
            raise
        finally:
            metrics.MODEL_REQUESTS.labels(address.prefix, outcome).inc()
            metrics.MODEL_SECONDS.labels(address.prefix).observe(time.monotonic() - started)
        metrics.MODEL_TOKENS.labels(address.prefix, "input").inc(step["input_tokens"])
        metrics.MODEL_TOKENS.labels(address.prefix, "output").inc(step["output_tokens"])
        return step

    async def close(self) -> None:
        self._connections.clear()
        while self._local:
            await self._local.popitem()[1].close()
        providers, self._providers = self._providers, None
        if providers:
            await providers.close()

    async def _ask_in_time(
        self,
        address: Address,
        connection: "Connection",
        request: Request,
        on_text: Callable[[str], None] | None,
    ) -> Step:
        try:
            async with asyncio.timeout(self._timeout):
                return await connection.ask(request, on_text)
        except TimeoutError:
            problem = f"no whole answer within {self._timeout:g} s (MOONBUS_MODEL_TIMEOUT_SECONDS)"
            raise ModelFailure(f"model {address}: {problem}", "timeout", passing=True) from None

    async def _connect(self, address: Address) -> "Connection":
        if address.prefix == "local":
            address = await self._serve(address)
        if address in self._connections:
            return self._connections[address]
        async with self._connecting:
            if address not in self._connections:
                if len(self._connections) >= _MAX_CONNECTIONS:
                    del self._connections[next(iter(self._connections))]
                self._connections[address] = await asyncio.to_thread(self._build, address)
            return self._connections[address]

    async def _serve(self, address: Address) -> Address:
        if address not in self._local:
            check_servable(address)
            self._local[address] = LocalServer(address)
            # The SDK takes as long to import as the model to load, so the two go side by side.
            self._local[address].start()
            async with self._connecting:
                await asyncio.to_thread(importlib.import_module, "worker.agent.models.compatible")
        return await self._local[address].served()

    def _build(self, address: Address) -> "Connection":
        from worker.agent.models.connection import Connection
        from worker.agent.models.providers import Providers

        self._providers = self._providers or Providers()
        return Connection(address, self._providers.build(address))
