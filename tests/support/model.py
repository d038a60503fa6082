"""A loopback stand-in for hosted models. It speaks all three wire formats and rejects what they reject.

    async def test_something(bot, model):                    # the fixture points `bot` at the stand-in
        model.script(call("get_incident", id="7"), "It is resolved.")
        ...
        assert model.requests[1].results == ["resolved"]

    async with ModelServer() as model:                       # in a wider fixture, or outside pytest
        env = model.env("anthropic")

A script's entries answer one request each, in order; after them `model.default` answers. An entry is a
string, an `Answer`, a `Fault`, a `Hold`, or a function (sync or async) from the `Seen` request to an entry.
"""

import asyncio
import inspect
import json
import re
from collections import deque
from dataclasses import dataclass, replace
from functools import partial

import pytest
from aiohttp import web

from tests.support.model_anthropic import Messages
from tests.support.model_images import NO_VISION, check_limits
from tests.support.model_openai import Chat, Responses
from tests.support.model_reasoning import Signatures
from tests.support.model_script import Answer, Fault, Hold, RateLimit, Seen, call, overflow, quota, require
from tests.support.model_tools import checked_tools

__all__ = [
    "NO_VISION",
    "WIRES",
    "Answer",
    "Fault",
    "Hold",
    "ModelServer",
    "RateLimit",
    "Seen",
    "call",
    "overflow",
    "quota",
]

WIRES = {"openai-chat": "stand-in", "openai": "gpt-5.6-terra", "anthropic": "claude-sonnet-4-6"}
"""Each prefix with a model name. Like the real one, the `openai` model gets no `temperature`."""
API_KEY = "stand-in-api-key"


@dataclass
class _Step:
    """An answer, with what the server adds to it."""

    answer: Answer
    number: int
    model: str
    calls: list
    signature: str
    input_tokens: int
    output_tokens: int


class ModelServer:
    def __init__(self, tls=None, middlewares=()):
        self._tls = tls
        self._middlewares = middlewares
        self._issued = 0
        self._signatures = Signatures()
        self._arrived = asyncio.Condition()
        self.reset()

    def reset(self):
        """Forget the script and the requests, between tests that share the server."""
        self._script = deque()
        self.default = Fault(400, "The test scripted no answer for this request.")
        self.requests: list[Seen] = []
        self.rejected: list[str] = []
        """Why each malformed request was refused. Such a request is not in `requests`."""
        self.window = 200_000
        """In tokens of four bytes. A longer request is recorded, and refused as the real ones do."""
        self.enforces_schemas = True
        """False refuses `json_schema` output, like some compatible servers."""
        self.refuses_images: Fault | None = None
        """Acts as a model without vision. A request with images is recorded and gets this, such as one of
        `NO_VISION`. It uses up no entry of the script."""
        self.pages = {}
        """The JSON at other paths, such as `/v1/models`, where servers tell of their models."""
        self.limit: RateLimit | None = None
        """A request over it is recorded and gets a 429. It uses up no entry of the script."""

    def script(self, *entries):
        self._script.extend(entries)

    def env(self, wire="openai-chat"):
        """The variables that send every provider here, and make `wire` the default."""
        return {
            "MOONBUS_MODEL": f"{wire}:{WIRES[wire]}",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": API_KEY,
        }

    async def received(self, count, timeout=60):
        """Wait until `count` requests have come, and return them all."""
        async with asyncio.timeout(timeout), self._arrived:
            await self._arrived.wait_for(lambda: len(self.requests) >= count)
        return self.requests

    async def __aenter__(self):
        app = web.Application(client_max_size=32 * 1024 * 1024, middlewares=self._middlewares)
        for wire in (Chat(), Responses(), Messages()):
            app.router.add_post(wire.path, partial(self._serve, wire))
        app.router.add_post("/openai/deployments/{name}/chat/completions", partial(self._serve_azure, Chat()))
        app.router.add_post("/openai/responses", partial(self._serve_azure, Responses()))
        app.router.add_route("*", "/{page:.*}", self._serve_page)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048, ssl_context=self._tls).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _serve_azure(self, wire, request):
        if "api-version" not in request.query:
            raise web.HTTPNotFound
        return await self._serve(wire, request)

    async def _serve_page(self, request):
        if request.path not in self.pages:
            raise web.HTTPNotFound
        return web.json_response(self.pages[request.path])

    async def _serve(self, wire, request):
        try:
            seen = self._read(wire, request, await request.read())
            self.requests.append(seen)
            if self.limit:
                self.limit.admit()
            if self.refuses_images and seen.images:
                raise replace(self.refuses_images)
            if seen.tokens > self.window:
                raise overflow()
            require(
                self.enforces_schemas or not seen.schema, "The response format json_schema is unavailable."
            )
            step = self._step(seen, await self._answer(seen))
        except Fault as fault:
            headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
            return web.json_response(wire.error(fault), status=fault.status, headers=headers)
        if seen.stream:
            return await _stream(wire, request, step)
        if step.answer.endless:
            return web.Response(body=_spaces_after(wire.whole(step)), content_type="application/json")
        if step.answer.breaks:
            text = json.dumps(wire.whole(step))
            return web.Response(text=text[: len(text) // 2], content_type="application/json")
        return web.json_response(wire.whole(step))

    def _read(self, wire, request, content):
        try:
            body = json.loads(content)
            seen = wire.read(body)
            seen.path = request.path_qs
            seen.headers = {name.lower(): value for name, value in request.headers.items()}
            seen.tools = checked_tools(wire.name, seen.model, wire.tools(body))
            _check_pairs(seen.messages)
            check_limits(seen)
            self._signatures.check(seen)
        except (Fault, KeyError, TypeError, ValueError) as error:
            self.rejected.append(error.message if isinstance(error, Fault) else f"Malformed: {error!r}")
            raise Fault(400, self.rejected[-1]) from None
        seen.size = len(content)
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        seen.api_key = request.headers.get("x-api-key", bearer)
        return seen

    async def _answer(self, seen):
        entry = self._script.popleft() if self._script else self.default
        async with self._arrived:
            self._arrived.notify_all()
        while not isinstance(entry, Answer):
            if isinstance(entry, Fault):
                raise entry
            if isinstance(entry, Hold):
                await entry.wait()
                entry = entry.then
            elif inspect.isawaitable(entry):
                entry = await entry
            else:
                entry = Answer(entry) if isinstance(entry, str) else entry(seen)
        return entry

    def _step(self, seen, answer):
        self._issued += 1
        calls = [(f"call_{self._issued}_{index}", *each) for index, each in enumerate(answer.calls)]
        signature = (
            self._signatures.issue(seen, self._issued, calls[0][0] if calls else None)
            if answer.thinking
            else ""
        )
        read = seen.tokens if answer.input_tokens is None else answer.input_tokens
        written = len(answer.text) // 4 + 1 if answer.output_tokens is None else answer.output_tokens
        return _Step(answer, self._issued, seen.model, calls, signature, read, written)


def _check_pairs(messages):
    require(messages, "At least one message is required.")
    waiting, used = set(), set()
    for message in messages:
        if message["role"] == "tool":
            require(message["id"] in waiting, f"The tool result {message['id']} follows no call.")
            waiting.remove(message["id"])
            continue
        require(not waiting, f"The tool calls {sorted(waiting)} have no result right after them.")
        for each in message.get("calls", []):
            require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", each["name"]), "A call's tool name is invalid.")
            require(each["id"] not in used, f"The tool call id {each['id']} is not unique.")
            used.add(each["id"])
            waiting.add(each["id"])
    require(not waiting, f"The tool calls {sorted(waiting)} have no result right after them.")


async def _spaces_after(answer):
    yield json.dumps(answer).encode()
    while True:
        yield b" " * 1_000_000
        await asyncio.sleep(0)


async def _stream(wire, request, step):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(events):
        for name, data in events:
            line = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
            await response.write(((f"event: {name}\n" if name else "") + line).encode())
            if answer.pace:
                await asyncio.sleep(answer.pace)

    answer = step.answer
    events = [(None, chunk) for chunk in answer.chunks] or list(wire.events(step))
    half = len(events) // 2
    try:
        await send(events[:half])
        if answer.pause:
            await answer.pause.wait()
        while answer.endless:
            await send([events[half]])
            await asyncio.sleep(0)
        if answer.breaks == "error":
            await send([wire.error_event(Fault(529, "Overloaded"))])
        elif answer.breaks == "drop":
            request.transport.abort()
        elif not answer.breaks:
            await send(events[half:])
    except ConnectionError:
        pass  # the client hung up, as it may
    return response


@pytest.fixture
async def model(bot):
    """A stand-in that the `bot` uses. For another wire format: `bot.env |= model.env("anthropic")`."""
    async with ModelServer() as server:
        bot.env.update(server.env())
        yield server
    assert not server.rejected, "a real provider would have refused these requests"
