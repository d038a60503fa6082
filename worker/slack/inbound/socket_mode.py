"""Socket Mode: Slack's payloads over WebSockets that we open, so that no public URL is needed.

slack-sdk's client is not used: it closes a connection before it opens the next, which leaves a gap.
"""

import asyncio
import random
import re
import time

import aiohttp
from yarl import URL

from worker.core.errors import SetupError
from worker.core.foreign_json import string
from worker.core.proxy import proxy_for
from worker.core.serving.bodies import MAX_BODY_BYTES
from worker.core.serving.refusals import SparseLog
from worker.core.telemetry.logs import log
from worker.slack.client import ApiError, WebApi
from worker.slack.inbound.intake import Intake
from worker.slack.inbound.socket_connection import DEAD_SECONDS, SocketConnection

CONNECTIONS = 2
"""Slack replaces each connection every few hours, and sends to whichever is open."""
MAX_BACKOFF_SECONDS = 30

_TOKEN_ERRORS = re.compile(
    r"invalid_auth|not_authed|missing_scope|not_allowed_token_type|token_\w+|account_inactive"
)


class SocketMode:
    def __init__(self, app_token: str, api: WebApi, intake: Intake, trouble: SparseLog) -> None:
        self._app_token = app_token
        self._api = api
        self._intake = intake
        self._trouble = trouble
        self._connections: dict[SocketConnection, asyncio.Task[None]] = {}
        self._ever_connected = False
        self._problem = "connecting"

    def fault(self) -> str | None:
        if any(connection.is_live for connection in self._connections):
            return None
        is_silent = any(connection.is_open for connection in self._connections)
        return f"Socket Mode has no live connection: {'Slack is silent' if is_silent else self._problem}"

    async def serve(self, stop: asyncio.Event) -> None:
        """Keep the connections open until `stop` is set. Raises SetupError for a token that never worked."""
        session = aiohttp.ClientSession()  # the WebSockets go to another host, which may need another proxy
        keepers = [asyncio.create_task(self._keep_one_open(session)) for _ in range(CONNECTIONS)]
        tasks = [*keepers, asyncio.create_task(stop.wait())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            tasks += self._connections.values()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await session.close()

    async def _keep_one_open(self, session: aiohttp.ClientSession) -> None:
        previous = None
        backoff = 0.0
        while True:
            started, retry_after = time.monotonic(), 0.0
            try:
                connection = await self._connect(session)
            except ApiError as error:
                self._report_api_error(error)
                retry_after = error.retry_after
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                # The error's text would show the URL, which holds a ticket.
                self._report(f"the WebSocket did not open ({type(error).__name__})")
            else:
                await self._follow(connection, previous)
                previous = connection
            has_lasted = time.monotonic() - started > MAX_BACKOFF_SECONDS
            backoff = 0 if has_lasted else min(max(2 * backoff, 0.25), MAX_BACKOFF_SECONDS)
            await asyncio.sleep(max(retry_after, backoff * random.uniform(0.5, 1)))

    async def _connect(self, session: aiohttp.ClientSession) -> SocketConnection:
        offer = await self._api.ask("apps.connections.open", {}, self._app_token)
        url = URL(re.sub("^ws", "http", string(offer.get("url"))))  # so that HTTPS_PROXY applies
        async with asyncio.timeout(DEAD_SECONDS):
            socket = await session.ws_connect(
                url,
                proxy=proxy_for(url),
                autoping=False,
                max_msg_size=2 * MAX_BODY_BYTES,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )
        connection = SocketConnection(socket, self._intake, self._trouble)
        self._connections[connection] = task = asyncio.create_task(connection.run())
        task.add_done_callback(lambda _: self._connections.pop(connection))
        return connection

    async def _follow(self, connection: SocketConnection, previous: SocketConnection | None) -> None:
        """Close `previous` once `connection` is up, and return when `connection` must be replaced in turn."""
        await connection.settled.wait()
        if previous in self._connections:
            self._connections[previous].cancel()
        if connection.is_live and not self._ever_connected:
            self._ever_connected = True
            log.info("connected to Slack in Socket Mode")
        await connection.ending.wait()
        if connection.problem:
            self._report(connection.problem)

    def _report_api_error(self, error: ApiError) -> None:
        if not _TOKEN_ERRORS.fullmatch(error.code):
            return self._report(str(error))
        problem = f"SLACK_APP_TOKEN was refused ({error.code}); use an app-level token with connections:write"
        if not self._ever_connected:
            raise SetupError(problem)
        return self._report(problem)

    def _report(self, problem: str) -> None:
        self._problem = problem
        self._trouble.warn("socket", f"Socket Mode is reconnecting: {problem}")
