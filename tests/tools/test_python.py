"""Tools written in Python."""

import asyncio
import subprocess
import sys
import textwrap
import uuid
from types import SimpleNamespace

import pytest

from worker.agent.tools.python import python_tools
from worker.core.config.file import Config
from worker.core.errors import Failure, SetupError

SCOPE = SimpleNamespace(event=SimpleNamespace(type="slack.mention"), key="run/3")


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(source):
        name = f"tools_{uuid.uuid4().hex}"
        (tmp_path / f"{name}.py").write_text("import worker\n" + textwrap.dedent(source))
        return python_tools(Config(tmp_path / "moonbus.toml", {"tools": {"python": [name]}}))

    return load


async def test_the_signature_is_the_schema_and_arguments_arrive_as_their_types(load):
    [tool] = load("""
        from datetime import date
        from typing import Annotated

        @worker.tool(read_only=True, approval={"approvers": ["U1"]}, timeout=5)
        def on_call(day: Annotated[date, "Which day."], call: worker.ToolCall, json: bool = False):
            "Who is on call."
            return {"next": day.replace(day=day.day + 1), "json": json, "by": [call.event.type, call[1]]}
    """)
    assert (tool.name, tool.description, tool.server) == ("on_call", "Who is on call.", "python")
    assert (tool.read_only, tool.approval, tool.timeout) == (True, {"approvers": ["U1"]}, 5)
    assert tool.schema["required"] == ["day"]
    assert tool.schema["properties"] == {
        "day": {"type": "string", "format": "date", "description": "Which day."},
        "json": {"type": "boolean", "default": False},
    }
    expected = {"next": "2030-01-02", "json": False, "by": ["slack.mention", "run/3"]}
    assert await tool.run({"day": "2030-01-01"}, SCOPE) == expected
    with pytest.raises(Failure, match="invalid arguments: day"):
        await tool.run({"day": "soon"}, SCOPE)


async def test_blocking_functions_run_side_by_side_and_leave_the_loop_free(load):
    meet, ping = load("""
        import threading
        everyone = threading.Barrier(50)

        @worker.tool
        def meet():
            return everyone.wait(60)

        @worker.tool(name="ping")
        async def anything():
            return "pong"
    """)
    early = [asyncio.create_task(meet.run({}, SCOPE)) for _ in range(49)]
    assert (ping.name, await ping.run({}, SCOPE)) == ("ping", "pong")
    assert sorted(await asyncio.gather(*early, meet.run({}, SCOPE))) == list(range(50))


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("error", ["KeyError", "SystemExit", "StopIteration"])
async def test_whatever_a_function_raises_fails_only_its_call(load, kind, error):
    [tool] = load(f"@worker.tool\n{kind} broken():\n    raise {error}('x')")
    with pytest.raises(Failure, match=error):
        await tool.run({}, SCOPE)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@worker.tool(readonly=True)\ndef f(): ...", r'\.py:2: .*"readonly" \(did you mean "read_only"'),
        ("@worker.tool(approval={'approver': ['U1']})\ndef f(): ...", 'did you mean "approvers"'),
        ("@worker.tool(name='a b')\ndef f(): ...", "name: String should match"),
        ("@worker.tool(required=['nam'])\ndef f(name=1): ...", 'did you mean "name"'),
        ("@worker.tool\ndef f(*names): ...", r"\*names cannot be given by name"),
        ("import socket\n@worker.tool\ndef f(x: socket.socket): ...", r"\.py:3: .*socket"),
        ("import not_installed_sdk", r"\.py:2: ModuleNotFoundError"),
        ("def f(:", "SyntaxError.*line 2"),
        ("def f(): ...", "no function marked"),
    ],
)
def test_a_wrong_module_is_one_line_with_the_place(load, source, message):
    with pytest.raises(SetupError, match=message) as caught:
        load(source)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("worker", {"pydantic", "asyncio", "worker.core"}),
        (
            "worker.agent.models, worker.agent.tools.mcp",
            {"pydantic_ai", "openai", "anthropic", "mcp", "numpy"},
        ),
    ],
)
def test_importing_brings_in_nothing_heavy(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not heavy & set(loaded.stdout.split())
