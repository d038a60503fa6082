"""Reads the counts by the minute that `scripts/lib/series.lua` keeps."""

from collections import Counter

from worker.bus.client import Bus

MOST_MINUTES = 24 * 60
DEAD_LETTERS = "dead_letters"
"""The bus's own count. Features add theirs with the action `series.add`."""


async def latest(bus: Bus, minutes: int) -> dict[int, Counter[str]]:
    """By the Unix second at which each minute began, oldest first. The last one is still under way."""
    now, _ = await bus.redis.time()
    found = {minute * 60: Counter[str]() for minute in range(now // 60 - minutes + 1, now // 60 + 1)}
    hours = range(min(found) // 3600, now // 3600 + 1)
    async with bus.redis.pipeline(transaction=False) as pipeline:
        for hour in hours:
            pipeline.hgetall(bus.key("series", str(hour)))
        stored = await pipeline.execute()
    for hour, fields in zip(hours, stored, strict=True):
        for field, count in fields.items():
            minute, _, name = field.partition(":")
            if (start := hour * 3600 + int(minute) * 60) in found:
                found[start][name] = int(count)
    return found
