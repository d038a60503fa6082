"""A pool that makes do with the connections that it has when Redis allows no more."""

import time
from typing import Any

from redis.asyncio import BlockingConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError as RedisConnectionError

_MAKE_DO_SECONDS = 1


class _TryAnother(Exception):
    pass


class Pool(BlockingConnectionPool):
    """redis-py would hand a refused connection out again and again, while open ones lie idle beneath it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._limit = self.max_connections
        self._made: list[AbstractConnection] = []
        self._refused: set[AbstractConnection] = set()
        self._set_aside: list[AbstractConnection] = []
        self._make_do_until = 0.0

    def make_connection(self) -> AbstractConnection:
        self._made.append(super().make_connection())  # type: ignore[no-untyped-call]
        return self._made[-1]

    async def get_connection(self, *_unused: Any, **_options: Any) -> AbstractConnection:
        if self._set_aside and time.monotonic() > self._make_do_until:
            await self._grow_again()
        while True:
            try:
                connection: AbstractConnection = await super().get_connection()  # type: ignore[no-untyped-call]
            except _TryAnother:
                continue
            return connection

    async def ensure_connection(self, connection: AbstractConnection) -> None:
        try:
            await super().ensure_connection(connection)
        except RedisConnectionError:  # of any kind: over TLS, a Redis at its limit just hangs up
            if not any(other.is_connected for other in self._made if other is not connection):
                await self._grow_again()
                raise
            self._refused.add(connection)
            raise _TryAnother from None

    async def release(self, connection: AbstractConnection) -> None:
        if connection not in self._refused:
            await super().release(connection)
            return
        self._refused.remove(connection)
        self._set_aside.append(connection)
        self._make_do_until = time.monotonic() + _MAKE_DO_SECONDS
        self.max_connections = 1  # it opens no more, and still hands out those that it has

    async def _grow_again(self) -> None:
        self.max_connections = self._limit
        while self._set_aside:
            await super().release(self._set_aside.pop())
