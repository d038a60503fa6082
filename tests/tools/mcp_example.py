"""An MCP server with awkward tools. With a port it serves streamable HTTP, otherwise stdio."""

import os
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

server = MCPServer("example", log_level="ERROR")


@server.tool(name="process.id", annotations=ToolAnnotations(read_only_hint=True))
def process_id() -> str:
    return str(os.getpid())


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool(name="a_very_long_name_" * 5)
def refuse() -> str:
    raise ToolError("no such incident")


@server.tool()
def crash(tally: str) -> str:
    with Path(tally).open("a") as file:
        file.write("x")
    os._exit(1)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
