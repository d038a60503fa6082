"""Who may send a webhook, and what the ones that are not alerts become."""

import base64
import json
import time
from urllib.parse import urlencode

import pytest

from tests.support import webhooks
from tests.support.slack_events import post
from tests.support.webhooks import BEARER, CREDENTIALS, sign

ROUTES = ("alertmanager", "grafana", "pagerduty", "github", "deploy")
TOKEN = CREDENTIALS["MOONBUS_WEBHOOK_TOKEN"]
BODY = b"{}"
PUSH = {"X-GitHub-Event": "push"}
SIGNATURE, TIMESTAMP = "X-Grafana-Alerting-Signature", "X-Grafana-Alerting-Timestamp"


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


def stamped(age):
    stamp = str(int(time.time()) - age)
    return {TIMESTAMP: stamp, SIGNATURE: sign("grafana", f"{stamp}:".encode() + BODY)}


@pytest.mark.parametrize(
    ("route", "headers"),
    [
        ("alertmanager", lambda: {"Authorization": f"bearer {TOKEN}"}),
        ("alertmanager/", lambda: BEARER),
        ("grafana", lambda: basic(TOKEN)),
        ("grafana", lambda: {SIGNATURE: sign("grafana", BODY)}),
        ("grafana", lambda: stamped(age=10)),
        ("pagerduty", lambda: {"X-PagerDuty-Signature": f"v1=00, v1={sign('pagerduty', BODY)}"}),
    ],
)
async def test_each_form_of_a_right_credential_is_accepted(door, route, headers):
    assert (await post(f"{door.url}/webhooks/{route}", BODY, headers())).status == 200
    assert len(await door.events()) == 1


@pytest.mark.parametrize(
    ("route", "headers"),
    [
        *((route, {}) for route in ROUTES),
        ("deploy", {"Authorization": f"Bearer {TOKEN[:-1]}"}),
        ("deploy", {"Authorization": "Bearer é"}),
        ("deploy", {"Authorization": "Basic é!"}),
        ("deploy", basic("")),
        ("grafana", BEARER | {SIGNATURE: sign("grafana", b"another body")}),
        ("grafana", stamped(age=400)),
        ("alertmanager", {SIGNATURE: sign("grafana", BODY)}),
        ("pagerduty", BEARER),
        ("pagerduty", {"X-PagerDuty-Signature": f"v1={sign('github', BODY)}"}),
        ("GitHub", BEARER | PUSH),
        ("github", PUSH | {"X-Hub-Signature-256": f"sha256={sign('github', b'another body')}"}),
    ],
)
async def test_a_wrong_credential_gets_401(door, route, headers):
    assert (await post(f"{door.url}/webhooks/{route}", BODY, headers)).status == 401
    assert await door.events() == []


@pytest.mark.parametrize("route", ROUTES)
async def test_a_body_that_is_not_json_gets_400_and_one_too_large_413(door, route):
    answer = await webhooks.send(door.url, route, b'{"status": firing}', PUSH)
    assert answer.status == 400
    assert "line 1 column 12" in answer.text
    assert (await webhooks.send(door.url, route, b" " * (4 * 1024 * 1024 + 1), PUSH)).status == 413


async def test_github_events_are_ordered_by_repository_and_taken_once(door):
    payload = {"action": "closed", "repository": {"full_name": "example/api"}}
    form = urlencode({"payload": json.dumps(payload)}).encode()
    headers = {"X-GitHub-Event": "pull_request", "X-GitHub-Delivery": "1"}
    as_form = headers | {"X-GitHub-Delivery": "2", "Content-Type": "application/x-www-form-urlencoded"}
    for body, sent in ((payload, headers), (payload, headers), (form, as_form)):
        await webhooks.send(door.url, "github", body, sent)
    assert [
        (event["type"], event["thread"], event["action"], event["data"]) for event in await door.events()
    ] == [("github.pull_request", "github:example/api", "closed", payload)] * 2


async def test_pagerdutys_test_event_is_published(door):
    [event] = await door.notify("pagerduty", {"event": {"id": "1", "event_type": "pagey.ping", "data": None}})
    assert (event["type"], event.get("thread")) == ("pagerduty.pagey.ping", None)


async def test_a_named_hook_takes_any_json_as_often_as_it_is_sent(door):
    events = await door.notify("ci.done", {"text": "green"}, {"text": "green"}, [1, 2])
    assert [(event["type"], event["data"], event.get("text")) for event in events] == [
        ("webhook.ci.done", {"text": "green"}, "green"),
        ("webhook.ci.done", {"text": "green"}, "green"),
        ("webhook.ci.done", [1, 2], None),
    ]


async def test_a_named_hook_can_ask_for_order_and_for_no_repeats(door):
    for _ in range(2):
        await webhooks.send(door.url, "deploy?thread=api", {}, {"Idempotency-Key": "run-7"})
    assert [event["thread"] for event in await door.events()] == ["webhook:deploy:api"]


@pytest.mark.parametrize(
    "route", ["two%20words", "x" * 65, "deploy?thread=" + "x" * 600, "github"], ids=range(4)
)
async def test_a_name_that_cannot_be_an_events_gets_400(door, route):
    assert (await webhooks.send(door.url, route, {})).status == 400
