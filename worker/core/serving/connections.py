"""Bounds what a listener's clients can hold: time, connections and memory.

Nobody is turned away when there is no room, since stalled clients could then keep Slack out. The connection
that has waited longest is dropped instead.
"""

import asyncio
from typing import cast

from aiohttp import StreamReader

from worker.core.serving.refusals import SparseLog

QUIET_SECONDS = 10
"""For a request's headers to be complete, from when the connection opened or its last answer was ready."""
READ_BYTES = 8 * 1024
"""Of one read. A dropped connection's memory is freed a turn of the loop later, so a turn must add little."""
_MAX_BYTES_BEFORE_HANDLER = 64 * 1024
"""The headers, and the three reads of the body that aiohttp takes in before it pauses."""


class Connections:
    """Those of one listener."""

    def __init__(self, max_connections: int, max_bytes: int) -> None:
        self.buffer = memoryview(bytearray(READ_BYTES))
        """Shared by all, because each read is copied out before the next."""
        self._max_connections = max_connections
        self._max_bytes = max_bytes
        self._held: dict[Connection, int] = {}
        """The bytes of each one's unanswered requests. The one that has waited longest comes first."""
        self._total = 0
        self._trouble = SparseLog()

    def add(self, connection: "Connection") -> None:
        self._held[connection] = 0
        if len(self._held) > self._max_connections:
            self._make_room(next(iter(self._held)), f"{self._max_connections:,} connections are open")

    def remove(self, connection: "Connection") -> None:
        self._total -= self._held.pop(connection, 0)

    def move_to_back(self, connection: "Connection") -> None:
        if connection in self._held:
            self._held[connection] = self._held.pop(connection)

    def account(self, connection: "Connection", size: int) -> None:
        if connection not in self._held:
            return
        self._total += size - self._held[connection]
        self._held[connection] = size
        fair_share = self._max_bytes // self._max_connections
        while self._total > self._max_bytes:
            oldest = next(each for each, held in self._held.items() if held > fair_share)
            self._make_room(oldest, f"unanswered requests hold {self._max_bytes:,} bytes")

    def _make_room(self, connection: "Connection", reason: str) -> None:
        self._trouble.warn("crowded", f"dropped the connection that had waited longest: {reason}")
        connection.drop()


class Connection(asyncio.BufferedProtocol):
    """Stands between a socket and aiohttp's protocol, and sees how much arrives and when."""

    _transport: asyncio.Transport
    _deadline: asyncio.TimerHandle

    def __init__(self, connections: Connections, http: asyncio.Protocol) -> None:
        self._connections = connections
        self._http = http
        self._body: StreamReader | None = None
        """Of the latest request that reached its handler."""
        self._is_handling = False
        self._bytes_in_handler = 0
        self._bytes_before_handler = 0

    def request_began(self, body: StreamReader) -> None:
        self._deadline.cancel()  # from here on, `read_body` keeps the time
        self._body, self._is_handling = body, True
        self._bytes_in_handler, self._bytes_before_handler = self._bytes_before_handler, 0
        self._connections.move_to_back(self)

    def request_ended(self) -> None:
        self._is_handling, self._bytes_in_handler = False, 0
        if not self._transport.is_closing():
            self._connections.account(self, self._bytes_before_handler)
            self._connections.move_to_back(self)
            self._set_deadline()

    def drop(self) -> None:
        self._connections.remove(self)
        self._transport.abort()  # `close` would wait for a client that does not read

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._set_deadline()
        self._http.connection_made(transport)
        self._connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        self._connections.remove(self)
        self._http.connection_lost(exc)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._connections.buffer

    def buffer_updated(self, nbytes: int) -> None:
        if self._body is None or self._body.is_eof():
            self._bytes_before_handler += nbytes
        elif self._is_handling:  # otherwise it is the rest of a refused body, which aiohttp discards
            self._bytes_in_handler += nbytes
        if self._bytes_before_handler > _MAX_BYTES_BEFORE_HANDLER:
            self.drop()
            return
        self._http.data_received(bytes(self._connections.buffer[:nbytes]))
        self._connections.account(self, self._bytes_before_handler + self._bytes_in_handler)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def _set_deadline(self) -> None:
        self._deadline = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.drop)
