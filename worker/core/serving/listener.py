"""An HTTP listener that is fit for a port which anybody can reach."""

import asyncio
import logging
from collections.abc import Iterable

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from worker.core.serving.connections import READ_BYTES, Connection, Connections


class Listener:
    def __init__(
        self,
        routes: Iterable[web.AbstractRouteDef],
        *,
        max_connections: int,
        max_bytes: int,
        drain_seconds: float,
    ) -> None:
        """`max_bytes` is for all unanswered requests together."""
        self.application = web.Application(middlewares=[_tell_the_connection])
        """It takes more middlewares and signals until the listener is opened."""
        self.application.add_routes(routes)
        logger = logging.getLogger("moonbus.http")
        logger.addFilter(_is_our_fault)
        self._runner = web.AppRunner(
            self.application,
            access_log=None,
            logger=logger,
            shutdown_timeout=drain_seconds,
            read_bufsize=READ_BYTES,
            auto_decompress=False,  # signatures cover the bytes as sent, and a small body stays small
        )
        self._connections = Connections(max_connections, max_bytes)
        self._server: asyncio.Server | None = None

    async def open(self, host: str, port: int) -> int:
        """Returns the port, which the system chooses if it is 0."""
        await self._runner.setup()
        http = self._runner.server
        assert http is not None
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self._connections, http()), host, port, backlog=1024
        )
        return int(self._server.sockets[0].getsockname()[1])

    async def close(self) -> None:
        """Take no new connection, and give the requests in flight `drain_seconds` to end."""
        if self._server:
            self._server.close()
        if self._runner.server:
            await self._runner.cleanup()


@web.middleware
async def _tell_the_connection(request: web.Request, handler: Handler) -> web.StreamResponse:
    connection = request.transport.get_protocol() if request.transport else None
    if not isinstance(connection, Connection):  # the client has left already
        return await handler(request)
    connection.request_began(request.content)
    try:
        return await handler(request)
    finally:
        connection.request_ended()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each request that is not HTTP, and a public port gets plenty."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | ConnectionError)
