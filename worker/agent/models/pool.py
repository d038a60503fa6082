"""The models that a process has in use."""

import asyncio
import importlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from worker.agent.models.address import SMALL_MODEL, Address, check_provider, default_model, locate
from worker.agent.models.local import CONTEXT_TOKENS
from worker.agent.models.local.process import LocalServer, check_servable
from worker.agent.models.ramp import Ramp
from worker.agent.models.step import Endpoint, ModelFailure, Request, Step
from worker.agent.models.window import Windows
from worker.core import fence
from worker.core.config.settings import Settings
from worker.core.telemetry import metrics

if TYPE_CHECKING:
    from worker.agent.models.client import ModelClient
    from worker.agent.models.providers import Providers

_MAX_CLIENTS = 256  # handlers can name any number of models


class Models:
    def __init__(self, settings: Settings) -> None:
        self.default = settings.model or default_model()
        self.ramp = Ramp()
        self._timeout = settings.model_timeout_seconds
        self._silence = min(settings.model_silence_seconds, self._timeout)
        self._providers: Providers | None = None
        self._clients: dict[Address, ModelClient] = {}
        self._local: dict[Address, LocalServer] = {}
        self._building = asyncio.Lock()
        self._windows = Windows()

    def check(self, endpoint: Endpoint) -> None:
        """Raise `ModelSetupError` for what is plainly wrong, such as a missing key. Asks no server."""
        if (address := locate(endpoint)).prefix == "local":
            check_servable(address)
        else:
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
        await self._client_for(locate(endpoint))

    async def window(self, endpoint: Endpoint) -> int | None:
        """The tokens that the model takes, where its server tells. Only `ask` reports a wrong setup."""
        try:
            address = locate(endpoint)
        except ModelFailure:
            return None
        return CONTEXT_TOKENS if address.prefix == "local" else await self._windows.of(address)

    async def tool_problems(self, endpoint: Endpoint) -> list[str]:
        """What had to be changed in the tools that this process has offered the model."""
        return (await self._client_for(locate(endpoint))).tools.problems

    async def ask(
        self, endpoint: Endpoint, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Step:
        """One attempt at one step. With `on_text` it streams, and passes the whole text so far."""
        address = locate(endpoint)
        client = await self._client_for(address)
        await fence.check()  # building the first client takes seconds, in which the lease may be lost
        started, outcome = time.monotonic(), "cancelled"
        try:
            # A stream that still writes when its time is over is cut at its next piece, and not asked again.
            async with asyncio.timeout(self._timeout + (self._silence if on_text else 0)):
                step = await client.ask(request, on_text)
            outcome = "ok"
        except TimeoutError:
            outcome = "timeout"
            problem = f"no whole answer within {self._timeout:g} s (MOONBUS_MODEL_TIMEOUT_SECONDS)"
            raise ModelFailure(f"model {address}: {problem}", outcome, passing=True) from None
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
        self._clients.clear()
        await self._windows.close()
        while self._local:
            await self._local.popitem()[1].close()
        providers, self._providers = self._providers, None
        if providers:
            await providers.close()

    async def _client_for(self, address: Address) -> "ModelClient":
        if address.prefix == "local":
            address = await self._serve(address)
        if address in self._clients:
            return self._clients[address]
        async with self._building:
            if address not in self._clients:
                if len(self._clients) >= _MAX_CLIENTS:
                    del self._clients[next(iter(self._clients))]
                self._clients[address] = await asyncio.to_thread(self._build, address)
            return self._clients[address]

    async def _serve(self, address: Address) -> Address:
        if address not in self._local:
            check_servable(address)
            self._local[address] = LocalServer(address)
            # The SDK takes as long to import as the model to load, so the two go side by side.
            self._local[address].start()
            async with self._building:
                await asyncio.to_thread(importlib.import_module, "worker.agent.models.compatible")
        return await self._local[address].served()

    def _build(self, address: Address) -> "ModelClient":
        from worker.agent.models.client import ModelClient
        from worker.agent.models.providers import Providers

        self._providers = self._providers or Providers()
        # The local server is silent to a request for as long as it answers those before it.
        silence = self._timeout if address.prefix == "local" else self._silence
        return ModelClient(address, self._providers.build(address), self._timeout, silence)
