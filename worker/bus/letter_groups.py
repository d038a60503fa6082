"""Reads the groups of dead letters that `scripts/lib/letter_groups.lua` keeps."""

from typing import NamedTuple, cast

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter, DeadLetters
from worker.bus.paging import Slice, slice_of


class Group(NamedTuple):
    id: str
    size: int
    first: float
    last: float
    newest: DeadLetter


class LetterGroups:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def largest(self, after: str | None, most: int) -> Slice:
        return await slice_of(self._bus, f"{self._bus.queue}dead:groups", after, most, descending=True)

    async def several(self, ids: list[str]) -> list[Group]:
        """Those of these that still have letters."""
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            for key in map(self._key, ids):
                pipeline.zcard(key)
                pipeline.zrange(key, 0, 0, withscores=True)
                pipeline.zrange(key, -1, -1, withscores=True)
            replies = await pipeline.execute()
        ends = {
            last[0][0]: (id, size, first[0][1], last[0][1])
            for id, size, first, last in zip(ids, replies[::3], replies[1::3], replies[2::3], strict=True)
            if first and last
        }
        return [Group(*ends[letter.id], letter) for letter in await DeadLetters(self._bus).several([*ends])]

    async def of_letter(self, letter: str) -> str | None:
        return cast(str | None, await self._bus.redis.hget(f"{self._bus.queue}dead:grouped", letter))

    async def newest_in(self, id: str, after: str | None, most: int) -> Slice:
        return await slice_of(self._bus, self._key(id), after, most, descending=True)

    async def oldest_in(self, id: str, until: float, most: int) -> list[str]:
        return cast(list[str], await self._bus.redis.zrangebyscore(self._key(id), "-inf", until, 0, most))

    async def count_in(self, id: str, until: float) -> int:
        return int(await self._bus.redis.zcount(self._key(id), "-inf", until))

    def _key(self, id: str) -> str:
        return f"{self._bus.queue}dead:group:{id}"
