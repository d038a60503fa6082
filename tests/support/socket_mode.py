"""A stand-in for Slack's side of Socket Mode, over real WebSockets, and for the gateway's look-ups."""

import asyncio
import secrets
from collections import Counter

from aiohttp import WSMsgType, web

from tests.support.slack_events import BOT_ID, BOT_USER, TEAM
from tests.support.slack_rules import Refusal
from tests.support.slack_views import Views

APP_TOKEN = "xapp-1-test"
BOT_TOKEN = "xoxb-test"
MAX_CONNECTIONS = 10


class Peer:
    """Slack's end of one connection."""

    def __init__(self, socket):
        self.socket = socket
        self.silent = False

    async def send(self, payload, **more):
        """Send `payload` in an envelope, and return the envelope's id."""
        kinds = {
            "event_callback": "events_api",
            "block_actions": "interactive",
            "view_submission": "interactive",
        }
        envelope = {
            "envelope_id": secrets.token_hex(8),
            "type": kinds.get(payload.get("type"), "slash_commands"),
        }
        await self.socket.send_json({**envelope, "payload": payload, **more})
        return envelope["envelope_id"]


class SocketSlack(Views):
    def __init__(self):
        self.reset_views()
        self.peers = []
        """The connections that are open now."""
        self.history = []
        """Each "open" and "close", in the order in which they happened."""
        self.acks = {}
        self.calls = Counter()
        self.scopes = []
        self.errors = {}
        """By method: the error that it answers with."""
        self.users = {}
        self._tickets = set()

    async def __aenter__(self):
        application = web.Application()
        application.router.add_post("/api/{method}", self._call)
        application.router.add_get("/link", self._link)
        self._runner = web.AppRunner(application, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.address = "{}:{}".format(*self._runner.addresses[0])
        self.url = f"http://{self.address}/api/"
        return self

    async def __aexit__(self, *_):
        await asyncio.gather(*(peer.socket.close() for peer in self.peers))
        await self._runner.cleanup()

    async def _call(self, request):
        method = request.match_info["method"]
        self.calls[method] += 1
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        answer = (
            {"error": self.errors[method]}
            if method in self.errors
            else self._answer(method, await request.post(), request.host)
        )
        headers = {"x-oauth-scopes": ",".join(self.scopes)} if self.scopes and token == BOT_TOKEN else {}
        return web.json_response({"ok": "error" not in answer, **answer}, headers=headers)

    def _answer(self, method, arguments, host):
        if method == "apps.connections.open":
            self._tickets.add(ticket := secrets.token_hex(8))
            return {"url": f"ws://{host}/link?ticket={ticket}"}
        if method == "auth.test":
            return {"user_id": BOT_USER, "bot_id": BOT_ID, "team_id": TEAM}
        if method == "users.info":
            user = self.users.get(arguments["user"])
            return {"user": user} if user else {"error": "user_not_found"}
        if method == "views.open":
            try:
                return self.views_open(arguments)
            except Refusal as refusal:
                return {"error": str(refusal)}
        return {"error": "unknown_method"}

    async def _link(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPForbidden
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(autoping=False, timeout=0.1)
        await socket.prepare(request)
        if len(self.peers) >= MAX_CONNECTIONS:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
            return socket
        await self._serve(Peer(socket))
        return socket

    async def _serve(self, peer):
        await peer.socket.send_json({"type": "hello", "num_connections": len(self.peers) + 1})
        self.peers.append(peer)
        self.history.append("open")
        try:
            async for frame in peer.socket:
                if frame.type is WSMsgType.PING and not peer.silent:
                    await peer.socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    self.acks[frame.json()["envelope_id"]] = frame.json()
        finally:
            self.peers.remove(peer)
            self.history.append("close")
