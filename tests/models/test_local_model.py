"""The real small model under llama.cpp. The first run downloads it."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import pytest

from tests.support.model_images import picture
from tests.support.model_tool_lists import awkward_tools
from worker.agent.models import Models
from worker.agent.models.address import SMALL_MODEL, Address
from worker.agent.models.local.process import LocalServer
from worker.agent.models.step import Endpoint, ModelFailure, Request
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.tool import Tool

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

LOCAL = Endpoint(f"local:{SMALL_MODEL}")
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
INCIDENT = Tool("get_incident", "Look up an incident by its id.", SCHEMA, None, "lua")
SERVE = f"""
import asyncio
from worker.agent.models.address import Address
from worker.agent.models.local.process import LocalServer

async def main():
    server = LocalServer(Address("local", "{SMALL_MODEL}"))
    print((await server.served()).url, flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


def request(prompt, *later, tools=(), **options):
    messages = [{"role": "user", "text": prompt}, *later]
    return Request("You are a helpful assistant.", messages, list(tools), 0, max_tokens=40, **options)


@pytest.fixture(scope="module")
async def models():
    models = Models(Settings())
    yield models
    await models.close()


@pytest.fixture(scope="module")
async def served():
    server = LocalServer(Address("local", SMALL_MODEL))
    yield await server.served()
    await server.close()


@contextlib.asynccontextmanager
async def parent(**env):
    """A process that starts the local server, prints its URL, and is killed at the end."""
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    root = Path(__file__).parents[2]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SERVE, env=os.environ | env, cwd=root, **pipes
    )
    try:
        yield process
    finally:
        process.kill()
        process.errors = (await process.communicate())[1].decode()


def listens(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


async def test_small_talk_gets_words_even_when_tools_are_offered(models):
    hello = await models.ask(LOCAL, request("hello", tools=[INCIDENT]))
    assert hello["stop_reason"] == "end_turn"
    assert hello["message"]["text"].lower().startswith(("hello", "hi"))
    assert "Paris" in (await models.ask(LOCAL, request("What is the capital of France?")))["message"]["text"]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("wire", ["openai-chat", "openai", "anthropic"])
async def test_a_tool_loop_works_over_each_wire_format_that_llama_cpp_serves(models, served, wire, streamed):
    endpoint, texts = Endpoint(f"{wire}:small", served.url, served.key), []
    on_text = texts.append if streamed else None
    prompt = "Use get_incident for INC-7."
    first = await models.ask(endpoint, request(prompt, tools=[INCIDENT]), on_text)
    [call] = first["message"]["calls"]
    assert (call["name"], call["arguments"]) == ("get_incident", {"id": "INC-7"})
    result = {"role": "tool", "id": call["id"], "name": call["name"], "text": '{"status": "mitigated"}'}
    second = await models.ask(endpoint, request(prompt, first["message"], result, tools=[INCIDENT]), on_text)
    assert "mitigated" in second["message"]["text"]
    assert second["input_tokens"] > first["input_tokens"] > 0
    assert texts[-1:] == [second["message"]["text"]] * streamed


async def test_a_schema_is_enforced(models):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
    step = await models.ask(LOCAL, request("What is the capital of France?", schema=schema))
    assert json.loads(step["message"]["text"])["city"] in ("Paris", "Rome")


@pytest.mark.parametrize("on_text", [None, print])
async def test_too_long_a_conversation_is_an_overflow(models, on_text):
    with pytest.raises(ModelFailure) as caught:
        await models.ask(LOCAL, request("word " * 9000), on_text)
    assert caught.value.code == "context_overflow"


async def test_the_server_is_on_loopback_and_wants_its_key(served):
    assert urlsplit(served.url).hostname == "127.0.0.1"
    async with (
        aiohttp.ClientSession() as http,
        http.post(f"{served.url}/chat/completions", json={}) as response,
    ):
        assert response.status == 401


async def test_a_server_that_dies_is_started_again(models):
    await models.prepare(LOCAL)
    child = models._local[Address("local", SMALL_MODEL)]._process
    child.kill()
    await child.wait()
    assert (await models.ask(LOCAL, request("hello")))["message"]["text"]


async def test_a_broken_file_is_one_line(models, tmp_path):
    (tmp_path / "broken.gguf").write_bytes(b"GGUF but not really")
    with pytest.raises(SetupError, match=r"llama\.cpp cannot load .*broken\.gguf"):
        await models.prepare(Endpoint(f"local:{tmp_path}/broken.gguf"))


async def test_the_server_is_silent_and_does_not_outlive_a_killed_parent(served):
    async with parent() as process:
        url = (await process.stdout.readline()).decode().strip()
        assert listens(url)
    while listens(url):
        await asyncio.sleep(0.05)
    assert process.errors == ""


async def test_an_interrupted_first_start_and_two_at_once_end_with_one_good_file(served, models, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    env = {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    async with parent(**env):
        while not list(tmp_path.rglob("partial.gguf")):
            await asyncio.sleep(0.005)
    async with parent(**env) as one, parent(**env) as other:
        for process in (one, other):
            assert listens((await process.stdout.readline()).decode().strip())
    assert (one.errors + other.errors).count("Downloading") <= 1
    [file] = tmp_path.rglob("*.gguf")
    step = await models.ask(Endpoint(f"local:{file}"), request("What is the capital of France?"))
    assert "Paris" in step["message"]["text"]


async def test_the_small_model_has_no_vision_and_says_so(models):
    shown = {"role": "user", "text": "And this?", "images": [{"hash": "p", "type": "image/png", "name": "a"}]}
    with pytest.raises(ModelFailure) as caught:
        await models.ask(LOCAL, request("Hello.", shown, images={"p": picture("PNG")}))
    assert caught.value.code == "images_refused"


async def test_llama_cpp_tells_its_window_and_takes_every_mended_schema(models, served):
    endpoint = Endpoint("any", served.url, served.key)
    assert await models.window(endpoint) == await models.window(LOCAL) == 8192
    await models.ask(endpoint, replace(request("Hello.", tools=awkward_tools()), max_tokens=1))
    assert await models.tool_problems(endpoint) == []
