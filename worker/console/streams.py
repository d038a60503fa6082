"""Live updates, as server-sent events."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing, suppress

from aiohttp import web

from worker.core import data
from worker.core.data import Json
from worker.core.secrets import mask_all
from worker.core.serving.refusals import Refusal
from worker.core.telemetry.logs import log

OPEN = web.AppKey("streams", set[int])

MOST_STREAMS = 64
_LONGEST_SECONDS = 600
"""Then the browser connects again. It frees the place of a client that has stopped reading."""
_PULSE_SECONDS = 2
"""Only a write shows that the client has left."""


async def stream(request: web.Request, values: AsyncGenerator[Json]) -> web.StreamResponse:
    """Send each value as the JSON of one event. Browsers reconnect, so the first should tell all."""
    streams = request.app[OPEN]
    if len(streams) >= MOST_STREAMS:
        raise Refusal(429, f"{MOST_STREAMS} live pages are open already; close one")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
    streams.add(id(response))
    try:
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(b"retry: 1000\n\n")
            await _until_either_ends(_send(response, values), _pulse(response))
    finally:
        streams.remove(id(response))
    return response


async def _until_either_ends(*parts: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        ended, _ = await asyncio.wait(tasks, timeout=_LONGEST_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for error in (task.exception() for task in ended):
        if error and not isinstance(error, ConnectionError):  # it is too late for a page that says so
            log.error("a live stream of the console failed", exc_info=error)


async def _send(response: web.StreamResponse, values: AsyncGenerator[Json]) -> None:
    async with aclosing(values):
        async for value in values:
            await response.write(f"data: {data.dumps(mask_all(value))}\n\n".encode())


async def _pulse(response: web.StreamResponse) -> None:
    while True:
        await asyncio.sleep(_PULSE_SECONDS)
        await response.write(b":\n\n")
