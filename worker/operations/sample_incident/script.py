"""What happens in the sample incident: a deploy, an alert, and what people then say."""

import time
from pathlib import Path

from worker.core import data
from worker.core.data import Json
from worker.core.event import Event
from worker.gateway.webhooks.alert import Member, Notification

RUNBOOKS = Path(__file__).with_name("knowledge")
_NOTICED_AFTER_SECONDS = 180
_DEPLOYED_BEFORE_SECONDS = 420


def beginning() -> float:
    """When the errors began, if the alert fires now."""
    return time.time() - _NOTICED_AFTER_SECONDS


def deploy(began: float) -> Event:
    payload: dict[str, Json] = {
        "deployment_status": {"state": "success"},
        "deployment": {"sha": "4f2a9c1", "environment": "production"},
        "repository": {},
    }
    when = began - _DEPLOYED_BEFORE_SECONDS
    return Event("github.deployment_status", None, payload, {"repository": "shop/checkout"}, time=when)


def alert(status: str, began: float) -> Event:
    """Each beginning is a group of its own, so that it continues no earlier incident."""
    labels = {"alertname": "CheckoutErrorRate", "service": "checkout"}
    member = Member("checkout", status, labels, {}, started_at=began, ended_at=time.time())
    title = "CheckoutErrorRate: over 2% of checkouts fail"
    notification = Notification(
        "alertmanager", f"sample-{began}", status, title, "critical", labels, {}, None, [member], {}
    )
    return notification.as_event("1", began)


def chat() -> list[tuple[str, str]]:
    """Who says what in the incident's thread."""
    return [(name, text) for name, text in data.parse(Path(__file__).with_name("chat.json").read_bytes())]
