"""Takes a webhook from its request to the bus."""

import re
from dataclasses import replace

from aiohttp import web

from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.event import Event
from worker.core.foreign_json import Table, string, table
from worker.core.serving import bodies
from worker.core.serving.refusals import Refusal, publishing
from worker.core.telemetry import metrics
from worker.gateway.webhooks.alert import Notification, digest
from worker.gateway.webhooks.alertmanager import read_group
from worker.gateway.webhooks.credentials import authenticate
from worker.gateway.webhooks.episodes import publish_alert
from worker.gateway.webhooks.pagerduty import read_pagerduty

VENDORS = ("alertmanager", "grafana", "pagerduty", "github")
MAX_GROUP_BYTES = 4 * 1024 * 1024
MAX_ORIGIN = 100

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def source_of(request: web.Request) -> str:
    """One of `VENDORS`, or "webhook" for a named hook."""
    name = request.match_info["name"].lower()
    return name if name in VENDORS else "webhook"


async def take_webhook(settings: Settings, bus: Bus, request: web.Request) -> web.Response:
    source = source_of(request)
    limit = MAX_GROUP_BYTES if source in ("alertmanager", "grafana") else bodies.MAX_BODY_BYTES
    body = await bodies.read_body(request, limit)
    authenticate(source, request.headers, body, settings)
    news, dedupe = _read(source, request, body)
    async with publishing(source, request.headers.get("traceparent")):
        if isinstance(news, Notification):
            is_new = await publish_alert(bus, news, dedupe)
        else:
            is_new = await bus.publish(news, dedupe=dedupe)
    outcome = "published" if is_new else "repeat"
    metrics.DELIVERIES.labels(source, outcome).inc()
    return web.Response(text=outcome + "\n")


def _read(source: str, request: web.Request, body: bytes) -> tuple[Notification | Event, str | None]:
    """What the request says, and the key by which a second delivery of it is known."""
    if source == "webhook":
        event = _named(request, bodies.parse_json(body))
        return event, _dedupe(event.type, request.headers.get("Idempotency-Key"))
    if source == "github":
        event = _github(request, bodies.parse_object_or_form(body, request.content_type))
        return event, _dedupe(event.type, request.headers.get("X-GitHub-Delivery"))
    payload = bodies.parse_object(body)
    if source == "pagerduty":
        ids = request.headers.get("X-Webhook-Id"), string(table(payload.get("event")).get("id"))
        return read_pagerduty(payload), _dedupe(source, *ids)
    if notification := read_group(source, payload):
        return replace(notification, origin=_origin(request)), None
    # A 400 would make Grafana drop it, so a shape that we do not know still reaches handlers.
    return Event(f"webhook.{source}", None, payload), None


def _origin(request: web.Request) -> str | None:
    origin = " ".join(request.query.get("source", "").split())
    if len(origin) > MAX_ORIGIN:
        raise Refusal(400, f"?source= must have at most {MAX_ORIGIN} characters")
    return origin or None


def _named(request: web.Request, payload: Json) -> Event:
    name = _checked(request.match_info["name"], "the hook's name")
    thread = request.query.get("thread")
    text = table(payload).get("text")
    fields = {"text": text} if isinstance(text, str) else {}
    return Event(f"webhook.{name}", f"webhook:{name}:{thread}" if thread else None, payload, fields)


def _github(request: web.Request, payload: Table) -> Event:
    kind = _checked(request.headers.get("X-GitHub-Event", ""), "the header X-GitHub-Event")
    repository = string(table(payload.get("repository")).get("full_name"))
    found = {"repository": repository, "action": string(payload.get("action"))}
    fields = {name: value for name, value in found.items() if value}
    return Event(f"github.{kind}", f"github:{repository}" if repository else None, payload, fields)


def _checked(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise Refusal(400, f'{what} must be 1 to 64 letters, digits, "_", "." or "-"')
    return name


def _dedupe(kind: str, *ids: str | None) -> str | None:
    return f"{kind}:{digest(ids)}" if any(ids) else None
