"""Tools from the servers in `[mcp.NAME]`."""

import asyncio
import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING

from worker.agent.tools.mcp_server import McpServer, McpTable
from worker.core import data
from worker.core.config.file import Config
from worker.core.data import Json
from worker.core.errors import Failure, SetupError
from worker.core.run import Scope
from worker.core.tool import Tool

if TYPE_CHECKING:
    import mcp_types

_FIRST_WAIT_SECONDS = 15
_RESERVED = ("lua", "python", "builtin", "global")  # a filter is named after a server or one of these


class McpServers:
    """Lives as long as the process. The MCP SDK is imported only if a server is configured."""

    def __init__(self, config: Config) -> None:
        self.all: list[McpServer] = []
        for name, written in config.section("mcp", dict[str, McpTable]).items():
            table = McpTable(**config.expand(written.model_dump(), f"mcp.{name}"))
            if name in _RESERVED:
                raise SetupError(f"{config.path}: mcp.{name}: this name is reserved; choose another")
            if table.url and not table.url.startswith(("http://", "https://")):
                raise SetupError(f"{config.path}: mcp.{name}.url: must start with http:// or https://")
            self.all.append(McpServer(name, table, config.folder))
        self._patience_ends: float | None = None

    @property
    def names(self) -> list[str]:
        return [server.name for server in self.all]

    def start(self) -> None:
        """Begin to connect, in the background. `tools` and `problems` do this too."""
        if self._patience_ends is None:
            self._patience_ends = asyncio.get_running_loop().time() + _FIRST_WAIT_SECONDS
            for server in self.all:
                server.start()

    async def tools(self, taken: Collection[str] = ()) -> list[Tool]:
        """The tools of every server that has answered so far. Waits only just after the start.

        A tool keeps its own name, unless that is in `taken` or an earlier server has it: then it is
        `SERVER_NAME`.
        """
        self.start()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._patience_ends):
                await self.problems()
        found: dict[str, Tool] = {}
        for server in self.all:
            for offered in server.offered:
                own = server.table.prefix + offered.name
                choices = (_legal(own), _legal(f"{server.name}_{own}"), _hashed(f"{server.name}_{own}"))
                name = next(
                    (each for each in choices if each not in found and each not in taken), choices[-1]
                )
                found[name] = _tool(name, server, offered)
        return list(found.values())

    async def problems(self) -> dict[str, str | None]:
        """For each server, why it cannot be reached, or None."""
        self.start()
        for server in self.all:
            await server.tried.wait()
        return {server.name: server.problem for server in self.all}

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.all))


def _tool(name: str, server: McpServer, offered: "mcp_types.Tool") -> Tool:
    hints, approval = offered.annotations, server.table.approval
    read_only, idempotent = bool(hints and hints.read_only_hint), bool(hints and hints.idempotent_hint)
    if isinstance(approval, list):
        approval = any(fnmatchcase(offered.name, pattern) for pattern in approval)
    return Tool(
        name,
        offered.description or offered.title or offered.name,
        offered.input_schema,
        partial(_run, server, offered.name, read_only or idempotent),
        server=server.name,
        approval={} if approval else None,
        read_only=read_only,
        idempotent=idempotent,
        timeout=server.table.timeout,
    )


async def _run(server: McpServer, name: str, repeatable: bool, arguments: dict[str, Json], _: Scope) -> Json:
    result = await server.call(name, arguments, repeatable=repeatable)
    text = "\n".join(map(_text, result.content))
    if not text and result.structured_content is not None:
        text = data.dumps(result.structured_content)
    if result.is_error:
        raise Failure(text or "the tool failed without saying why")
    return text


def _text(block: "mcp_types.ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource":
        return getattr(block.resource, "text", f"[binary resource {block.resource.uri}, not shown]")
    if block.type == "resource_link":
        return f"[{block.name}: {block.uri}]"
    return f"[{block.mime_type}, not shown]"


def _legal(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name) if 0 < len(name) <= 64 else _hashed(name)


def _hashed(name: str) -> str:
    return _legal(f"{name[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}")
