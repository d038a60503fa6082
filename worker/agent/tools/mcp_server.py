"""One MCP server. A single task keeps it connected, since the SDK must be entered and left in one task."""

import asyncio
import contextlib
import importlib
import os
from collections.abc import AsyncIterator, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Self, TextIO

from pydantic import Field, model_validator

from worker.core import fence
from worker.core.config.file import ConfigTable
from worker.core.data import Json
from worker.core.errors import Failure, did_you_mean
from worker.core.secrets import mask
from worker.core.telemetry.logs import log

if TYPE_CHECKING:
    import mcp
    import mcp_types

_CONNECT_SECONDS = 60  # `npx` and `uvx` may first download the server
_REFRESH_SECONDS = 30
_MAX_BACKOFF_SECONDS = 30
_MAX_PAGES = 100


class McpTable(ConfigTable):
    """One `[mcp.NAME]` table of moonbus.toml."""

    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str | int | float] = Field(default_factory=dict)
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    allow: list[str] | None = None
    """Names or globs of the tools to offer; without it, all."""
    approval: bool | list[str] = False
    prefix: str = Field("", pattern=r"^[a-zA-Z0-9_-]{0,32}$")
    timeout: float = Field(60, gt=0)

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self


class McpServer:
    def __init__(self, name: str, table: McpTable, folder: Path) -> None:
        self.name = name
        self.table = table
        self.offered: list[mcp_types.Tool] = []
        """Kept through an outage, so that the model learns why a tool fails instead of losing it."""
        self.problem: str | None = None
        self.tried = asyncio.Event()
        self._folder = folder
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
                    await client.list_tools(cache_mode="bypass")
                await fence.check()
                sent = True
                return await client.call_tool(tool, arguments)
            except (Exception, asyncio.CancelledError) as error:
                if isinstance(error, asyncio.CancelledError) and _being_cancelled():
                    raise
                if sent and not _is_lost_connection(error):
                    raise Failure(f"MCP server {self.name}: {_reason(error)}") from None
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
                    async with asyncio.timeout(_CONNECT_SECONDS):
                        client = await stack.enter_async_context(self._open())
                        await self._list(client)
                    connected, backoff = True, 1
                    self._end_attempt(client, None)
                    await self._watch(client)
            except Exception as error:
                self._client = None
                if not connected:
                    self._end_attempt(None, f"{_reason(error)}{self._last_words}")
            if not self._closing:
                await self._doze(backoff)
                backoff = min(backoff * 2, _MAX_BACKOFF_SECONDS)

    async def _watch(self, client: "mcp.Client") -> None:
        """Pick up changed tools until the connection is lost."""
        while True:
            await self._doze(_REFRESH_SECONDS)
            if self._client is not client:
                return
            async with asyncio.timeout(self.table.timeout + _CONNECT_SECONDS):  # it may be busy with a call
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
        tools: dict[str, mcp_types.Tool] = {}
        cursor = None
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor, cache_mode="bypass")
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                break
        if not self.offered:
            self._report_unknown(list(tools))
        allowed = ["*"] if self.table.allow is None else self.table.allow
        # A stable order keeps the providers' prompt caches valid.
        self.offered = [tools[name] for name in sorted(tools) if any(fnmatchcase(name, p) for p in allowed)]

    def _report_unknown(self, names: list[str]) -> None:
        approval = self.table.approval if isinstance(self.table.approval, list) else []
        for pattern in (*(self.table.allow or ()), *approval):
            if not any(fnmatchcase(name, pattern) for name in names):
                log.warning(
                    f'mcp.{self.name}: the server has no tool "{pattern}"{did_you_mean(pattern, names)}'
                )

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator["mcp.Client"]:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        table = self.table
        if table.url:
            timeout = httpx2.Timeout(None, connect=10)  # the agent limits each call
            limits = httpx2.Limits(max_connections=None)
            async with (
                httpx2.AsyncClient(headers=table.headers, timeout=timeout, limits=limits) as http,
                Client(streamable_http_client(table.url, http_client=http)) as client,
            ):
                yield client
        else:
            env = {name: str(value) for name, value in table.env.items()}
            process = StdioServerParameters(
                command=table.command or "", args=table.args, env=env, cwd=self._folder / table.cwd
            )
            with self._stderr() as stderr:
                async with Client(stdio_client(process, stderr)) as client:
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


def _being_cancelled() -> bool:
    """The SDK also raises `CancelledError` in a call whose HTTP server died."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def _is_lost_connection(error: BaseException) -> bool:
    import anyio
    import httpx2
    from mcp import MCPError
    from mcp_types import CONNECTION_CLOSED

    if isinstance(error, MCPError):
        # Servers also use the code CONNECTION_CLOSED for errors of their own, so the words decide.
        closed = error.code == CONNECTION_CLOSED and any(
            w in error.message.lower() for w in ("clos", "ended")
        )
        return closed or "session" in error.message.lower()
    streams = (anyio.ClosedResourceError, anyio.BrokenResourceError)
    return isinstance(error, (asyncio.CancelledError, httpx2.TransportError, OSError, *streams))


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer within {_CONNECT_SECONDS} s"
    return mask(str(error).strip() or type(error).__name__)
