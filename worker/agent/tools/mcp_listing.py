"""The tools that an MCP server lists. One that is malformed costs only itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from pydantic import ValidationError

from worker.core.data import Json
from worker.core.foreign_json import Table, string, table
from worker.core.telemetry.logs import log

if TYPE_CHECKING:
    import mcp
    import mcp_types
    from mcp.client import MCPMessage, SendNext
    from pydantic_core import ErrorDetails

_MAX_PAGES = 100
_MAX_REPORTS = 100
_DISPENSABLE = ("outputSchema", "icons", "execution", "title", "_meta", "annotations", "description")
"""A tool can be called without these. Without its hints it counts as one that changes things."""


@dataclass(frozen=True, slots=True)
class Listed:
    """A tool under the server's own name for it. The fields are a stored format."""

    name: str
    description: str
    schema: dict[str, Json]
    read_only: bool
    idempotent: bool

    @classmethod
    def of(cls, tool: "mcp_types.Tool") -> Self:
        hints = tool.annotations
        return cls(
            tool.name,
            tool.description or tool.title or tool.name,
            tool.input_schema,
            bool(hints and hints.read_only_hint),
            bool(hints and hints.idempotent_hint),
        )

    @property
    def repeatable(self) -> bool:
        return self.read_only or self.idempotent


async def list_tools(client: "mcp.Client") -> list[Listed]:
    """Sorted by name, since a stable order keeps the providers' prompt caches valid."""
    tools: dict[str, Listed] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: Listed.of(tool) for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return [tools[name] for name in sorted(tools)]


class Mender:
    """Middleware for the SDK's client, which would refuse a whole listing for one fault in it."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._reported: set[str] = set()

    async def __call__(self, message: "MCPMessage[mcp.ClientSession]", send: "SendNext") -> Table:
        page = await send(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        version = message.context.protocol_version or ""
        if not _first_fault(page, version) or _first_fault(page | {"tools": []}, version):
            return page
        mended = (self._mended(table(tool), page, version) for tool in page["tools"])
        return page | {"tools": [tool for tool in mended if tool]}

    def _mended(self, tool: Table, page: Table, version: str) -> Table | None:
        if isinstance(schema := tool.get("inputSchema") or {}, dict):
            given = {key: value for key, value in schema.items() if value is not None}
            tool = tool | {"inputSchema": {"type": "object"} | given}
        while fault := _first_fault(page | {"tools": [tool]}, version):
            path = [str(part) for part in fault["loc"][2:]]  # after "tools" and its position
            if not (path and path[0] in _DISPENSABLE and path[0] in tool):
                self._report(string(tool.get("name"))[:100], f"{'.'.join(path)}: {fault['msg']}")
                return None
            tool = {field: value for field, value in tool.items() if field != path[0]}
        return tool

    def _report(self, name: str, problem: str) -> None:
        if name not in self._reported and len(self._reported) < _MAX_REPORTS:
            self._reported.add(name)
            log.warning(f'mcp.{self._server}: the tool "{name}" is malformed and left out: {problem}')


def _first_fault(page: Table, version: str) -> "ErrorDetails | None":
    """What the SDK would object to."""
    from mcp_types import ListToolsResult
    from mcp_types.methods import validate_server_result

    try:
        validate_server_result("tools/list", version, page)
        ListToolsResult.model_validate(page)
    except ValidationError as error:
        return error.errors()[0]
    return None
