"""A loopback stand-in for Slack's Web API. It refuses what Slack refuses and records what it saw.

    async def test_something(bot, slack):                    # the fixture points `bot` at the stand-in
        slack.fail("chat.postMessage", Fault(drop=True, took_effect=True))
        ...
        (post,) = await slack.posted(1)
        assert post.text == "hello" and not slack.pinged

    async with SlackServer() as slack:                       # in a wider fixture, or outside pytest
        env = slack.env()

What it holds (`posts`, `whispers`, `users`, `groups`, …) is in slack_workspace.py.
"""

import asyncio
import io
import json
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

import pytest
from aiohttp import web

from tests.support import slack_rules as rules
from tests.support.slack_channels import Channels
from tests.support.slack_limits import Limits
from tests.support.slack_rules import Refusal, require
from tests.support.slack_sessions import AgentSessions
from tests.support.slack_views import Views
from tests.support.slack_workspace import Message, Whisper, Workspace

__all__ = ["BOT_TOKEN", "Call", "Fault", "Hold", "Message", "SlackServer", "rate_limit"]

BOT_TOKEN = "xoxb-stand-in-token"
LOGIN_PAGE = "<!DOCTYPE html><html><title>Slack</title>Sign in to your workspace</html>"
_TAKE_JSON = ("chat.", "reactions.", "auth.", "files.completeUploadExternal")


@dataclass
class Call:
    method: str
    arguments: dict
    time: float = field(default_factory=time.time)


@dataclass
class Fault:
    error: str | None = None
    """Such as `internal_error` or `not_in_channel`."""
    status: int = 200
    retry_after: int | None = None
    drop: bool = False
    """Close the connection without an answer."""
    took_effect: bool = False


def rate_limit(seconds=1):
    return Fault("ratelimited", 429, retry_after=seconds)


@dataclass
class Hold:
    """Keeps a call waiting until `release()`. One whose sender died before it took effect never does."""

    took_effect: bool = False
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def release(self):
        self.released.set()


class SlackServer(Workspace, Channels, Views, AgentSessions):
    def __init__(self):
        self._changed = asyncio.Event()
        self.reset()

    def reset(self):
        """Forget everything, between tests that share the server."""
        super().reset()
        self.reset_channels()
        self.reset_views()
        self.reset_sessions()
        self.calls: dict[str, list[Call]] = defaultdict(list)
        """By method, refused ones too. `respond`, `upload` and `download` stand for those kinds of URL."""
        self.refused: list[str] = []
        """`method: error` for each call that broke one of Slack's rules. Injected faults are not listed."""
        self.interfere = lambda call: None
        """Chooses a `Fault`, a `Hold` or None for each call for which `fail` has queued nothing."""
        self.limits = Limits()
        self._faults = defaultdict(deque)
        self._responses = Counter()

    @property
    def updates_per_minute(self):
        return self.limits.per_minute["chat.update"]

    @updates_per_minute.setter
    def updates_per_minute(self, count):
        self.limits.per_minute["chat.update"] = count

    def env(self):
        return {"SLACK_BOT_TOKEN": BOT_TOKEN, "MOONBUS_SLACK_API_URL": f"{self.url}/api/"}

    def response_url(self, name="1"):
        return f"{self.url}/respond/{name}"

    def fail(self, method, *faults):
        """Meet the next calls of `method` with these, one each. None lets a call through."""
        self._faults[method].extend(faults)

    def hold(self, method, *, took_effect=False):
        self.fail(method, hold := Hold(took_effect))
        return hold

    async def until(self, condition, timeout=60):
        """Wait until `condition()` gives something true, and return that."""
        try:
            async with asyncio.timeout(timeout):
                while not (result := condition()):
                    await self._changed.wait()
        except TimeoutError:
            seen = [post.text[:200] for post in self.posts[-10:]]
            raise AssertionError(f"Slack never saw it. Last posts: {seen}; refused: {self.refused}") from None
        return result

    async def posted(self, count, timeout=60):
        """Wait until the bot has posted `count` messages, and return them all."""
        await self.until(lambda: len(self.posts) >= count, timeout)
        return self.posts

    async def __aenter__(self):
        app = web.Application(client_max_size=32 * 1024 * 1024)
        app.router.add_route("*", "/api/{method}", self._serve_api)
        app.router.add_post("/respond/{name}", self._serve_response)
        app.router.add_post("/upload/{file}", self._serve_upload)
        app.router.add_get("/files-pri/{team}-{file}/{name}", self._serve_download)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _serve_api(self, request):
        call = Call(request.match_info["method"], await _arguments_of(request))

        def perform():
            method = getattr(self, call.method.replace(".", "_"), None)
            require("." in call.method and method, "unknown_method")
            require(request.headers.get("Authorization") == f"Bearer {BOT_TOKEN}", "invalid_auth")
            if seconds := self.limits.retry_after(call.method, str(call.arguments.get("channel"))):
                self.refused.append(f"{call.method}: ratelimited")
                return _answer(rate_limit(seconds))
            return web.json_response({"ok": True, **method(call.arguments)}, headers=self.scope_header())

        return await self._serve(request, call, perform)

    async def _serve_response(self, request):
        call = Call("respond", await request.json())

        def perform():
            require("Authorization" not in request.headers, "token_sent_to_response_url")
            self._responses[request.path] += 1
            if self._responses[request.path] > 5:
                return web.Response(status=404, text="used_url")
            self._accept(call.arguments)
            self.whispers.append(Whisper(rules.shown_text(call.arguments)))
            return web.Response(text="ok")

        return await self._serve(request, call, perform)

    async def _serve_upload(self, request):
        call = Call("upload", {"content": await request.read()})

        def perform():
            file = self.files[request.match_info["file"]]
            require(len(call.arguments["content"]) == file["length"], "length_mismatch")
            file |= call.arguments
            return web.Response(text="OK")

        return await self._serve(request, call, perform)

    async def _serve_download(self, request):
        call = Call("download", {"file": request.match_info["file"]})

        def perform():
            is_bot = request.headers.get("Authorization") == f"Bearer {BOT_TOKEN}"
            if not is_bot or "files:read" not in self.scopes:
                return web.Response(text=LOGIN_PAGE, content_type="text/html")
            if call.arguments["file"] not in self.hosted:
                return web.Response(status=404, text="<html>Not found</html>", content_type="text/html")
            file, content = self.hosted[call.arguments["file"]]
            if "redirect" in file:
                return web.Response(status=302, headers={"Location": file["redirect"]})
            return web.Response(body=io.BytesIO(content), content_type=file["mimetype"])

        return await self._serve(request, call, perform)

    async def _serve(self, request, call, perform):
        self.calls[call.method].append(call)
        queued = self._faults[call.method]
        fault = queued.popleft() if queued else self.interfere(call)
        answer = self._attempt(call, perform) if not fault or fault.took_effect else None
        self._announce()
        if isinstance(fault, Hold):
            fault.reached.set()
            await fault.released.wait()
            answer = self._attempt(call, perform) if answer is None else answer
            self._announce()
        elif fault:
            answer = _answer(fault)
            if fault.drop:
                request.transport.abort()
        return answer

    def _attempt(self, call, perform):
        try:
            return perform()
        except Refusal as refusal:
            self.refused.append(f"{call.method}: {refusal}")
            return _answer(Fault(str(refusal)))

    def _announce(self):
        self._changed.set()
        self._changed = asyncio.Event()


async def _arguments_of(request):
    if request.content_type == "application/json":  # methods that only read ignore a JSON body
        return await request.json() if request.match_info["method"].startswith(_TAKE_JSON) else {}
    form = {**request.query, **await request.post()}
    nested = ("blocks", "attachments", "metadata", "files")
    return {name: json.loads(value) if name in nested else value for name, value in form.items()}


def _answer(fault):
    if fault.status >= 500:
        return web.Response(status=fault.status, text="<html>Server Error</html>", content_type="text/html")
    headers = {"Retry-After": str(fault.retry_after)} if fault.retry_after else {}
    return web.json_response({"ok": False, "error": fault.error}, status=fault.status, headers=headers)


@pytest.fixture
async def slack(bot):
    async with SlackServer() as server:
        bot.env.update(server.env())
        yield server
