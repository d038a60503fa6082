"""Gets the model ready before anybody waits for it."""

import asyncio
import gc
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from worker.agent.bindings.feature import AgentFeature
from worker.agent.models.address import SMALL_MODEL, Address, ModelSetupError, locate
from worker.core.serving.health import Check
from worker.runtime.features import agent_of
from worker.runtime.handlers import Handlers

_ASKS = re.compile(r"\bagent\.(ask|new)\b")


async def warm_up(agent: AgentFeature, toy_warning: str = "") -> None:
    """For a command. The lines come first, since a local model takes a while to load."""
    print(f"Model: {agent.models.describe(agent.endpoint)}", file=sys.stderr, flush=True)
    if toy_warning and locate(agent.endpoint) == Address("local", SMALL_MODEL):
        print(toy_warning, file=sys.stderr, flush=True)
    await agent.models.prepare(agent.endpoint)


@asynccontextmanager
async def warming_up(handlers: Handlers) -> AsyncIterator[Check]:
    """For a worker, which takes events meanwhile. The check keeps it from being called ready too soon."""
    loading = asyncio.create_task(_load_client(handlers))

    async def faults() -> list[str]:
        return [] if loading.done() else ["the worker is loading its model's client"]

    try:
        yield faults
    finally:
        loading.cancel()
        with suppress(asyncio.CancelledError):
            await loading


async def _load_client(handlers: Handlers) -> None:
    """A bot that never asks is spared the SDK's memory, and a local model is not downloaded unasked."""
    if not any(map(_ASKS.search, handlers.release.files.values())):
        return
    agent = agent_of(handlers.features)
    with suppress(ModelSetupError):  # it was logged at the start, and each ask reports it
        if locate(agent.endpoint).prefix != "local":
            await agent.models.prepare(agent.endpoint)
            gc.freeze()  # or each full collection would stall the loop to search the SDK's objects
