"""Alerts from every source in one shape, in episodes, without copies."""

import asyncio
import json
import time
from pathlib import Path

import pytest

from tests.support import webhooks
from tests.support.webhooks import ENDED, ENDS_AT, NEVER, STARTED, group, incident, member

FIRE, RESOLVE = group(), group(member(status="resolved"))
HOUR = 3600
GOLDEN = Path(__file__).parent.parent / "golden" / "alert-group-v1.json"


async def alerts(door, *payloads, route="alertmanager"):
    return [event["alert"] for event in await door.notify(route, *payloads)]


async def let_pass(door, seconds):
    """Age the only group's record."""
    [key] = await door.redis.keys(door.key("alert:*"))
    record = json.loads(await door.redis.get(key))
    await door.redis.set(key, json.dumps(record | {"heard_at": record["heard_at"] - seconds}), keepttl=True)


async def test_a_notification_becomes_an_alert(door):
    [event] = await door.notify("alertmanager", FIRE)
    assert (event["type"], event["data"]) == ("alert.firing", FIRE)
    assert event["text"] == "DiskFull: Under 5% free (1 firing)"
    [first] = event["alert"].pop("alerts")
    assert event["alert"] == {
        "source": "alertmanager",
        "key": FIRE["groupKey"],
        "episode": event["alert"]["episode"],
        "status": "firing",
        "title": "DiskFull: Under 5% free",
        "severity": "critical",
        "labels": FIRE["commonLabels"],
        "annotations": FIRE["commonAnnotations"],
        "url": "https://prometheus.example.com/graph",
        "started_at": STARTED,
        "firing": 1,
        "resolved": 0,
        "tally": "1 firing",
        "truncated": 0,
    }
    assert (first["labels"]["instance"], first["started_at"], first.get("ended_at")) == ("db1", STARTED, None)


async def test_fire_resolve_fire_is_never_dropped_and_is_two_episodes_in_one_thread(door):
    events = await door.notify("alertmanager", FIRE, FIRE, RESOLVE, RESOLVE, FIRE)
    assert [event["type"] for event in events] == ["alert.firing", "alert.resolved", "alert.firing"]
    first, end, second = (event["alert"] for event in events)
    assert first["episode"] == end["episode"] != second["episode"]
    assert (end["started_at"], end["ended_at"]) == (STARTED, ENDED)
    assert len({event["thread"] for event in events}) == 1


async def test_simultaneous_copies_from_a_cluster_are_one_event(door):
    members = member("db1"), member("db2")
    copies = [group(*members[::order], externalURL=f"https://peer{n}") for n, order in enumerate((1, -1) * 5)]
    answers = await asyncio.gather(*(webhooks.send(door.url, "alertmanager", copy) for copy in copies))
    assert sorted(answer.text.strip() for answer in answers) == ["published"] + ["repeat"] * 9
    assert len(await door.events()) == 1


async def test_simultaneous_changes_all_join_one_episode(door):
    changes = [group(member(f"db{n}")) for n in range(10)]
    await asyncio.gather(*(webhooks.send(door.url, "alertmanager", change) for change in changes))
    episodes = [event["alert"]["episode"] for event in await door.events()]
    assert episodes == episodes[:1] * 10


@pytest.mark.parametrize(
    ("later", "payload", "same_episode"),
    [
        (290, FIRE, []),
        (310, FIRE, [True]),
        (4 * HOUR, FIRE, [True]),
        (27 * HOUR, FIRE, [False]),
        (200 * HOUR, RESOLVE, [True]),
    ],
)
async def test_an_episode_lasts_through_repeats_but_not_through_a_long_silence(
    door, later, payload, same_episode
):
    [first] = await alerts(door, FIRE)
    await let_pass(door, later)
    assert [alert["episode"] == first["episode"] for alert in await alerts(door, payload)] == same_episode


async def test_an_episode_and_its_start_last_through_changes_of_membership(door):
    newcomer = member("db2", startsAt=ENDS_AT)
    seen = await alerts(door, FIRE, group(member("db1", "resolved"), newcomer), group(newcomer))
    assert [alert["tally"] for alert in seen] == ["1 firing", "1 firing, 1 resolved", "1 firing"]
    assert {(a["episode"], a["status"], a["started_at"], a.get("ended_at")) for a in seen} == {
        (seen[0]["episode"], "firing", STARTED, None)
    }


async def test_a_resolve_with_no_firing_before_it_opens_nothing(door):
    stray, first = await alerts(door, RESOLVE, FIRE)
    assert (stray["status"], first["status"]) == ("resolved", "firing")
    assert stray["episode"] != first["episode"]


async def test_groups_and_grafana_organisations_are_kept_apart(door):
    others = group(groupKey="x" * 2000), group(orgId=2), group(orgId=3)
    assert len({event["thread"] for event in await door.notify("grafana", FIRE, *others)}) == 4


@pytest.mark.parametrize(
    ("ends_at", "ended"), [(NEVER, None), ("2020-01-01T00:00:00Z", STARTED), ("soon", None)]
)
async def test_no_duration_is_negative(door, ends_at, ended):
    [alert] = await alerts(door, group(member(status="resolved", endsAt=ends_at)))
    assert alert.get("ended_at") == alert["alerts"][0].get("ended_at") == ended


async def test_grafana_values_may_be_null_absent_or_an_object(door):
    members = (
        member("a", values=None),
        member("b"),
        member("c", values={"B": 97.5}, panelURL="https://g.example.com/p"),
    )
    [alert] = await alerts(
        door, group(*members, title="[FIRING:3] DiskFull", state="alerting"), route="grafana"
    )
    assert [each["values"] for each in alert["alerts"]] == [{}, {}, {"B": 97.5}]
    assert (alert["source"], alert["alerts"][2]["url"]) == ("grafana", "https://g.example.com/p")


async def test_a_sender_that_gives_only_labels_is_understood(door):
    members = [{"labels": {"alertname": "Lag", "severity": severity}} for severity in ("warning", "critical")]
    [alert] = await alerts(door, {"version": "2", "groupKey": 7, "alerts": members})
    assert (alert["key"], alert["title"], alert["severity"], alert["tally"]) == (
        "7",
        "Lag",
        "critical",
        "2 firing",
    )


async def test_a_field_that_is_null_or_of_another_type_loses_no_alert(door):
    for wrong in (None, 7, [None], {"a": {"b": 1}}):
        broken = [{**FIRE, name: wrong} for name in FIRE]
        broken += [group({**member(), name: wrong}, status="firing") for name in member()]
        for payload in broken:
            await door.forget()
            assert len(await door.notify("alertmanager", payload)) == 1, payload


async def test_only_web_addresses_become_links(door):
    [alert] = await alerts(door, group(member(generatorURL="javascript:alert(1)")))
    assert (alert["url"], alert["alerts"][0].get("url")) == (FIRE["externalURL"], None)


async def test_a_huge_group_is_cut_and_counted_not_refused(door):
    members = [member(f"db{n}", "resolved" if n < 5000 else "firing") for n in range(5010)]
    [event] = await door.notify("alertmanager", group(*members, truncatedAlerts=3))
    alert = event["alert"]
    assert (alert["tally"], alert["truncated"]) == ("10 firing, 5000 resolved", 4513)
    assert len(alert["alerts"]) == len(event["data"]["alerts"]) == 500
    assert {each["status"] for each in alert["alerts"][:10]} == {"firing"}


async def test_legacy_grafana_rules_fire_and_resolve(door):
    rule = {"ruleId": 3, "ruleName": "CPU", "evalMatches": [{"metric": "user", "value": 97}], "tags": None}
    fired, paused, ended = await door.notify(
        "grafana", *(rule | {"state": s} for s in ("alerting", "paused", "ok"))
    )
    assert [event["type"] for event in (fired, paused, ended)] == [
        "alert.firing",
        "webhook.grafana",
        "alert.resolved",
    ]
    assert fired["alert"]["episode"] == ended["alert"]["episode"]
    assert (fired["alert"]["title"], fired["alert"]["alerts"][0]["values"]) == ("CPU", {"user": 97})


async def test_a_pagerduty_incident_keeps_to_one_thread(door):
    triggered = incident("incident.triggered", priority={"summary": "P1"})
    note = incident("incident.annotated", id="Q2NOTE", type="incident_note", incident={"id": "Q1INCIDENT"})
    resolved, reopened = incident("incident.resolved", ENDS_AT), incident("incident.reopened", ENDS_AT)
    events = await door.notify("pagerduty", triggered, note, resolved, triggered, reopened)
    kinds = ["alert.firing", "pagerduty.incident.annotated", "alert.resolved", "alert.firing"]
    assert [event["type"] for event in events] == kinds
    assert len({event["thread"] for event in events}) == 1
    first, _, end, second = (event.get("alert") for event in events)
    assert (first["title"], first["severity"], first["labels"]["service"]) == (
        "Checkout is down",
        "P1",
        "checkout",
    )
    assert (end["episode"], end["ended_at"], second["started_at"]) == (first["episode"], ENDED, ENDED)


async def test_a_group_recorded_by_the_first_release_is_continued(door):
    await alerts(door, FIRE)
    [key] = await door.redis.keys(door.key("alert:*"))
    assert await door.redis.ttl(key) > 0
    golden = json.loads(GOLDEN.read_text())
    await door.redis.set(key, json.dumps(golden | {"heard_at": time.time()}))
    assert [alert["episode"] for alert in await alerts(door, FIRE, RESOLVE)] == [golden["episode"]]
    await door.redis.set(key, json.dumps(golden | {"v": 2}))
    assert (await webhooks.send(door.url, "alertmanager", FIRE)).status == 503


@pytest.mark.parametrize("route", ["alertmanager", "grafana"])
async def test_senders_with_different_sources_share_no_thread_and_no_episode(door, route):
    events = [(await door.notify(route + query, FIRE))[0] for query in ("?source=prod", "?source=eu%2F1", "")]
    assert [event["alert"].get("origin") for event in events] == ["prod", "eu/1", None]
    assert len({event["thread"] for event in events}) == len({e["alert"]["episode"] for e in events}) == 3
    assert (await webhooks.send(door.url, f"{route}?source={'x' * 101}", FIRE)).status == 400


@pytest.mark.parametrize(
    ("rules", "named"),
    [(["Lag", "Errors"], "DatasourceNoData: Errors, Lag"), ([f"{n:x<90}" for n in range(5)], "x and 3 more")],
)
async def test_the_rules_of_a_group_without_data_are_named(door, rules, named):
    shared = {"alertname": "DatasourceNoData"}
    members = [member(rule, labels=shared | {"rulename": rule}, annotations={}) for rule in rules]
    payload = group(*members, groupLabels=shared, commonLabels=shared, commonAnnotations={})
    [alert] = await alerts(door, payload, route="grafana")
    assert alert["title"].endswith(named)
