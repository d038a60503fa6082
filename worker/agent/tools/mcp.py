"""Tools from the servers in `[mcp.NAME]`."""

import asyncio
import hashlib
import importlib
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from worker.agent.tools.mcp_listing import Listed
from worker.agent.tools.mcp_results import Result
from worker.agent.tools.mcp_server import McpServer
from worker.agent.tools.mcp_table import McpTable, tables_in
from worker.core.config.file import Config
from worker.core.data import Json
from worker.core.run import Scope
from worker.core.tool import Tool

_FIRST_WAIT_SECONDS = 15


class McpServers:
    """Lives as long as the process. The MCP SDK is imported only if a server is configured."""

    def __init__(self, config: Config) -> None:
        tables = tables_in(config)
        self.names = list(tables)
        self.all = [McpServer(name, each, config.folder) for name, each in tables.items() if not each.oauth]
        self.behind_login = {name: each for name, each in tables.items() if each.oauth}
        """Their tools come from `agent/logins`, since they depend on who asks."""
        self._patience_ends: float | None = None

    def start(self) -> None:
        """Begin to connect, in the background. `tools` and `problems` do this too."""
        if self._patience_ends is None:
            self._patience_ends = asyncio.get_running_loop().time() + _FIRST_WAIT_SECONDS
            for server in self.all:
                server.start()
            if self.behind_login:  # or the first call would hold up the event loop for as long as this takes
                asyncio.get_running_loop().run_in_executor(None, importlib.import_module, "mcp.client.oauth")

    async def tools(self, taken: Collection[str] = ()) -> list[Tool]:
        """The tools of every server that has answered so far. Waits only just after the start."""
        self.start()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._patience_ends):
                await self.problems()
        found, names = [], set(taken)
        for server in self.all:
            for listed in server.offered:
                names.add(name := free_name(server.name, server.table.prefix + listed.name, names))
                spec = spec_of(name, server.table, listed)
                found.append(Tool(**spec, run=partial(_run, server, listed), server=server.name))
        return found

    async def problems(self) -> dict[str, str | None]:
        """For each server, why it cannot be reached, or None."""
        self.start()
        for server in self.all:
            await server.tried.wait()
        return {server.name: server.problem for server in self.all}

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.all))


def free_name(server: str, own: str, taken: Collection[str]) -> str:
    """A tool keeps its own name, unless that is taken: then it is `SERVER_NAME`."""
    choices = possible_names(server, own)
    return next((each for each in choices if each not in taken), choices[-1])


def possible_names(server: str, own: str) -> tuple[str, ...]:
    return _legal(own), _legal(f"{server}_{own}"), _hashed(f"{server}_{own}")


def spec_of(name: str, table: McpTable, listed: Listed) -> dict[str, Json]:
    """The fields of the tool's `ToolSpec`."""
    return {
        "name": name,
        "description": listed.description,
        "schema": listed.schema,
        "approval": table.approval_of(listed),
        "read_only": listed.read_only,
        "idempotent": listed.idempotent,
        "timeout": table.timeout,
    }


async def _run(server: McpServer, listed: Listed, arguments: dict[str, Json], _: Scope) -> Json:
    result = await server.call(listed.name, arguments, repeatable=listed.repeatable)
    return Result.of(result).for_the_model()


def _legal(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name) if 0 < len(name) <= 64 else _hashed(name)


def _hashed(name: str) -> str:
    return _legal(f"{name[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}")
