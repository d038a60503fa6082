"""From a webhook to Slack, through the gateway, the bus and the shipped handlers."""

import asyncio
import time
from datetime import UTC, datetime

import pytest

from tests.support import slack_events, webhooks
from tests.support.bot import eventually
from tests.support.model import Fault, Hold, call
from tests.support.slack import Fault as SlackFault
from tests.support.webhooks import NEVER, member

pytestmark = pytest.mark.slow

RESOLVED = member(status="resolved")


async def repeat(team):
    """The same group as hours later: a copy within five minutes would not pass the gateway."""
    await team.alert(member(startsAt="2025-03-01T03:00:01Z"))


async def test_the_root_is_posted_and_resolved_while_the_model_has_yet_to_answer(team):
    team.model.script(hold := Hold("Too late."))
    firing = asyncio.create_task(team.alert())
    await hold.reached()
    root = team.slack.posts[0]
    assert (root.channel, root.thread_ts) == ("C0OPS", None)
    assert "Firing" in root.text and "since 2025-03-01 03:00 UTC" in root.text

    resolving = asyncio.create_task(team.alert(RESOLVED))
    await team.shows("Resolved")
    assert "resolved after 29 min" in root.text
    hold.release()
    await asyncio.gather(firing, resolving)


async def test_a_repeat_is_silent_and_starts_no_second_investigation(team):
    root = await team.fire()
    posts = list(team.slack.posts)
    await repeat(team)
    assert team.slack.posts == posts and len(root.versions) == 1 and len(team.model.requests) == 1


async def test_a_member_that_resolves_changes_the_root_and_nothing_else(team):
    root = await team.fire(member("db1"), member("db2"))
    await team.alert(member("db1"), member("db2", "resolved"))
    assert "1 firing, 1 resolved" in root.text and "Firing" in root.text
    assert len(team.slack.posts) == 3


async def test_firing_after_a_resolve_is_a_new_thread(team):
    first = await team.fire()
    await team.alert(RESOLVED)
    second = await team.fire()
    assert second.thread_ts is None and "Firing" in second.text and "Resolved" in first.text
    assert f"p{first.ts.replace('.', '')}|INC-" in team.slack.replies_to(second)[0].raw["text"]


async def test_a_resolve_in_staging_leaves_productions_incident_open(team):
    production = await team.fire(route="alertmanager?source=prod")
    staging = await team.fire(route="alertmanager?source=staging")
    await team.alert(RESOLVED, route="alertmanager?source=staging")
    assert "Firing" in production.text and "· prod ·" in production.text
    assert "Resolved" in staging.text and "· staging ·" in staging.text


async def test_a_resolve_with_no_firing_before_it_opens_nothing(team):
    await team.alert(RESOLVED)
    assert not team.slack.posts


@pytest.mark.parametrize("values", [{"values": None}, {}, {"values": {"A": 97.5}}])
async def test_odd_times_and_values_give_no_negative_duration(team, values):
    future = {"startsAt": "2999-01-01T00:00:00Z", **values}
    root = await team.fire(member(**future), route="grafana")
    await team.alert(member(status="resolved", endsAt=NEVER, **future), route="grafana")
    assert "resolved after under a minute" in root.text


async def test_a_resolve_does_not_wait_for_the_edit_of_its_root(team):
    root = await team.fire()
    team.slack.interfere = lambda call: SlackFault(status=503) if call.method == "chat.update" else None
    resolving = asyncio.create_task(team.alert(RESOLVED))
    await team.slack.until(lambda: any(post.buttons for post in team.slack.replies_to(root)), 20)
    assert "Firing" in root.text
    team.slack.interfere = lambda call: None
    await resolving
    assert "Resolved" in root.text


@pytest.mark.parametrize("then", [repeat, lambda team: team.alert(RESOLVED)], ids=["repeat", "resolve"])
async def test_a_deleted_root_is_replaced_and_nothing_is_lost(team, then):
    old = await team.fire()
    await team.say(old, "impact: uploads fail")
    await team.shows("uploads fail")
    team.slack.add(slack_events.message("action: never delivered", thread_ts=old.ts))
    team.slack.remove(old)
    await then(team)

    (new,) = [post for post in team.slack.posts if post.thread_ts is None and post is not old]
    await team.slack.until(lambda: "Live summary" in team.slack.replies_to(new)[-1].text)
    thread = "\n".join(reply.text for reply in team.slack.replies_to(new))
    for kept in ("First look", "Nothing stands out", "uploads fail", "never delivered"):
        assert kept in thread
    assert sum(not request.schema for request in team.model.requests) == 1


async def test_with_the_model_down_all_but_the_prose_works(team):
    team.model.default = Fault(401, "The key is wrong.")
    root = await team.fire()
    assert "could not take a look" in team.slack.posts[-1].text
    await team.say(root, "impact: uploads fail")
    await team.shows("are not included")
    await team.alert(RESOLVED)
    await team.ask(root, "timeline")
    await team.ask(root, "postmortem")

    assert "Resolved" in root.text
    assert "03:30> The alert resolved" in (await team.shows("Timeline of")).raw["text"]
    (draft,) = team.slack.files.values()
    assert b"- Ended: 2025-03-01 03:30 UTC" in draft["content"] and b"are not included" in draft["content"]


async def test_an_alerts_text_pings_nobody_forges_no_link_and_fits_one_message(team):
    nasty = "<!channel> @here [Source](javascript:x) **\n# "
    about = {"summary": nasty, "description": "<&>" * 2000}
    root = await team.fire(labels={"note": nasty + "&" * 3000}, commonAnnotations=about)
    await team.alert(RESOLVED, labels={"note": nasty + "&" * 3000}, commonAnnotations=about)
    assert "[Source](javascript:x)" in root.text and "Resolved" in root.text
    assert len(team.slack.replies_to(root)) == 3  # the first look twice, and the resolve


async def test_a_channel_that_refuses_is_a_dead_letter_and_the_next_notification_tries_again(team):
    team.slack.fail("chat.postMessage", SlackFault("not_in_channel"))
    await team.alert()
    (letter,) = await team.bot.dead()
    assert "has no thread in C0OPS" in letter["error"]
    await team.bot.redis.delete(team.bot.key("dead"))
    await repeat(team)
    assert "Firing" in team.slack.posts[0].text


async def test_a_page_shows_who_acknowledged_it(team):
    await team.hook("pagerduty", webhooks.incident("incident.triggered"))
    acknowledged = webhooks.incident("incident.acknowledged")
    acknowledged["event"]["agent"] = {"summary": "Alice"}
    await team.hook("pagerduty", acknowledged)
    assert "acknowledged by Alice" in team.slack.posts[0].text


async def test_the_first_look_has_the_runbook_the_deploys_and_only_harmless_tools(team):
    team.bot.write("handlers/knowledge/disks.md", f"# Disks\n\nFor {team.alert_name}: delete old WAL files.")
    team.bot.write("handlers/knowledge/other.md", "# Lunch\n\nUnder the stairs, 5 are free.")
    repository = {
        "full_name": "acme/api",
        "html_url": "https://github.example.com/acme/api",
        "default_branch": "main",
    }
    for state, sha in (("failure", "0badbad"), ("success", "4f2a9c1")):
        deployed = {"deployment": {"sha": sha, "environment": "prod"}, "deployment_status": {"state": state}}
        await team.hook(
            "github", deployed | {"repository": repository}, {"X-GitHub-Event": "deployment_status"}
        )
    for ref, commit in (
        ("main", None),
        ("topic", {"id": "0badbad"}),
        ("main", {"id": "77aa001", "message": "Fix\n\nx"}),
    ):
        pushed = {"ref": f"refs/heads/{ref}", "head_commit": commit, "repository": repository}
        await team.hook("github", pushed, {"X-GitHub-Event": "push"})
    team.model.script(call("disk_usage"), lambda seen: f"Seen: {seen.results[0]}")

    root = await team.fire(member(startsAt=datetime.fromtimestamp(time.time() + 630, UTC).isoformat()))
    facts, reading = (reply.text for reply in team.slack.replies_to(root))
    assert "Disks (disks.md)" in facts and "delete old WAL files" in facts
    assert "acme/api deployed 4f2a9c1 to prod" in facts and "10 min before" in facts
    assert "pushed 77aa001 to main: Fix" in facts and "0badbad" not in facts
    assert "Seen: disk_usage says 97%" in reading and "Looked at: disk_usage" in reading
    assert set(team.model.requests[0].tools) == {"disk_usage", "get", "search"}

    team.alert_name = "QueueStuck"
    assert "Runbook:* none found" in team.slack.replies_to(await team.fire())[0].raw["text"]


@pytest.mark.parametrize("slack_tells", [True, False])
async def test_nothing_from_a_private_channel_shows_up_elsewhere(team, slack_tells):
    if slack_tells:
        team.slack.channel_names["secret"] = "C0SECRET"
        team.slack.private_channels.add("C0SECRET")
    secret = await team.fire(labels={"team": "secret"}, commonAnnotations={"summary": "hush"})
    id = next(word for word in secret.text.split() if word.startswith("INC-"))
    await team.say(secret, "cause: hush")
    await team.shows("Live summary")

    async def look(channel):
        team.model.script(call("get_incident", id=id), call("list_incidents"), "Done.")
        await team.ask(None, "what is going on?", channel=channel)
        return team.model.requests[-1].texts("tool")

    found, listed = await look("C0SECRET")
    assert "hush" in found and "hush" in listed
    assert "hush" not in str(await look("C0OPS"))
    await team.send(slack_events.command(f"/bot open {id}", response_url=team.slack.response_url()))
    assert "no such incident" in team.slack.whispers[0].text

    await team.alert(RESOLVED, labels={"team": "secret"})
    public = await team.fire()
    assert "Earlier incidents of this alert:* none" in team.slack.replies_to(public)[0].raw["text"]


async def test_an_incident_in_a_public_channel_can_be_looked_up_from_another(team):
    root = await team.fire()
    id = next(word for word in root.text.split() if word.startswith("INC-"))
    team.model.script(call("get_incident", id=id.lower()), "Done.")
    await team.ask(None, "what is going on?", channel="C0ELSEWHERE")
    assert team.alert_name in team.model.requests[-1].results[0]


async def test_a_storms_thread_names_each_newcomer_although_the_edits_are_spent(default_team):
    team = default_team
    team.slack.limits.minute = 3000
    team.slack.limits.spend("chat.update")
    for n in range(13):
        group = webhooks.group(groupKey=str(n), commonLabels={"alertname": f"Host{n}Down"})
        await webhooks.send(team.process.url, "alertmanager", group)
        if n == 10:
            storm = await team.shows("Alert storm")
    await team.shows("INC-13")
    named = "".join(post.text for post in [*team.slack.posts] if storm.ts in (post.ts, post.thread_ts))
    assert [named.count(f"INC-{n} ") for n in (12, 13)] == [1, 1] and len(storm.versions) == 1


async def test_a_storm_of_1000_groups_loses_none_and_folds_into_one_message(default_team):
    team = default_team

    async def send_all(status):
        for start in range(0, 1000, 50):
            groups = (
                webhooks.group(
                    member(status=status), groupKey=str(n), commonLabels={"alertname": f"Host{n}Down"}
                )
                for n in range(start, start + 50)
            )
            sent = await asyncio.gather(*(webhooks.send(team.process.url, "alertmanager", g) for g in groups))
            assert {answer.status for answer in sent} == {200}

    await send_all("firing")
    storm = await team.shows("990 alert groups without a thread, 990 still firing")
    roots = [post for post in team.slack.posts if post.thread_ts is None]
    await eventually(lambda: any("channel" in file for file in team.slack.files.values()))
    await team.bot.idle()
    assert len(roots) == 11 and len(team.model.requests) == 10
    named = "".join([*(root.text for root in roots), team.slack.files["F0000000"]["content"].decode()])
    assert all(f"Host{n}Down" in named for n in range(1000))
    await team.send(slack_events.command("/bot incidents", response_url=team.slack.response_url()))
    assert "1000 open incidents" in team.slack.whispers[0].text

    await send_all("resolved")
    await team.slack.until(lambda: ", 0 still firing" in storm.text)
    assert not team.slack.refused and await team.bot.dead() == []
