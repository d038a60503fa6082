"""Whether Redis would take a write right now. A read proves nothing: replicas and full servers answer it."""

import asyncio

from redis.exceptions import OutOfMemoryError, RedisError

from worker.bus.client import Bus

_PROBE_SECONDS = 1


async def write_fault(bus: Bus) -> str | None:
    """Why a run could not write. It can on a full Redis."""
    return (await _probe(bus, "probe"))[1]


async def publish_fault(bus: Bus) -> str | None:
    """Why a new event would be refused, even an urgent one. A gateway that is not ready gets no mentions."""
    is_full, fault = await _probe(bus, "door")
    return "the backlog is full" if is_full else fault


async def _probe(bus: Bus, script: str) -> tuple[int, str | None]:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            return await bus.script(script, {"max_backlog": bus.settings.max_backlog}), None
    except OutOfMemoryError:
        return 0, "Redis is full (maxmemory)"
    except (RedisError, OSError) as error:
        # Not the error's text, which can name Redis's address: a gateway's port is public.
        return 0, f"Redis is not available ({getattr(error, 'status_code', None) or type(error).__name__})"
