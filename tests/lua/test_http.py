"""The `http` module, from Lua through the journal to a real server on the loopback interface."""

import asyncio
import gzip
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from worker.bus.client import Bus
from worker.bus.connection import connect, disconnect
from worker.core.config.file import Config
from worker.core.config.settings import Settings
from worker.core.errors import Failure, LuaError, SetupError
from worker.core.event import Event
from worker.effects import http
from worker.effects.allowed_hosts import AllowedHosts
from worker.effects.feature import Feature
from worker.runtime.worker import Worker


class Site:
    """Three ports of one application. The last is not on the allow-list."""

    def __init__(self):
        self.requests, self.urls = [], []

    async def handle(self, request):
        self.requests.append(request)
        body = await request.text()
        if request.path == "/redirect":
            return web.Response(status=307, headers={"Location": request.query.get("to", "/redirect")})
        if request.path == "/flaky" and len(self.requests) < 3:
            return web.Response(status=503)
        if request.path == "/bomb":
            return web.Response(body=gzip.compress(bytes(9_000_000)), headers={"Content-Encoding": "gzip"})
        if request.path == "/drop":
            request.transport.abort()
        if request.path == "/silent":
            await asyncio.Future()
        return web.json_response({"query": request.query_string, "body": body})


class Evaluator(Feature):
    """Runs one expression as a run of a real worker, and keeps its values and its journal."""

    def __init__(self, bus, site, source, options):
        super().__init__(bus.settings, bus)
        self.site, self.source, self.options, self.done = site, source, options, asyncio.Event()

    def builtins(self):
        return {"evaluate": self.evaluate}

    async def evaluate(self, call):
        script = call.program.folder / "s0.lua"
        script.write_text(f"local url, other, closed = ... return {self.source}")
        function = call.program.script(script)
        script.unlink()
        self.outcome = asyncio.ensure_future(replace(call, **self.options).lua(function, *self.site.urls))
        await asyncio.wait([self.outcome])
        self.site.journal = await self.bus.journal_of(call.scope.key.partition("/")[0])
        self.done.set()


@pytest.fixture
async def site(bot, monkeypatch):
    monkeypatch.setattr(http, "RETRY_DELAYS", (0, 0))
    site, servers = Site(), []
    for _ in range(3):
        application = web.Application()
        application.router.add_route("*", "/{path:.*}", site.handle)
        servers.append(Server(application))
        await servers[-1].start_server()
        site.urls.append(f"http://127.0.0.1:{servers[-1].port}")
    settings = Settings().model_copy(update={"namespace": bot.namespace, "handlers": bot.folder / "handlers"})
    settings._config = Config(values={"http": {"allow": [url[7:] for url in site.urls[:2]]}})
    bus = Bus(connect(bot.env["REDIS_URL"], bot.namespace), settings)

    async def run(source, **options):
        evaluator = Evaluator(bus, site, source, options)
        await bus.publish(Event("evaluate"))
        await Worker(bus, [http.HttpFeature(settings, bus), evaluator]).serve(evaluator.done)
        return evaluator.outcome.result()

    site.run = run
    yield site
    await disconnect(bus.redis)
    for server in servers:
        await server.close()


async def test_a_table_goes_as_json_and_json_comes_back(site):
    source = "http.post(url .. '/?a=1', { n = 1 }, { query = { b = { 2, true } } })"
    (response,) = await site.run(source)
    assert (response["status"], response["ok"]) == (200, True)
    assert response["json"] == {"query": "a=1&b=2&b=true", "body": '{"n":1}'}
    await site.run(source)
    first, second = (request.headers for request in site.requests)
    assert first["Content-Type"] == "application/json"
    assert first["Idempotency-Key"] != second["Idempotency-Key"]


@pytest.mark.parametrize(
    ("source", "code", "requests"),
    [
        ("http.get(closed .. '/?token=hunter2')", "denied", 0),
        ("http.get(url .. '@' .. closed:sub(8))", "denied", 0),
        ("http.get(url .. '/redirect', { query = { to = closed } })", "denied", 1),
        ("http.get(url .. '/redirect')", "too_many_redirects", 6),
        ("http.get('hunter2')", "invalid", 0),
        ("http.get(url .. '/bomb')", "too_large", 1),
        ("http.get(url .. '/echo', { max_bytes = 1 })", "too_large", 1),
        ("http.get(url .. '/silent?hunter2', { timeout = 0.5 })", "timeout", 1),
        ("http.get(url .. '/drop?hunter2')", "unavailable", 3),
        ("http.post(url .. '/drop')", "outcome_unknown", 1),
        ("http.request({ method = 'delete', url = url .. '/drop' })", "outcome_unknown", 1),
    ],
)
async def test_a_fault_is_a_value_that_shows_no_credential(site, source, code, requests):
    response, message, actual = await site.run(source)
    assert (response, actual, len(site.requests)) == (None, code, requests)
    assert "hunter2" not in message


async def test_credentials_stay_with_their_origin_and_out_of_the_journal(site):
    headers = "{ Authorization = 'hunter2', ['X-Key'] = 'hunter2' }"
    await site.run(f"http.get(url .. '/redirect?key=hunter2&to=' .. other, {{ headers = {headers} }})")
    assert ["hunter2" in request.headers.values() for request in site.requests] == [True, False]
    assert site.journal
    assert "hunter2" not in str(site.journal)


@pytest.mark.parametrize(
    ("source", "repeatable", "repeated"),
    [
        ("http.get(url .. '/flaky')", False, True),
        ("http.post(url .. '/flaky')", False, False),
        ("http.post(url .. '/flaky')", True, True),
        ("http.post(url .. '/flaky', '', { idempotent = true })", False, True),
    ],
)
async def test_only_what_is_safe_is_repeated_after_a_fault(site, source, repeatable, repeated):
    (response,) = await site.run(source, repeatable=repeatable)
    assert response["status"] == (200 if repeated else 503)


@pytest.mark.parametrize("headers", ["a = 'x\\r\\nb: y'", "['a: b'] = 'c'", "Host = 'x'", "a = {}", "'a'"])
async def test_a_header_cannot_smuggle_anything(site, headers):
    with pytest.raises(LuaError, match=r"s0.lua:1: http.get: .*header"):
        await site.run(f"http.get(url, {{ headers = {{ {headers} }} }})")
    assert site.requests == []


def allowing(*entries):
    return AllowedHosts(Config(values={"http": {"allow": entries}}))


def test_the_allow_list_matches_whole_names():
    hosts = allowing("*.example.org", "API.example.com:443")
    assert hosts.check("https://a.b.example.org:8443/x").port == 8443
    assert hosts.check("https://api.example.COM./").port == 443
    for url in ("example.org", "badexample.org", "a.example.org.test", "api.example.com"):
        with pytest.raises(Failure, match="not allowed"):
            hosts.check(f"http://{url}/")


@pytest.mark.parametrize("entry", ["https://example.org", "*", "example.org/path", ""])
def test_a_malformed_entry_is_named(entry):
    with pytest.raises(SetupError, match="must be host, host:port or"):
        allowing(entry)
