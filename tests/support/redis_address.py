"""One address in front of several real servers, as a DNS name or a Kubernetes Service is."""

import asyncio
from contextlib import suppress

from tests.support.relay import Relay


class MovingAddress(Relay):
    """New connections go to `target`. Those that are open stay where they are."""

    def __init__(self, target):
        self.target = target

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
