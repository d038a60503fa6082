"""One address in front of several real servers, as a DNS name or a Kubernetes Service is."""

import asyncio
from contextlib import suppress


class MovingAddress:
    """New connections go to `target`. Those that are open stay where they are."""

    def __init__(self, target):
        self.target = target
        self._links = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for link in self._links:
            link.cancel()
        await asyncio.gather(*self._links, return_exceptions=True)

    async def _serve(self, from_client, to_client):
        self._links.add(asyncio.current_task())
        with suppress(ConnectionError, asyncio.CancelledError):
            from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self.target.port)
            await asyncio.gather(_copy(from_client, to_redis), _copy(from_redis, to_client))
        to_client.close()


async def _copy(reader, writer):
    try:
        with suppress(ConnectionError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
    finally:
        writer.close()
