"""Whole turns on the models that need special care, and what `doctor` says of them."""

import json
import sys

import pytest

from tests.support.model import Answer, Fault, call

pytestmark = pytest.mark.slow

CONFIG = ""
FILES = {
    "tools.lua": """
        agent.tool { name = "restart", description = "Restarts pods.",
          parameters = { pods = { type = "array", items = { type = "string" } },
                         limit = { type = "integer" } },
          run = function(args) return args.pods[1] .. ":" .. (args.limit + 1) end }
        agent.tool { name = "find", description = "Finds an incident.", read_only = true,
          parameters = { type = "object",
                         properties = { id = { type = "integer" }, title = { type = "string" } },
                         oneOf = { { required = { "id" } }, { required = { "title" } } } },
          run = function() return ("a line\\n"):rep(5000) end }
    """
}
MANY_TOOLS = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("many")
for number in range(140):
    server.tool(name=f"tool_{number:03}", description="Does nothing.")(lambda: "done")
server.run()
"""


async def test_arguments_are_read_by_the_schema_and_checked_against_the_original(rig):
    rig.model.script(call("restart", pods='["api-1"]', limit="50"), call("find", id=1, title="both"), "ok")
    restarted, refused = (await rig.ask())["tool_calls"]
    assert (restarted["result"], restarted["arguments"]) == ("api-1:51", {"pods": ["api-1"], "limit": 50})
    assert "invalid arguments for find" in refused["result"]
    assert "oneOf" not in rig.model.requests[0].tools["find"]["schema"]


async def test_deepseeks_reasoning_is_kept_for_the_next_turn(rig):
    first = Answer(calls=[("restart", {"pods": ["a"], "limit": 1})], thinking="Hmm.")
    rig.model.script(first, Answer("Restarted.", thinking="It worked."), "Welcome.")
    for _ in range(2):
        await rig.ask('{ model = "deepseek-v4-pro" }', id="deepseek")
    answers = [each for each in rig.model.requests[2].body["messages"] if each["role"] == "assistant"]
    assert [each["reasoning_content"] for each in answers] == ["Hmm.", "It worked."]


async def test_a_tool_that_joins_in_mid_turn_costs_no_request_on_a_model_that_binds_its_reasoning(rig):
    rig.model.script(*[Answer(calls=[("find", {"id": 1})], thinking="Hmm.")] * 2, "Found.")
    await rig.ask('{ model = "anthropic:claude-sonnet-5-5" }')
    assert ["read_result" in seen.tools for seen in rig.model.requests] == [False, True, True]


async def test_a_conversation_stays_within_the_window_that_the_server_tells_of(rig):
    rig.model.pages = {"/api/ps": {"models": [{"name": "small:latest", "context_length": 2048}]}}
    rig.model.default = lambda seen: "A summary." if "Summarise" in seen.system else "word " * 300
    for _ in range(10):
        await rig.ask('{ model = "small" }', id="small")
    assert max(seen.tokens for seen in rig.model.requests) < 2048
    assert "A summary." in rig.model.requests[-1].messages[0]["text"]


async def test_a_thread_goes_on_after_an_overflow_in_unknown_words(rig):
    rig.model.default = lambda seen: (
        Fault(400, "Die Anfrage ist zu lang.") if seen.size > 12_000 else "word " * 500
    )
    for _ in range(7):
        await rig.ask(id="unknown words")
    assert any("Summarise" in seen.system for seen in rig.model.requests)


async def test_too_many_tools_cost_a_warning_and_not_the_answer(own_rig):
    server = f"[mcp.many]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(['-c', MANY_TOOLS])}"
    rig = await own_rig(FILES, server)
    rig.model.script("hello")
    assert (await rig.ask())["text"] == "hello"
    assert len(rig.model.requests[0].tools) == 128 and "restart" in rig.model.requests[0].tools
    await rig.bot.processes[0].logged("`allow`")

    rig.model.default = lambda seen: Fault(400, "Bad schema of 'find'.") if "find" in seen.tools else "OK"
    rig.model.pages = {"/v1/models": {"data": [{"id": "stand-in", "max_model_len": 4096}]}}
    findings = (await rig.bot.moonbus("doctor", "--json", check=False)).json()
    warnings = " ".join(each["message"] for each in findings if each["check"].startswith("model "))
    assert "`allow`" in warnings and "the tool find, which is left out" in warnings and "4,096" in warnings
    assert "tool_000" in rig.model.requests[-1].tools
