"""Builds what alert sources and GitHub send, and sends it with the right credential."""

import hashlib
import hmac
import json
import secrets

from tests.support.slack_events import post

CREDENTIALS = {
    "MOONBUS_WEBHOOK_TOKEN": "test-webhook-token",
    "MOONBUS_GRAFANA_SECRET": "test-grafana-secret",
    "MOONBUS_PAGERDUTY_SECRET": "test-pagerduty-secret",
    "MOONBUS_GITHUB_SECRET": "test-github-secret",
}
BEARER = {"Authorization": f"Bearer {CREDENTIALS['MOONBUS_WEBHOOK_TOKEN']}"}
STARTS_AT, STARTED = "2025-03-01T04:00:00.123456789+01:00", 1740798000.123456
ENDS_AT, ENDED = "2025-03-01T03:30:00Z", 1740799800
NEVER = "0001-01-01T00:00:00Z"


def member(instance="db1", status="firing", **fields):
    return {
        "status": status,
        "labels": {"alertname": "DiskFull", "severity": "critical", "instance": instance},
        "annotations": {"summary": "Under 5% free"},
        "startsAt": STARTS_AT,
        "endsAt": ENDS_AT if status == "resolved" else NEVER,
        "generatorURL": "https://prometheus.example.com/graph",
        "fingerprint": hashlib.sha256(instance.encode()).hexdigest()[:16],
        **fields,
    }


def group(*members, **fields):
    """An Alertmanager notification. By default it has one firing member."""
    members = members or (member(),)
    return {
        "version": "4",
        "groupKey": '{}:{alertname="DiskFull"}',
        "status": "firing" if any(each.get("status") == "firing" for each in members) else "resolved",
        "groupLabels": {"alertname": "DiskFull"},
        "commonLabels": {"alertname": "DiskFull", "severity": "critical"},
        "commonAnnotations": {"summary": "Under 5% free"},
        "externalURL": "https://alertmanager.example.com",
        "alerts": list(members),
        **fields,
    }


def incident(event_type, occurred_at=STARTS_AT, **fields):
    """A PagerDuty v3 webhook about one incident."""
    data = {
        "id": "Q1INCIDENT",
        "type": "incident",
        "title": "Checkout is down",
        "html_url": "https://example.pagerduty.com/incidents/Q1INCIDENT",
        "created_at": STARTS_AT,
        "urgency": "high",
        "priority": None,
        "service": {"summary": "checkout"},
        **fields,
    }
    return {
        "event": {
            "id": secrets.token_hex(8),
            "event_type": event_type,
            "occurred_at": occurred_at,
            "data": data,
        }
    }


def sign(source, body):
    secret = CREDENTIALS[f"MOONBUS_{source.upper()}_SECRET"]
    return hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


def credential(route, body):
    if route == "github":
        return {"X-Hub-Signature-256": f"sha256={sign(route, body)}"}
    if route == "pagerduty":
        return {"X-PagerDuty-Signature": f"v1={sign(route, body)}"}
    return BEARER


async def send(gateway_url, route, payload, headers=None):
    """`payload` is JSON, or bytes to send as they are."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    headers = {"Content-Type": "application/json", **credential(route, body), **(headers or {})}
    return await post(f"{gateway_url}/webhooks/{route}", body, headers)
