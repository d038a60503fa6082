"""The listening end of the servers that stand between moonbus and a real Redis."""

import asyncio


class Relay:
    """Calls `_serve` for each connection. That adds its task to `_links`, to be cancelled at the end."""

    async def __aenter__(self):
        self._links = set()
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for link in self._links:
            link.cancel()
        await asyncio.gather(*self._links, return_exceptions=True)
