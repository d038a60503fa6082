"""PagerDuty's v3 webhooks. An incident is an alert group with one member."""

from worker.core.event import Event
from worker.core.foreign_json import Table, read_time, read_url, string, table
from worker.gateway.webhooks.alert import FIRING, RESOLVED, Member, Notification, alert_thread

_STATUSES = {"incident.triggered": FIRING, "incident.reopened": FIRING, "incident.resolved": RESOLVED}


def read_pagerduty(payload: Table) -> Notification | Event:
    happening = table(payload.get("event"))
    kind = "_".join(string(happening.get("event_type"), "unknown").split())
    subject = table(happening.get("data"))
    # Notes, status updates and responders have an id of their own, and name their incident.
    incident = table(subject.get("incident")) or (subject if kind.startswith("incident.") else {})
    key = string(incident.get("id"))
    if not key:
        return Event(f"pagerduty.{kind}", None, payload)
    if kind not in _STATUSES:
        return Event(f"pagerduty.{kind}", alert_thread("pagerduty", key), payload, {"incident": key})
    return _notification(payload, incident, _STATUSES[kind], read_time(happening.get("occurred_at")))


def _notification(payload: Table, incident: Table, status: str, when: float | None) -> Notification:
    key = string(incident["id"])
    found = {
        "service": table(incident.get("service")).get("summary"),
        "priority": table(incident.get("priority")).get("summary"),
        "urgency": incident.get("urgency"),
        "number": incident.get("number"),
    }
    labels = {name: string(value) for name, value in found.items() if string(value)}
    url = read_url(incident.get("html_url"))
    created_at = read_time(incident.get("created_at"))
    # A reopened incident keeps its created_at, which is not when this episode began.
    is_reopened = payload["event"]["event_type"] == "incident.reopened"
    started_at = created_at if status == RESOLVED else when if is_reopened else created_at or when
    return Notification(
        source="pagerduty",
        key=key,
        status=status,
        title=string(incident.get("title"), incident.get("summary"), f"Incident {key}"),
        severity=labels.get("priority") or labels.get("urgency"),
        labels=labels,
        annotations={},
        url=url,
        members=[Member(key, status, labels, {}, url, started_at, ended_at=when)],
        payload=payload,
    )
