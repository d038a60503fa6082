"""The HTTP client that we give the SDKs changes no request, and copes with whatever is on the way."""

import asyncio
import base64
import math
import ssl
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import httpx2
import pytest
import trustme
from aiohttp import web

from tests.support.model import WIRES, Answer, Fault, ModelServer
from worker.agent.models import Models
from worker.agent.models.http_pool import HttpPool
from worker.agent.models.step import Endpoint, ModelFailure, Request
from worker.core.config.settings import Settings
from worker.core.tool import Tool

LOOKUP = Tool("lookup", "Finds an incident.", {"type": "object", "properties": {"id": {}}}, None, "lua")
VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
HI = Request("", [{"role": "user", "text": "hi"}], [])
FAR_AWAY = "models.invalid"
"""No such host can exist, so only the test's proxy can reach it."""

pytestmark = pytest.mark.parametrize("model", [f"{wire}:{name}" for wire, name in WIRES.items()])


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def ask(model, url, *, streamed=False):
    async with fresh_models() as models:
        step = await models.ask(
            Endpoint(model, url, "a-test-key"), HI, (lambda _: None) if streamed else None
        )
    return step["message"]["text"]


@asynccontextmanager
async def fresh_models():
    """They read the environment as it is now."""
    models = Models(Settings())
    try:
        yield models
    finally:
        await models.close()


async def conversation(model, on_text):
    """What the server saw of a tool loop with reasoning and then an answer with a schema, and the steps."""
    async with ModelServer() as server, fresh_models() as models:
        server.script(
            Answer("Looking.", [("lookup", {"id": "é"})], thinking="Hmm."), "Found.", '{"ok": true}'
        )
        endpoint, messages = Endpoint(model, server.url, "a-test-key"), [{"role": "user", "text": "héllo 🌙"}]
        steps = [await models.ask(endpoint, Request("Rules.", messages, [LOOKUP], 0.3, None, 500), on_text)]
        [call] = steps[0]["message"]["calls"]
        messages += [steps[0]["message"], {"role": "tool", "id": call["id"], "name": "lookup", "text": "7"}]
        steps.append(await models.ask(endpoint, Request("Rules.", messages, [LOOKUP]), on_text))
        steps.append(await models.ask(endpoint, Request("", messages[:1], [], schema=VERDICT), on_text))
    return [(seen.body, meant_for_the_api(seen.headers)) for seen in server.requests], [
        step | {"input_tokens": None} for step in steps
    ]


def meant_for_the_api(headers):
    transport = ("host", "connection", "accept-encoding", "content-length", "x-stainless-")
    return {name: value for name, value in headers.items() if not name.startswith(transport)}


@pytest.mark.parametrize("on_text", [None, lambda _: None], ids=["whole", "streamed"])
async def test_requests_and_answers_are_those_of_the_sdk_on_its_own(model, on_text, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-7")
    ours = await conversation(model, on_text)
    async with httpx2.AsyncClient() as stock:
        monkeypatch.setattr(HttpPool, "client_for", lambda *_: stock)
        assert ours == await conversation(model, on_text)


@pytest.fixture
def tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", FAR_AWAY).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return SimpleNamespace(context=context, authority=str(tmp_path / "authority.pem"))


async def test_a_certificate_must_be_trusted(model, tls, monkeypatch):
    async with ModelServer(tls.context) as server:
        server.default = "in private"
        with pytest.raises(ModelFailure, match=r"(?i)certificate"):
            await ask(model, server.url)
        assert not server.requests
        monkeypatch.setenv("SSL_CERT_FILE", tls.authority)
        assert await ask(model, server.url) == await ask(model, server.url, streamed=True) == "in private"


@asynccontextmanager
async def tunnel_to(server):
    """A proxy that leads every CONNECT to `server`. Gives its address, and the heads that it was sent."""
    heads, tunnels = [], []

    async def pump(reader, writer):
        try:
            while chunk := await reader.read(65536):
                writer.write(chunk)
        finally:
            writer.close()

    async def connect(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", server.url.rpartition(":")[2])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        tunnels.extend(map(asyncio.create_task, (pump(reader, far_writer), pump(far_reader, writer))))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as proxy:
        yield f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}", heads
        await asyncio.gather(*tunnels, return_exceptions=True)


async def test_the_environments_proxy_is_used_but_not_for_this_machine(model, tls, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", tls.authority)
    async with ModelServer(tls.context) as server, tunnel_to(server) as (proxy, heads):
        server.default = "through"
        monkeypatch.setenv("HTTPS_PROXY", f"team:word@{proxy}")
        assert await ask(model, f"https://{FAR_AWAY}") == await ask(model, server.url) == "through"
    [head] = heads
    assert head.startswith(f"CONNECT {FAR_AWAY}:443 ")
    assert base64.b64encode(b"team:word").decode() in head
    assert "a-test-key" not in head


async def test_a_login_in_the_url_is_sent_as_basic_authentication(model):
    async with ModelServer() as server:
        server.default = "welcome"
        assert await ask(model, server.url.replace("//", "//team:p%40ss@")) == "welcome"
    assert server.requests[0].headers["authorization"] == "Basic " + base64.b64encode(b"team:p@ss").decode()


async def test_no_cookie_is_sent_back_and_netrc_is_not_read(model, tmp_path, monkeypatch):
    @web.middleware
    async def baking(request, handler):
        response = await handler(request)
        response.set_cookie("visit", "1")
        return response

    (tmp_path / "netrc").write_text("default login anonymous password unused\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with ModelServer(middlewares=[baking]) as server, fresh_models() as models:
        server.script(Fault(500), "one", "two")
        for _ in range(3):
            with suppress(ModelFailure):
                await models.ask(Endpoint(model, server.url, "a-test-key"), HI)
    assert [(seen.headers.get("cookie"), seen.api_key) for seen in server.requests] == [
        (None, "a-test-key")
    ] * 3


async def test_broken_characters_are_repaired_in_both_directions(model):
    @web.middleware
    async def garbling(request, handler):
        return web.Response(body=(await handler(request)).body.replace(b"MOON", b"\xf0\x9f"))

    tool = Tool("odd", "\ud83d", {"properties": {"n": {"title": "\ud83d", "default": math.inf}}}, None, "lua")
    async with ModelServer(middlewares=[garbling]) as server, fresh_models() as models:
        server.script("half a MOON")
        step = await models.ask(Endpoint(model, server.url), Request("", HI.messages, [tool]))
    assert (step["message"]["text"], server.requests[0].tools["odd"]["description"]) == (
        "half a \ufffd",
        "\ufffd",
    )


async def test_compressed_answers_and_errors_are_read(model):
    @web.middleware
    async def compressing(request, handler):
        response = await handler(request)
        response.enable_compression(web.ContentCoding.gzip)
        return response

    async with ModelServer(middlewares=[compressing]) as server:
        server.script("squeezed", Fault(429, "Slow down.", retry_after=7))
        assert await ask(model, server.url) == "squeezed"
        with pytest.raises(ModelFailure, match="Slow down") as caught:
            await ask(model, server.url)
    assert caught.value.retry_after == 7


@pytest.mark.parametrize(
    ("status", "words"), [(200, "not a JSON object: <h1>Sign in"), (502, r"502.*Sign in"), (307, "redirects")]
)
async def test_a_page_from_something_on_the_way_is_explained_and_never_followed(model, status, words):
    paths = []

    @web.middleware
    async def portal(request, handler):
        paths.append(request.path)
        return web.Response(status=status, text="<h1>Sign in</h1>", headers={"Location": "/elsewhere"})

    async with ModelServer(middlewares=[portal]) as server:
        with pytest.raises(ModelFailure, match=words):
            await ask(model, server.url)
    assert len(paths) == 1
