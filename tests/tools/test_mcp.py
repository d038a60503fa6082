"""MCP servers as real processes, over stdio and streamable HTTP."""

import asyncio
import contextlib
import json
import os
import re
import signal
import socket
import sys
from pathlib import Path

import pytest

from worker.agent.tools.mcp import McpServers
from worker.core.config.file import Config
from worker.core.errors import Failure, SetupError

EXAMPLE = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_example.py"))]}
TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]}


@contextlib.asynccontextmanager
async def connected(**tables):
    servers = McpServers(Config(values={"mcp": tables}))
    try:
        await servers.problems()
        yield servers
    finally:
        await servers.close()


async def use(servers, tool, /, **arguments):
    return await next(each for each in await servers.tools() if each.name == tool).run(arguments, None)


@contextlib.asynccontextmanager
async def http_server(port):
    process = await asyncio.create_subprocess_exec(EXAMPLE["command"], *EXAMPLE["args"], str(port))
    try:
        while process.returncode is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            await asyncio.sleep(0.05)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


@pytest.fixture(scope="module")
async def servers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EXAMPLE_TOKEN", "from-the-environment")
        async with connected(
            time=TIME | {"allow": ["convert_*"]},
            example=EXAMPLE | {"env": {"TOKEN": "${EXAMPLE_TOKEN}"}, "approval": ["crash"]},
            missing={"command": "/no/such/server"},
            failing={"command": sys.executable, "args": ["-c", "raise SystemExit('no credentials')"]},
        ) as servers:
            yield servers


async def test_the_real_time_server_answers_and_offers_only_what_is_allowed(servers):
    [tool] = [tool for tool in await servers.tools() if tool.server == "time"]
    assert (tool.name, tool.read_only) == ("convert_time", True)
    answer = await tool.run(
        {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}, None
    )
    assert "T21:00:00+09:00" in json.loads(answer)["target"]["datetime"]
    with pytest.raises(Failure, match="Mars/Olympus"):
        await tool.run({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Mars/Olympus"}, None)


async def test_a_server_that_is_down_costs_only_its_own_tools_and_says_why(servers):
    problems = await servers.problems()
    assert problems["time"] is problems["example"] is None
    assert "No such file" in problems["missing"]
    assert "no credentials" in problems["failing"]
    assert {tool.server for tool in await servers.tools()} == {"time", "example"}


async def test_names_are_legal_for_providers_and_never_clash(servers):
    names = [tool.name for tool in await servers.tools(taken={"variable"})]
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)
    assert {"process_id", "example_variable"} <= set(names)
    with pytest.raises(Failure, match="no such incident"):
        await use(servers, next(name for name in names if name.startswith("a_very_long")))


async def test_a_server_gets_its_own_variables_and_none_of_ours(servers):
    assert await use(servers, "variable", name="TOKEN") == "from-the-environment"
    assert await use(servers, "variable", name="EXAMPLE_TOKEN") == "unset"


async def test_only_the_listed_tools_need_approval(servers):
    assert [tool.name for tool in await servers.tools() if tool.approval is not None] == ["crash"]


@pytest.mark.slow
async def test_a_server_that_died_while_idle_is_started_again_for_the_next_call(servers):
    before = await use(servers, "process_id")
    os.kill(int(before), signal.SIGKILL)
    assert await use(servers, "variable", name="TOKEN") == "from-the-environment"
    assert await use(servers, "process_id") != before


@pytest.mark.slow
async def test_a_call_that_a_crash_interrupts_is_not_repeated(servers, tmp_path):
    with pytest.raises(Failure) as caught:
        await use(servers, "crash", tally=str(tmp_path / "tally"))
    assert caught.value.code == "outcome_unknown"
    assert (await use(servers, "process_id")).isdigit()
    assert (tmp_path / "tally").read_text() == "x"


@pytest.mark.slow
async def test_closing_ends_the_servers():
    async with connected(example=EXAMPLE) as servers:
        pid = int(await use(servers, "process_id"))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.slow
async def test_an_http_server_gets_its_headers_and_may_come_late_die_and_return(unused_tcp_port, tmp_path):
    table = {"url": f"http://127.0.0.1:{unused_tcp_port}/mcp", "headers": {"X-Team": "payments"}}
    async with connected(remote=table) as servers:
        assert await servers.tools() == []
        async with http_server(unused_tcp_port):
            while not await servers.tools():
                await asyncio.sleep(0.05)
            assert await use(servers, "header", name="x-team") == "payments"
            with pytest.raises(Failure) as caught:
                await use(servers, "crash", tally=str(tmp_path / "tally"))
            assert caught.value.code == "outcome_unknown"
        with pytest.raises(Failure, match="MCP server remote is down"):
            await use(servers, "process_id")
        async with http_server(unused_tcp_port):
            assert await use(servers, "header", name="x-team") == "payments"
        with pytest.raises(Failure, match="MCP server remote is down"):
            await use(servers, "header", name="x-team")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "mcp.x: give either command or url"),
        ({"comand": "x"}, 'did you mean "command"'),
        ({"url": "localhost:1"}, "must start with http"),
        ({"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}}, "mcp.x.env.A needs the variable NOT_SET"),
    ],
)
def test_a_wrong_table_is_one_line(table, message):
    with pytest.raises(SetupError, match=message):
        McpServers(Config(values={"mcp": {"x": table}}))
