"""Keeps tests and evals apart from the real bot: from its keys in Redis, its credentials and its log."""

import os
from collections.abc import AsyncIterator, MutableMapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import structlog

from worker.bus.connection import connect, disconnect
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.event import new_id
from worker.operations.connect import open_bus
from worker.operations.private_redis import throwaway_redis
from worker.testing.clock import PausedBus


def fill_unset_variables(settings: Settings) -> None:
    """A CI job should not need the bot's credentials."""
    for variable in settings.config.variables():
        os.environ.setdefault(variable, f"https://{variable.lower()}.invalid")  # fits a URL too


@asynccontextmanager
async def redis_for_trials(settings: Settings) -> AsyncIterator[str]:
    """The URL of `REDIS_URL` once that has answered, or else of a Redis that keeps nothing."""
    async with AsyncExitStack() as stack:
        url = settings.redis_url or await stack.enter_async_context(throwaway_redis())
        await stack.enter_async_context(open_bus(settings.model_copy(update={"redis_url": url})))
        yield url


@asynccontextmanager
async def own_bus(settings: Settings, url: str) -> AsyncIterator[PausedBus]:
    """In a namespace that no bot uses, and that is deleted afterwards."""
    # The test itself takes a slot.
    apart = {"namespace": (namespace := f"moonbus-test-{new_id()}"), "concurrency": settings.concurrency + 1}
    redis = connect(url, namespace)  # in a cluster, each namespace may be on another node
    bus = PausedBus(redis, settings.model_copy(update=apart, deep=True))
    try:
        yield bus
    finally:
        await bus.delete_keys(bus.home)
        await disconnect(redis)


def capture_logs() -> list[str]:
    """From now on, what is printed and logged goes to this list."""
    lines: list[str] = []

    def keep(_logger: object, level: str, line: MutableMapping[str, Any]) -> str:
        if not line.get("replay"):
            fields = line.get("fields") or line.get("error")
            lines.append(f"{level}: {line['event']}" + (f" {data.dumps(fields)}" if fields else ""))
        raise structlog.DropEvent

    structlog.configure(processors=[structlog.contextvars.merge_contextvars, keep])
    return lines
