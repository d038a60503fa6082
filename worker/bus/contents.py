"""Reads keys of any type and size as text, a page at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from worker.bus.client import Bus

_PAGE = 100


async def items_of(bus: Bus, key: str) -> AsyncIterator[tuple[str, str]]:
    """Each item's name, if it has one, and its text."""
    redis: Any = bus.redis
    kind = await redis.type(key)
    if kind == "string":
        yield "", await redis.get(key) or ""
    elif kind == "hash":
        async for name, text in redis.hscan_iter(key, count=_PAGE):
            yield name, text
    elif kind == "zset":
        async for text, _ in redis.zscan_iter(key, count=_PAGE):
            yield "", text
    elif kind == "list":
        for first in reversed(range(0, await redis.llen(key), _PAGE)):  # items may move forward meanwhile
            for text in await redis.lrange(key, first, first + _PAGE - 1):
                yield "", text
    elif kind == "stream":
        after = "-"
        while page := await redis.xrange(key, after, "+", _PAGE):
            for id, fields in page:
                yield id, " ".join(fields.values())
            after = f"({page[-1][0]}"


async def holds(bus: Bus, key: str, wanted: Callable[[str], bool]) -> bool:
    async for _, text in items_of(bus, key):
        if wanted(text):
            return True
    return False


async def names_holding(bus: Bus, prefix: str, wanted: Callable[[str], bool]) -> list[str]:
    """Of the keys that start with `prefix`, the rest of each whose name or content is wanted."""
    found: set[str] = set()
    page = []
    async for name in bus.names_after(prefix):
        page.append(name)
        if len(page) == _PAGE:
            found.update(await _holding(bus, prefix, page, wanted))
            page.clear()
    return sorted(found.union(await _holding(bus, prefix, page, wanted)))


async def _holding(bus: Bus, prefix: str, names: Sequence[str], wanted: Callable[[str], bool]) -> list[str]:
    keys = [bus.key(prefix + name) for name in names]
    strings: Any = await bus.redis.mget(keys) if keys else []  # None for the other types
    return [
        name
        for name, key, text in zip(names, keys, strings, strict=True)
        if wanted(name) or (await holds(bus, key, wanted) if text is None else wanted(text))
    ]
