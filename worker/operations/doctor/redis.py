"""Whether Redis answers, and whether it keeps what it is given."""

import time
from collections.abc import Iterator

from redis.exceptions import RedisError, ResponseError

from worker.bus.client import Bus
from worker.bus.connection import address_of
from worker.bus.queue.census import Census
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.operations.connect import open_bus
from worker.operations.doctor.finding import Finding
from worker.operations.private_redis import server_program

_NEARLY_FULL = 0.9
_MOST_SKEW_SECONDS = 5
_MEGABYTE = 1024 * 1024


async def check_redis(settings: Settings) -> list[Finding]:
    if not settings.redis_url:
        return [_check_private()]
    try:
        async with open_bus(settings) as bus:
            return [*await _check_server(bus), *await _check_use(bus)]
    except SetupError as error:
        remedy = "start Redis 7.0 or newer there, or correct the address and password in REDIS_URL"
        return [Finding("fail", "redis", str(error), remedy)]


def _check_private() -> Finding:
    if server_program():
        message = "REDIS_URL is not set, so chat, dev and run use a private Redis"
        return Finding("warn", "redis", message, "set REDIS_URL to run a gateway and workers")
    message = "REDIS_URL is not set, and there is no server program for a private Redis"
    return Finding("fail", "redis", message, "install redis-server or valkey-server, or set REDIS_URL")


async def _check_server(bus: Bus) -> list[Finding]:
    address = address_of(bus.settings.redis_url or "")
    try:
        info = await bus.redis.info()  # hosted servers often withhold CONFIG, but seldom this
    except ResponseError:
        remedy = "make sure yourself of version 7.0, maxmemory-policy noeviction and appendonly yes"
        return [Finding("warn", "redis", f"{address} answers, but withholds INFO", remedy)]
    name = "valkey" if "valkey_version" in info else "redis"
    version = Finding("ok", "redis", f"{name.title()} {info.get(f'{name}_version')} at {address}")
    return [version, _eviction(info), _persistence(info), *_memory(info)]


def _eviction(info: dict[str, Json]) -> Finding:
    policy, remedy = info.get("maxmemory_policy"), "set maxmemory-policy noeviction"
    if policy == "noeviction":
        return Finding("ok", "redis eviction", "maxmemory-policy is noeviction")
    if policy is None:
        return Finding("warn", "redis eviction", "the server does not tell its policy", remedy)
    loss = "queued events" if policy.startswith("allkeys") else "conversations and its guards against repeats"
    message = f"maxmemory-policy is {policy}: a full Redis would silently drop {loss}"
    return Finding("fail" if policy.startswith("allkeys") else "warn", "redis eviction", message, remedy)


def _persistence(info: dict[str, Json]) -> Finding:
    for kind in ("aof_last_write_status", "rdb_last_bgsave_status"):
        if info.get(kind, "ok") != "ok":
            remedy = "free space on its disk, and read its log"
            return Finding("fail", "redis persistence", f"Redis cannot write to disk ({kind})", remedy)
    if info.get("aof_enabled"):
        return Finding("ok", "redis persistence", "the append-only file (AOF) is on")
    message = "the append-only file (AOF) is off: a crash of Redis loses everything since its last snapshot"
    return Finding("warn", "redis persistence", message, "set appendonly yes")


def _memory(info: dict[str, Json]) -> Iterator[Finding]:
    used, limit = info.get("used_memory", 0), info.get("maxmemory", 0)
    if limit and used >= limit * _NEARLY_FULL:
        message = (
            f"{used / _MEGABYTE:,.1f} of {limit / _MEGABYTE:,.1f} MB are in use; a full Redis takes no events"
        )
        remedy = "raise maxmemory, or work off the backlog and the dead letters"
        yield Finding("fail" if used >= limit else "warn", "redis memory", message, remedy)


async def _check_use(bus: Bus) -> list[Finding]:
    """Do as a worker does, which finds a replica and missing permissions."""
    try:
        await bus.script("probe", {})
        census = await Census.take(bus)
        asked = time.time()
        seconds, microseconds = await bus.redis.time()
    except RedisError as error:
        remedy = f"point REDIS_URL at the primary, as a user who may run scripts on the keys {bus.home}*"
        return [Finding("fail", "redis access", f"a script that writes was refused: {error}", remedy)]
    findings = []
    redis_time = seconds + microseconds / 1e6
    if (skew := max(asked - redis_time, redis_time - time.time())) > _MOST_SKEW_SECONDS:
        message = f"this machine's clock and Redis's are {skew:,.0f} s apart, which shifts schedules"
        findings.append(Finding("warn", "clock", message, "run NTP on both"))
    if census.backlog and not census.workers:
        message = f"no worker is running, and the backlog is {census.backlog:,}"
        findings.append(Finding("warn", "queue", message, "start one with `moonbus worker`"))
    if census.dead_letters:
        message = f"dead letters are waiting: {census.dead_letters:,}"
        findings.append(Finding("warn", "queue", message, "see `moonbus dead list`"))
    return findings
