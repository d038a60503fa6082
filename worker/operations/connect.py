"""Finds the Redis that a command should use, and turns its faults into one line."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from redis.exceptions import AuthenticationError, RedisError, ResponseError

from worker.bus.client import Bus
from worker.bus.connection import address_of, connect, disconnect
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.telemetry.logs import log
from worker.operations.private_redis import FOLDER, private_redis

_OLDEST_REDIS = 7


@asynccontextmanager
async def open_bus(
    settings: Settings, *, may_start: bool = False, patient: bool = False, finishes_work: bool = True
) -> AsyncIterator[Bus]:
    """The bus on `REDIS_URL`, or else on this folder's private Redis.

    With `may_start`, that one is started if it is not running. With `patient`, a Redis that is away
    is no error: the caller waits for it. Without `finishes_work`, a full Redis refuses plain writes.
    """
    async with AsyncExitStack() as stack:
        url = settings.redis_url or await stack.enter_async_context(private_redis(may_start=may_start))
        redis = connect(url, settings.namespace, finishes_work=finishes_work)
        stack.push_async_callback(disconnect, redis)
        bus = Bus(redis, settings)
        try:
            await _check(bus, url, patient=patient)
            yield bus
        except RedisError as error:
            raise SetupError(f"REDIS_URL ({address_of(url)}): {error}") from None


def open_used_bus(settings: Settings) -> AbstractAsyncContextManager[Bus]:
    """For looking at what a bot has left. The private Redis is started only if this folder has had one."""
    return open_bus(settings, may_start=FOLDER.is_dir())


async def _check(bus: Bus, url: str, *, patient: bool) -> None:
    try:
        await bus.redis.ping()
    except (AuthenticationError, ResponseError):
        raise
    except RedisError as error:
        if not patient:
            raise
        log.warning(f"REDIS_URL ({address_of(url)}) does not answer yet", error=str(error))
        return
    try:
        version = str((await bus.redis.info("server")).get("redis_version", _OLDEST_REDIS))
    except ResponseError:
        return  # some hosts withhold INFO
    if int(version.partition(".")[0]) < _OLDEST_REDIS:
        raise SetupError(
            f"REDIS_URL ({address_of(url)}) is Redis {version}; moonbus needs {_OLDEST_REDIS}.0 or newer"
        )
