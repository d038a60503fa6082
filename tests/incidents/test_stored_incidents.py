"""Incidents that earlier versions stored go on under today's handlers, and people can act on them."""

import json

from tests.compatibility import snapshot
from tests.support import slack_events, webhooks
from tests.support.bot import ROOT
from tests.support.webhooks import member


def read(name):
    return json.loads((ROOT / "tests/golden" / name).read_text(encoding="utf-8"))


async def load(team, keys, id):
    """Returns the incident's root, as a message with no buttons."""
    await snapshot.load(team.bot, keys, made_at=0)
    (root,) = (await team.bot.stored(f"incident:record:{id}"))["roots"]
    team.slack.add(slack_events.own_message("Firing", channel=root["channel"], ts=root["ts"]))
    return team.slack.message_at(root["channel"], root["ts"])


async def test_an_incident_of_format_1_takes_words_gets_buttons_and_resolves(team):
    keys = read("release-1/state.json")["keys"]
    kept = ("alert:", "store:incident:record:", "store:incident:thread:")
    root = await load(team, {name: key for name, key in keys.items() if name.startswith(kept)}, "INC-1")
    await team.ask(root, "severity low")
    await team.send(team.click(root, "Acknowledge"))
    assert "INC-1 · low · 1 firing" in root.text and "acknowledged by Alice" in root.text
    await team.hook("alertmanager", webhooks.group(member(status="resolved")))
    assert "Resolved" in root.text and all(post.thread_ts == root.ts for post in team.slack.posts)


async def test_an_incident_of_format_2_keeps_what_people_did(team):
    root = await load(team, read("incident-v2.json"), "INC-9000")
    await team.ask(root, "resolve")
    assert all(part in root.text for part in ("Resolved", "· high ·", "lead: Bob", "Rolled back"))
