"""From `REDIS_URL` to a client."""

import asyncio
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import TimeoutError as RedisTimeoutError

from worker.core.errors import SetupError

_SENTINEL_PORT = 26379
_SENTINEL_FORM = "redis+sentinel://[USER:PASSWORD@]HOST[:PORT][,HOST…]/MASTER[/DB]"

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "decode_responses": True,
    "encoding_errors": "replace",  # foreign producers may write any bytes to the inbox
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    # One immediate retry replaces a pooled connection that a restart closed. Longer waits are the caller's.
    "retry": Retry(NoBackoff(), 1, (RedisConnectionError,)),
}


def connect(url: str) -> Redis:
    """A client that connects on first use."""
    try:
        redis = _through_sentinel(url) if url.startswith("redis+sentinel:") else _direct(url)
        pool = redis.connection_pool
        pool.connection_class = type("Connection", (_Cancellable, pool.connection_class), {})
        pool.connection_class(**pool.connection_kwargs)  # an unknown option in the URL only shows here
    except (ValueError, TypeError) as error:
        raise SetupError(f"REDIS_URL is not valid: {error}") from None
    return redis


def address_of(url: str) -> str:
    """The URL without credentials, for messages."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


async def disconnect(redis: Redis) -> None:
    if sentinel := getattr(redis.connection_pool, "sentinel_manager", None):
        for watcher in sentinel.sentinels:
            await watcher.aclose()
    await redis.aclose()


class _Cancellable(AbstractConnection):
    """redis-py sends through `wait_for`, which before Python 3.12 is slow and can swallow a cancellation."""

    async def send_packed_command(self, *arguments: Any, **options: Any) -> None:
        seconds, self.socket_timeout = self.socket_timeout, None
        try:
            async with asyncio.timeout(seconds):
                await super().send_packed_command(*arguments, **options)
        except TimeoutError:
            raise RedisTimeoutError("Timeout writing to socket") from None
        finally:
            self.socket_timeout = seconds


def _direct(url: str) -> Redis:
    return Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=64, timeout=5, **_OPTIONS))


def _through_sentinel(url: str) -> Redis:
    parts = urlsplit(url)
    login, _, hosts = parts.netloc.rpartition("@")
    username, _, password = login.partition(":")
    master, _, database = parts.path.strip("/").partition("/")
    if not hosts or not master:
        raise ValueError(f"expected {_SENTINEL_FORM}")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    query = dict(pair.partition("=")[::2] for pair in parts.query.split("&"))
    sentinel = Sentinel(
        [(address.hostname or "", address.port or _SENTINEL_PORT) for address in addresses],
        sentinel_kwargs={
            "protocol": 2,
            "socket_timeout": 1,
            "retry": _OPTIONS["retry"],
            "password": unquote(query.get("sentinel_password", "")) or None,
        },
    )
    redis: Redis = sentinel.master_for(
        master,
        db=int(database or 0),
        username=unquote(username) or None,
        password=unquote(password) or None,
        max_connections=10_000,  # this pool refuses instead of waiting when it is used up
        **_OPTIONS,
    )
    return redis
