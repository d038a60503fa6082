"""Clients that begin a request to one of the test's own processes, and never finish it."""

import asyncio
from contextlib import AsyncExitStack, suppress
from urllib.parse import urlsplit

POST = b"POST /slack/events HTTP/1.1\r\nHost: x\r\n"
MOST_OF_A_BODY = POST + b"Content-Length: 1000000\r\n\r\n" + b"x" * 900_000


class Stallers(AsyncExitStack):
    async def open(self, url, sent=b"", count=1):
        """For each connection, a task that gives what it was answered, once the server has dropped it."""
        return [await self._open(urlsplit(url).port, sent) for _ in range(count)]

    async def _open(self, port, sent):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        answer = asyncio.create_task(_until_dropped(reader))
        self.callback(lambda: writer.transport.abort())  # keeps the writer, which would close when collected
        self.callback(answer.cancel)
        return answer


async def _until_dropped(reader):
    answer = b""
    with suppress(ConnectionError):
        while chunk := await reader.read(65536):
            answer += chunk
    return answer
