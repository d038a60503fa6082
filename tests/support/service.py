"""A loopback HTTP server for handlers to call. It shows what ran, and can hold a run for as long as needed.

In Lua, `visit("name")` is a GET of it and `change("name")` a POST; `handlers()` defines both.
"""

import asyncio
import textwrap
from collections import defaultdict

import pytest
from aiohttp import web

from tests.support.bot import eventually


class Service:
    def __init__(self):
        self.visits = []
        self.keys = defaultdict(set)
        """The idempotency keys that each name came with."""
        self.gate_for = lambda name: next(
            (g for held, g in self._gates.items() if name.startswith(held)), None
        )
        self._gates = {}

    def hold(self, prefix):
        """Answer no name that starts so until the returned event is set."""
        assert prefix not in self._gates, f"{prefix} has a gate already"
        self._gates[prefix] = asyncio.Event()
        return self._gates[prefix]

    async def visited(self, name, times=1):
        await eventually(lambda: self.visits.count(name) >= times)

    def handlers(self, bot, lua, name="main.lua"):
        bot.write("moonbus.toml", f'[http]\nallow = ["{self.address}"]\n')
        url = f'"http://{self.address}/" .. name'
        prelude = f"local function visit(name) return http.get({url}, {{ timeout = 100 }}) end "
        prelude += f"local function change(name) return http.post({url}, {{}}, {{ timeout = 100 }}) end "
        bot.write(f"handlers/{name}", prelude + textwrap.dedent(lua).lstrip("\n"))

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/{name:.*}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _serve(self, request):
        name = request.match_info["name"]
        self.visits.append(name)
        self.keys[name].add(request.headers.get("Idempotency-Key"))
        if gate := self.gate_for(name):
            await gate.wait()
        return web.json_response({"name": name})


@pytest.fixture
async def service():
    async with Service() as server:
        yield server
