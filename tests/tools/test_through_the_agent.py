"""Each source of tools, from the config file through `moonbus run` to the model and back."""

import json
import sys

import pytest

from tests.support.model import WIRES, Answer, call

pytestmark = pytest.mark.slow

CONFIG = f"""
default_agent = "ops"

[profiles.ops]
tools = {{ local = true }}

[tools]
python = ["ops_tools"]

[mcp.time]
command = {json.dumps(sys.executable)}
args = ["-m", "mcp_server_time"]

[mcp.down]
command = "/no/such/server"
"""
PYTHON_TOOL = """
import worker

@worker.tool(read_only=True)
def double(number: int) -> int:
    "Doubles a number."
    return number * 2
"""
RUNBOOK = "# Disk full\n\n## Cleaning up\nRotate the logs.\n"


@pytest.mark.parametrize("wire", WIRES)
async def test_one_turn_uses_mcp_python_local_and_knowledge_tools(bot, model, wire):
    bot.env |= model.env(wire)
    bot.write("moonbus.toml", CONFIG)
    bot.write("ops_tools.py", PYTHON_TOOL)
    bot.write("notes.txt", "remember the milk")
    bot.write("handlers/knowledge/disk.md", RUNBOOK)
    calls = [
        ("search", {"query": "rotating logs"}),
        ("get_current_time", {"timezone": "Asia/Tokyo"}),
        ("double", {"number": 21}),
        ("file_read", {"path": "notes.txt"}),
        ("file_read", {"path": "moonbus.toml"}),
    ]
    model.script(
        Answer(calls=calls, thinking="All at once."),
        lambda seen: call("get", id=json.loads(seen.results[0])[0]["id"]),
        "Done.",
    )
    assert (await bot.run('print(assert(agent.ask(nil, "Go.")).text)')).stdout == "Done.\n"
    _, time, doubled, notes, config = model.requests[1].results
    assert "+09:00" in time
    assert (doubled, notes) == ("42", "remember the milk")
    assert "protected" in config
    assert json.loads(model.requests[2].results[0])["body"] == RUNBOOK


async def test_a_script_searches_and_reads_the_knowledge_base(bot):
    bot.write("handlers/knowledge/disk.md", RUNBOOK)
    result = await bot.run("""
        local hit = context.search('cleaned "logs', { limit = 3, mode = "hybrid" })[1]
        print(hit.title, hit.source, hit.source_id, context.get(hit.id).chunks[2].index)
        print(#context.search("kubernetes"), context.sources()[1].healthy, select(3, context.get("none")))
        print(select(2, pcall(context.search, "x", { limt = 1 })))
    """)
    found, missing, misspelt = result.stdout.splitlines()
    assert found == "Disk full\tfilesystem:knowledge\tdisk.md\t1"
    assert missing == "0\ttrue\tnot_found"
    assert 'did you mean "limit"' in misspelt


async def test_an_unknown_provider_reaches_the_script_as_one_line(bot):
    result = await bot.run('print(agent.ask(nil, "hi", { model = "antropic:claude-sonnet-5-5" }))')
    assert 'unknown provider "antropic" (did you mean "anthropic"?)' in result.stdout
    assert "Traceback" not in result.stderr
