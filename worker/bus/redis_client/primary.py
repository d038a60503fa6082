"""Keeps a client's connections on the primary, wherever that moves."""

import asyncio
import time
from typing import Any

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import (
    AskError,
    ClusterDownError,
    MovedError,
    ReadOnlyError,
    ResponseError,
    TryAgainError,
)
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import TimeoutError as RedisTimeoutError

_CHECK_SECONDS = 5
"""Too low wastes connections; too high leaves a process on a primary that was replaced without being told."""


class PrimaryMoved(RedisConnectionError):
    """The server refused a command unrun, because it does not serve the namespace's writes right now."""


class Primary:
    """What the connections of one client know of the server behind an address."""

    def __init__(self) -> None:
        self.generation = 0
        """A connection of an earlier generation is opened afresh before its next command."""
        self._next_check = 0.0
        self._run_id: str | None = None

    def leave(self) -> None:
        """Give up all open connections. Each would otherwise have to fail on its own."""
        self.generation += 1

    def take_check(self) -> bool:
        """Whether it is time for `check`. Only one caller is told so."""
        if (now := time.monotonic()) < self._next_check:
            return False
        self._next_check = now + _CHECK_SECONDS
        return True

    async def check(self, connection: AbstractConnection) -> None:
        """An old primary may go on taking writes, so only a new connection shows where the address leads."""
        await connection.disconnect(nowait=True)
        await connection.connect()  # type: ignore[no-untyped-call]
        await connection.send_command("INFO", "server")
        try:
            lines = str(await connection.read_response()).split()
        except ResponseError:
            return  # some hosts withhold INFO
        run_id = next((line for line in lines if line.startswith("run_id:")), None)
        if run_id != self._run_id:
            self._run_id = run_id
            self.leave()

    async def aim(self, connection: AbstractConnection) -> None:
        """Set the address of a connection that is about to open, if that is not the one in the URL."""

    def doubt(self) -> None:
        """A connection could not be opened."""

    def explain(self, refusal: ResponseError) -> str | None:
        """Why the primary must be looked for again, if that is what `refusal` means."""
        if isinstance(refusal, MovedError):
            return "this is one node of a cluster; use redis+cluster:// or rediss+cluster://"
        if isinstance(refusal, AskError | TryAgainError):
            return "the namespace's slot is being moved to another node"
        # The last is how a demotion ends a blocked read.
        if isinstance(refusal, ReadOnlyError | ClusterDownError) or "instance state changed" in str(refusal):
            return str(refusal)
        return None


class FollowsPrimary(AbstractConnection):
    """A mixin for any of redis-py's connection classes.

    It also keeps the time limit itself: redis-py would send through `wait_for`, which before Python 3.12
    is slow and can swallow a cancellation.
    """

    def __init__(self, *, primary: Primary, socket_timeout: float, **options: Any) -> None:
        super().__init__(socket_timeout=None, **options)
        self._primary = primary
        self._opened_in = primary.generation
        self._patience = socket_timeout

    async def connect(self) -> None:
        """The pool calls this each time that it hands the connection out."""
        if self._primary.take_check():
            await self._primary.check(self)
        if self._opened_in != self._primary.generation:
            await self.disconnect(nowait=True)
        if not self.is_connected:
            await super().connect()  # type: ignore[no-untyped-call]

    async def connect_check_health(self, *arguments: Any, **options: Any) -> None:
        if self.is_connected:
            return
        await self._primary.aim(self)
        self._opened_in = self._primary.generation
        try:
            await super().connect_check_health(*arguments, **options)
        except BaseException:
            self._primary.doubt()
            raise

    async def send_packed_command(self, *arguments: Any, **options: Any) -> None:
        try:
            async with asyncio.timeout(self._patience):
                await super().send_packed_command(*arguments, **options)
        except TimeoutError:
            await self._leave()
            raise RedisTimeoutError("Timeout writing to socket") from None

    async def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            async with asyncio.timeout(self._patience):
                return await super().read_response(*arguments, **options)
        except TimeoutError:
            await self._leave()
            raise RedisTimeoutError("Timeout reading from socket") from None
        except ResponseError as refusal:
            if not (reason := self._primary.explain(refusal)):
                raise
            await self._leave()
            raise PrimaryMoved(reason) from None

    async def _leave(self) -> None:
        if self._opened_in == self._primary.generation:
            self._primary.leave()
        await self.disconnect(nowait=True)
