"""One MCP server. A single task keeps it connected, since the SDK must be entered and left in one task."""

import asyncio
import contextlib
import importlib
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from worker.agent.tools.mcp_client import (
    CONNECT_SECONDS,
    being_cancelled,
    client_of,
    is_lost_connection,
    over_http,
    reason_of,
)
from worker.agent.tools.mcp_listing import Listed, Mender, list_tools
from worker.agent.tools.mcp_table import McpTable
from worker.core import fence
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.secrets import mask
from worker.core.telemetry.logs import log

if TYPE_CHECKING:
    import mcp
    import mcp_types

_REFRESH_SECONDS = 30
_MAX_BACKOFF_SECONDS = 30


class McpServer:
    def __init__(self, name: str, table: McpTable, folder: Path) -> None:
        self.name = name
        self.table = table
        self.offered: list[Listed] = []
        """Kept through an outage, so that the model learns why a tool fails instead of losing it."""
        self.problem: str | None = None
        self.tried = asyncio.Event()
        self._folder = folder
        self._mender = Mender(name)
        self._client: mcp.Client | None = None
        self._wake = asyncio.Event()
        self._attempt_ended = asyncio.Event()
        self._last_words = ""
        self._task: asyncio.Task[None] | None = None
        self._closing = False

    def start(self) -> None:
        self._task = asyncio.create_task(self._keep_connected())

    async def close(self) -> None:
        self._closing = True
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def call(
        self, tool: str, arguments: dict[str, Json], *, repeatable: bool
    ) -> "mcp_types.CallToolResult":
        for _ in range(2):
            client, sent = await self._connected(), False
            try:
                if not repeatable:
                    # A connection that died while idle must not look like one that died in the call.
                    await client.list_tools()
                await fence.check()
                sent = True
                return await client.call_tool(tool, arguments)
            except (Exception, asyncio.CancelledError) as error:
                if isinstance(error, asyncio.CancelledError) and being_cancelled():
                    raise
                if sent and not is_lost_connection(error):
                    raise Failure(f"MCP server {self.name}: {reason_of(error)}") from None
            if self._client is client:
                self._client = None
                self._wake.set()
            if sent and not repeatable:
                problem = "went away during the call, which may or may not have taken effect"
                raise Failure(f"MCP server {self.name} {problem}", "outcome_unknown")
        raise Failure(f"MCP server {self.name} keeps dropping the connection", "unavailable")

    async def _connected(self) -> "mcp.Client":
        if self._client is None:
            self._wake.set()
            await self._attempt_ended.wait()
        if self._client is None:
            raise Failure(f"MCP server {self.name} is down: {self.problem}", "unavailable")
        return self._client

    async def _keep_connected(self) -> None:
        await asyncio.to_thread(importlib.import_module, "mcp")
        backoff = 1
        while not self._closing:
            connected = False
            try:
                async with contextlib.AsyncExitStack() as stack:
                    async with asyncio.timeout(CONNECT_SECONDS):
                        client = await stack.enter_async_context(self._open())
                        await self._list(client)
                    connected, backoff = True, 1
                    self._end_attempt(client, None)
                    await self._watch(client)
            except Exception as error:
                self._client = None
                if not connected:
                    self._end_attempt(None, f"{reason_of(error)}{self._last_words}")
            if not self._closing:
                await self._doze(backoff)
                backoff = min(backoff * 2, _MAX_BACKOFF_SECONDS)

    async def _watch(self, client: "mcp.Client") -> None:
        """Pick up changed tools until the connection is lost."""
        while True:
            await self._doze(_REFRESH_SECONDS)
            if self._client is not client:
                return
            async with asyncio.timeout(self.table.timeout + CONNECT_SECONDS):  # it may be busy with a call
                await self._list(client)

    async def _doze(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    def _end_attempt(self, client: "mcp.Client | None", problem: str | None) -> None:
        if problem and not self.problem:
            log.warning(
                "an MCP server is down; its tools are out until it is back", server=self.name, why=problem
            )
        elif self.problem and not problem:
            log.info("an MCP server is back", server=self.name)
        self._client, self.problem = client, problem
        self._wake.clear()
        self.tried.set()
        self._attempt_ended.set()
        self._attempt_ended = asyncio.Event()

    async def _list(self, client: "mcp.Client") -> None:
        tools = await list_tools(client)
        if not self.offered:
            self.table.report_unknown(self.name, tools)
        self.offered = self.table.allowed(tools)

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator["mcp.Client"]:
        from mcp import StdioServerParameters
        from mcp.client.stdio import stdio_client

        table = self.table
        if table.url:
            async with over_http(table, self._mender) as client:
                yield client
        else:
            env = {name: str(value) for name, value in table.env.items()}
            process = StdioServerParameters(
                command=table.command or "", args=table.args, env=env, cwd=self._folder / table.cwd
            )
            with self._stderr() as stderr:
                async with client_of(stdio_client(process, stderr), self._mender) as client:
                    yield client

    @contextlib.contextmanager
    def _stderr(self) -> Iterator[TextIO]:
        """Keeps a server's chatter off the terminal. Its last line usually says why it died."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        self._last_words = ""

        def read() -> None:
            with contextlib.suppress(BlockingIOError):
                if text := os.read(reading, 65536).decode(errors="replace").strip():
                    self._last_words = f"; it said: {mask(text.splitlines()[-1])[:300]}"
                    log.debug("an MCP server wrote", server=self.name, text=text)

        loop = asyncio.get_running_loop()
        loop.add_reader(reading, read)
        try:
            with os.fdopen(writing, "w") as stderr:
                yield stderr
        finally:
            loop.remove_reader(reading)
            read()
            os.close(reading)
