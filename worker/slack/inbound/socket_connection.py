"""One Socket Mode connection: receives envelopes, acknowledges them, and pings Slack."""

import asyncio
import time
from contextlib import suppress

import aiohttp
from aiohttp import WSMsgType

from worker.core import data
from worker.core.foreign_json import Table, string, table
from worker.core.serving.refusals import Refusal, SparseLog
from worker.slack.inbound.intake import Intake

PING_SECONDS = 2
SILENT_SECONDS = 5
"""After this long without a frame, a connection no longer counts towards readiness."""
DEAD_SECONDS = 10
MAX_IN_FLIGHT = 1000
"""Envelopes that may wait for Redis at once. Further ones go unacknowledged, so Slack sends them again."""

_DISCONNECTS = {
    "link_disabled": "Socket Mode is turned off in the app's settings",
    "too_many_websockets": "the app has over ten connections; run at most four gateways",
}


class SocketConnection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, intake: Intake, trouble: SparseLog) -> None:
        self.settled = asyncio.Event()
        """Set once Slack has said hello, or the connection has ended without it."""
        self.ending = asyncio.Event()
        """Set once the connection has closed, or Slack has said that it will close soon."""
        self.problem: str | None = None
        """Why it ended, unless that was routine."""
        self.is_open = False
        self._socket = socket
        self._intake = intake
        self._trouble = trouble
        self._heard = time.monotonic()
        self._in_flight: set[asyncio.Task[None]] = set()

    @property
    def is_live(self) -> bool:
        return self.is_open and time.monotonic() - self._heard < SILENT_SECONDS

    async def run(self) -> None:
        """Serve until the connection ends or this is cancelled; what is in flight is still acknowledged."""
        pulse = asyncio.create_task(self._ping())
        try:
            self.problem = await self._listen()
        except TimeoutError:
            self.problem = f"Slack was silent for {DEAD_SECONDS} s"
        except (aiohttp.ClientError, ConnectionError):
            self.problem = "the connection broke"
        finally:
            pulse.cancel()
            self.is_open = False
            self.settled.set()
            self.ending.set()
            try:
                await asyncio.gather(*self._in_flight)
            finally:
                await self._socket.close()

    async def _ping(self) -> None:
        with suppress(aiohttp.ClientError, ConnectionError):  # the listener reports the end
            while True:
                await asyncio.sleep(PING_SECONDS)
                await self._socket.ping()

    async def _listen(self) -> str | None:
        while True:
            frame = await self._socket.receive(DEAD_SECONDS)
            self._heard = time.monotonic()
            if frame.type is WSMsgType.PING:
                await self._socket.pong(frame.data)
            elif frame.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                if problem := self._dispatch(frame.data):
                    return problem
            elif frame.type is not WSMsgType.PONG:
                return None if self.ending.is_set() else "the connection was closed"

    def _dispatch(self, text: str | bytes) -> str | None:
        """Act on one frame. Returns a problem if the connection is of no further use."""
        try:
            envelope = table(data.parse(text))
        except ValueError as error:
            self._trouble.refused("slack", Refusal(400, f"a Socket Mode frame is not JSON: {error}"))
            return None
        if envelope.get("type") == "hello":
            self.is_open = True
            self.settled.set()
        elif envelope.get("type") == "disconnect":
            if problem := _DISCONNECTS.get(string(envelope.get("reason"))):
                return problem
            self.settled.set()
            self.ending.set()
        elif len(self._in_flight) >= MAX_IN_FLIGHT:
            self._trouble.refused(
                "slack", Refusal(503, f"{MAX_IN_FLIGHT} envelopes are already waiting for Redis")
            )
        elif "envelope_id" in envelope:
            task = asyncio.create_task(self._take(envelope))
            self._in_flight.add(task)
            task.add_done_callback(self._in_flight.discard)
        return None

    async def _take(self, envelope: Table) -> None:
        acknowledgement = {"envelope_id": envelope["envelope_id"]}
        try:
            if answer := await self._intake.take(table(envelope.get("payload"))):
                acknowledgement["payload"] = answer
        except Refusal as refusal:
            self._trouble.refused("slack", refusal)
            if refusal.status >= 500:
                return  # silence is how Slack is asked to send it again
        with suppress(aiohttp.ClientError, ConnectionError):  # Slack's retry is then dropped as a repeat
            await self._socket.send_str(data.dumps(acknowledgement))
