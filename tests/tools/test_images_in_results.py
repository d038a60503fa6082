"""Images in the results of an MCP server's tools."""

import sys

import pytest

from tests.support import sample_files as samples
from tests.support.model import call

SERVER = """
    from mcp.server.mcpserver import Image, MCPServer

    server = MCPServer("graphs", log_level="ERROR")

    @server.tool(structured_output=False)
    def graph():
        return ["the last hour", Image("graph.png"), Image(data=b"no image", format="png")]

    server.run()
"""


@pytest.mark.slow
async def test_a_tools_image_is_scaled_down_and_shown_and_a_damaged_one_is_named(bot, model):
    bot.ship("thread_reply.lua")
    bot.write("graph.png", samples.screenshot((3136, 1000)))
    bot.write("graphs.py", SERVER)
    bot.write(
        "moonbus.toml", f'[mcp.graphs]\ncommand = "{sys.executable}"\nargs = ["graphs.py"]\napproval = false'
    )
    model.script(call("graph"), "One.", "Two.")
    result = await bot.moonbus("chat", stdin="show it\nand now?\n")
    assert [[image.size for image in seen.images] for seen in model.requests] == [
        [],
        [(1568, 500)],
        [(1568, 500)],
    ]
    assert "the last hour" in model.requests[1].results[0] and "damaged" in model.requests[1].results[0]
    assert "I could not read `image 2 of graph`: it is damaged" in result.stdout
