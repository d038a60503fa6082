"""From `REDIS_URL` to a client."""

from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from redis.asyncio import Redis
from redis.asyncio.connection import Connection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool, SentinelManagedConnection
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from worker.bus.redis_client.cluster import Address, SlotClient, SlotPrimary
from worker.bus.redis_client.pool import Pool
from worker.bus.redis_client.primary import FollowsPrimary, Primary
from worker.bus.redis_client.when_full import Client
from worker.core.errors import SetupError

_REDIS_PORT, _SENTINEL_PORT = 6379, 26379
_SENTINEL_FORM = "redis+sentinel://[USER:PASSWORD@]HOST[:PORT][,HOST…]/MASTER[/DB]"
_CLUSTER_FORM = "redis+cluster://[USER:PASSWORD@]HOST[:PORT][,HOST…]; a cluster has only database 0"

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "decode_responses": True,
    "encoding_errors": "replace",  # foreign producers may write any bytes to the inbox
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    # One immediate retry replaces a pooled connection that a restart closed. Longer waits are the caller's.
    "retry": Retry(NoBackoff(), 1, (RedisConnectionError,)),
    "max_connections": 64,
    "timeout": 5,  # of the wait for a free connection
}


def connect(url: str, namespace: str, *, finishes_work: bool = True) -> Redis:
    """A client for the keys of `namespace` that connects on first use.

    If it `finishes_work`, its plain writes succeed on a full Redis too.
    """
    home, scheme = f"{{{namespace}}}:", url.partition(":")[0].lower()
    try:
        if scheme.endswith("+cluster"):
            pool, primary = _in_cluster(url, home)
            redis = SlotClient(pool, home, finishes_work=finishes_work)
            redis.primary = primary
            return redis
        pool = _through_sentinel(url) if scheme == "redis+sentinel" else _direct(url)
        return Client(pool, home, finishes_work=finishes_work)
    except (ValueError, TypeError, RedisError) as error:
        raise SetupError(f"REDIS_URL is not valid: {error}") from None


def address_of(url: str) -> str:
    """The URL without credentials, for messages."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


async def disconnect(redis: Redis) -> None:
    if sentinel := getattr(redis.connection_pool, "sentinel_manager", None):
        for watcher in sentinel.sentinels:
            await watcher.aclose()
    await redis.aclose(close_connection_pool=True)


class _SentinelPool(SentinelConnectionPool, Pool):  # type: ignore[misc]
    pass


def _direct(url: str) -> Pool:
    return _checked(Pool(**_following(Primary(), _OPTIONS | dict(parse_url(url)))))


def _in_cluster(url: str, home: str) -> tuple[Pool, SlotPrimary]:
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    scheme = parts.scheme.removesuffix("+cluster")
    options: dict[str, Any] = _OPTIONS | dict(parse_url(f"{scheme}://{login}{at}?{parts.query}"))
    if not hosts or parts.path.strip("/") not in ("", "0") or options.get("db"):
        raise ValueError(f"expected {_CLUSTER_FORM}")
    of_the_pool = ("connection_class", "max_connections", "timeout")
    to_ask = {name: value for name, value in options.items() if name not in of_the_pool}
    dial = partial(options.get("connection_class", Connection), **to_ask | {"socket_timeout": None})
    primary = SlotPrimary(home, _addresses(hosts, _REDIS_PORT), dial, tls=scheme == "rediss")
    return _checked(Pool(**_following(primary, options))), primary


def _through_sentinel(url: str) -> Pool:
    parts = urlsplit(url)
    login, _, hosts = parts.netloc.rpartition("@")
    username, _, password = login.partition(":")
    master, _, database = parts.path.strip("/").partition("/")
    if not hosts or not master:
        raise ValueError(f"expected {_SENTINEL_FORM}")
    query = dict(parse_qsl(parts.query.replace("+", "%2B")))  # a plus in a password is no space
    sentinel = Sentinel(
        _addresses(hosts, _SENTINEL_PORT),
        sentinel_kwargs={
            "protocol": 2,
            "socket_timeout": 1,
            "retry": _OPTIONS["retry"],
            "password": query.get("sentinel_password"),
        },
    )
    options = _OPTIONS | {
        "connection_class": SentinelManagedConnection,
        "db": int(database or 0),
        "username": unquote(username) or None,
        "password": unquote(password) or None,
        "max_connections": int(query.get("max_connections", _OPTIONS["max_connections"])),
    }
    return _checked(_SentinelPool(master, sentinel, **_following(Primary(), options)))  # type: ignore[no-untyped-call]


def _following(primary: Primary, options: dict[str, Any]) -> dict[str, Any]:
    kind = type("Connection", (FollowsPrimary, options.get("connection_class", Connection)), {})
    return options | {"connection_class": kind, "primary": primary}


def _checked(pool: Pool) -> Pool:
    pool.connection_class(**pool.connection_kwargs)  # an unknown option in the URL only shows here
    return pool


def _addresses(hosts: str, usual_port: int) -> list[Address]:
    found = [urlsplit(f"//{host}") for host in hosts.split(",")]
    return [(address.hostname or "", address.port or usual_port) for address in found]
