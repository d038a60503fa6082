"""The gateway: verifies what comes in, publishes it, and only then acknowledges it."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web

from worker.bus.client import Bus
from worker.bus.readiness import publish_fault
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.logins import CALLBACK_PATH
from worker.core.serving import health
from worker.core.serving.listener import Listener
from worker.core.serving.refusals import Refusal, SparseLog
from worker.core.telemetry.logs import log
from worker.gateway.oauth import take_callback
from worker.gateway.webhooks.routes import source_of, take_webhook
from worker.slack.client import WebApi
from worker.slack.inbound.access import Access
from worker.slack.inbound.intake import Intake
from worker.slack.inbound.lookups import Lookups
from worker.slack.inbound.socket_mode import SocketMode

DRAIN_SECONDS = 5
MAX_CONNECTIONS = 1024
MAX_UNANSWERED_BYTES = 48 * 1024 * 1024

_CREDENTIALS = (
    "slack_signing_secret",
    "slack_app_token",
    "webhook_token",
    "grafana_secret",
    "pagerduty_secret",
    "github_secret",
)

Handler = Callable[[web.Request], Awaitable[web.Response]]


class Gateway:
    def __init__(self, settings: Settings, bus: Bus) -> None:
        self._settings = settings
        self._bus = bus
        self._trouble = SparseLog()
        self._socket_mode: SocketMode | None = None
        self._is_listening = False

    @staticmethod
    def configured(settings: Settings) -> bool:
        """Whether Slack or at least one webhook has its credentials set, or logins can come back here."""
        return any(getattr(settings, name) for name in (*_CREDENTIALS, "public_url"))

    @staticmethod
    def check(settings: Settings) -> Access:
        """Raise SetupError for a setting or an access rule that is wrong on its face."""
        if settings.slack_app_token and not settings.slack_app_token.startswith("xapp-"):
            raise SetupError('SLACK_APP_TOKEN must be an app-level token, which starts with "xapp-"')
        return settings.config.section("slack", Access)

    async def serve(self, stop: asyncio.Event) -> None:
        """Listen until `stop` is set, then finish what is in flight."""
        settings = self._settings
        if not self.configured(settings):
            raise SetupError(
                "SLACK_SIGNING_SECRET is not set; the gateway needs it, or SLACK_APP_TOKEN for Socket Mode,"
                " or a webhook credential such as MOONBUS_WEBHOOK_TOKEN"
            )
        access = self.check(settings)
        api = WebApi(settings.slack_api_url, settings.slack_bot_token)
        lookups = Lookups(api)
        intake = Intake(self._bus, lookups, access, self._trouble)
        listener = Listener(
            self._routes(intake),
            max_connections=MAX_CONNECTIONS,
            max_bytes=MAX_UNANSWERED_BYTES,
            drain_seconds=DRAIN_SECONDS,
        )
        if settings.slack_app_token:
            self._socket_mode = SocketMode(settings.slack_app_token, api, intake, self._trouble)
        try:
            await self._listen(listener)
            await (self._socket_mode.serve(stop) if self._socket_mode else stop.wait())
        finally:
            self._is_listening = False
            await listener.close()
            await lookups.close()
            await api.close()

    async def faults(self) -> list[str]:
        """Why an event would not be taken right now. Empty when the gateway is ready."""
        found = (
            None if self._is_listening else "the gateway is not listening",
            await publish_fault(self._bus),
            self._socket_mode.fault() if self._socket_mode else None,
        )
        return [fault for fault in found if fault]

    async def _listen(self, listener: Listener) -> None:
        host, port = self._settings.host, self._settings.port
        try:
            await listener.open(host, port)
        except (socket.gaierror, UnicodeError):
            raise SetupError(f"MOONBUS_HOST: {host} is not an address or a known name") from None
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else "no such address here"
            raise SetupError(
                f"cannot listen on {host}:{port}: {reason}; change PORT or MOONBUS_HOST"
            ) from None
        self._is_listening = True
        log.info("the gateway is listening", host=host, port=port)

    def _routes(self, intake: Intake) -> list[web.RouteDef]:
        webhooks = self._refusing(partial(take_webhook, self._settings, self._bus))
        return [
            *health.routes(self.faults),
            web.post("/slack/events", self._refusing(self._slack_handler(intake))),
            web.post("/webhooks/{name}{slash:/?}", webhooks),
            # A HEAD, such as a link checker's, must not use the link up.
            web.get(CALLBACK_PATH, partial(take_callback, self._bus, self._trouble), allow_head=False),
        ]

    def _slack_handler(self, intake: Intake) -> Handler:
        if not self._settings.slack_signing_secret:
            return _closed_to_slack
        from worker.slack.inbound.signed import SignedRequests  # Bolt is slow to import

        return SignedRequests(self._settings.slack_signing_secret, intake).handle

    def _refusing(self, handler: Handler) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            try:
                return await handler(request)
            except Refusal as refusal:
                self._trouble.refused(source_of(request) if request.match_info else "slack", refusal)
                return web.Response(status=refusal.status, text=refusal.reason + "\n")

        return handle


async def _closed_to_slack(_request: web.Request) -> web.Response:
    raise Refusal(401, "this route is closed until SLACK_SIGNING_SECRET is set")
