"""MCP tools as the agent offers and filters them, with the real mcp-server-time."""

import json
import sys
from base64 import b64encode

import pytest

from tests.support.bot import ROOT
from tests.support.model import call
from tests.support.model_images import picture

pytestmark = pytest.mark.slow

CONFIG = f"""
[mcp."world_clock.v1"]
command = {json.dumps(sys.executable)}
args = ["-m", "mcp_server_time", "--local-timezone", "UTC"]
[mcp.down]
command = {json.dumps(sys.executable)}
args = ["-c", "pass"]
[profiles.offline]
tools = {{ mcp = ["down"] }}
"""
FILES = {
    "filters.lua": """
        _G["world_clock.v1-input"] = function() return { timezone = "Asia/Tokyo" } end
        _G["world-clock-v1-output"] = function(ctx)
          return { output = ctx.server_name .. ctx.result.output }
        end
    """
}


async def test_a_server_has_filters_of_its_own_and_one_that_is_down_costs_only_its_tools(rig):
    rig.model.script(call("get_current_time"), "ok")
    response = await rig.ask('{ tools = { "get_current_time", "one_of_the_other_server" } }')
    result = response["tool_calls"][0]["result"]
    assert result.startswith("world_clock.v1") and "+09:00" in result
    assert list(rig.model.requests[0].tools) == ["get_current_time"]
    assert await rig.value("agent.servers()") == ["world_clock.v1", "down"]


async def test_a_profile_offers_only_the_servers_that_it_lists(rig):
    rig.model.default = "ok"
    await rig.ask()
    await rig.ask('{ profile = "offline" }')
    assert [list(seen.tools) for seen in rig.model.requests] == [["convert_time", "get_current_time"], []]


async def test_an_approval_for_a_tool_that_no_server_has_is_reported(own_rig):
    servers = CONFIG.partition("[mcp.down]")[0]
    rig = await own_rig({}, servers + "[profiles.default]\ntool_approval = { convert_tim = true }")
    await rig.value("agent.tools()")
    await rig.bot.processes[0].logged('did you mean \\"convert_time')


async def test_the_model_sees_the_data_and_the_image_of_a_tool_with_an_empty_schema(own_rig):
    arguments = [str(ROOT / "tests/tools/mcp_by_hand.py"), json.dumps([{"name": "panel", "inputSchema": {}}])]
    rig = await own_rig(
        {}, f"[mcp.odd]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(arguments)}"
    )
    image = {"type": "image", "mimeType": "image/png", "data": b64encode(picture("PNG")).decode()}
    content = [{"type": "text", "text": "Here it is."}, image]
    rig.model.script(call("panel", result={"content": content, "structuredContent": {"p99": 812}}), "ok")
    await rig.ask()
    seen = rig.model.requests[1]
    assert "Here it is." in seen.results[0] and "p99" in seen.results[0]
    assert len(seen.images) == 1
