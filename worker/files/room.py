"""A limit on the bytes that tasks work on at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Room:
    """A small need that fits passes the large ones that wait, so a screenshot is not held up by logs."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._free = capacity
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def taken(self, amount: int) -> AsyncIterator[None]:
        amount = min(amount, self._capacity)
        while self._free < amount:
            self._freed.clear()
            await self._freed.wait()
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount
            self._freed.set()
