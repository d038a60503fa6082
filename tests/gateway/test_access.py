"""The `[slack]` rules, and people from other organisations."""

import json

import pytest

from tests.support import slack_events as slack
from tests.support.slack_events import BOT_USER, TEAM

RULES = """
[slack]
channels = ["C0OPS"]
users = ["U0ALICE", "U0GUEST", "B0MONITOR"]
allow_external = ["T0PARTNER"]
"""
CARD = {"ts": "1700000001.000100"}


@pytest.fixture(scope="module")
async def limited(open_door):
    return await open_door(config=RULES)


def shared(payload, **outer):
    return payload | {"is_ext_shared_channel": True, **outer}


def everything(user="U0ALICE", channel="C0OPS"):
    said = slack.mention("hello", user=user, channel=channel)
    return (
        said,
        slack.edit(said, "hello again"),
        slack.delete(said),
        slack.reaction("+1", slack.new_ts(), user=user, channel=channel),
        slack.command("/bot status", user=user, channel=channel),
        slack.click("retry", "1", CARD, user=user, channel=channel),
    )


async def test_the_lists_cover_every_kind_of_event(limited):
    assert len(await limited.deliver(*everything())) == 6
    assert await limited.deliver(*everything(user="U0BOB")) == []
    assert await limited.deliver(*everything(channel="C0RANDOM")) == []


async def test_direct_messages_are_no_way_around_the_list_of_channels(limited):
    assert await limited.deliver(slack.direct_message("hello")) == []


@pytest.mark.slow
async def test_direct_messages_can_be_allowed_beside_the_list_of_channels(open_door):
    door = await open_door(config=RULES + "direct_messages = true")
    events = await door.deliver(slack.direct_message("yes"), slack.direct_message("no", user="U0BOB"))
    assert [event["text"] for event in events] == ["yes"]


async def test_other_bots_must_be_listed_too(limited):
    events = await limited.deliver(slack.bot_message("no"), slack.bot_message("yes", bot_id="B0MONITOR"))
    assert [event["text"] for event in events] == ["yes"]


async def test_a_command_that_is_left_out_gets_a_private_note(limited):
    answer = await limited.slack.send(slack.command("/bot status", user="U0BOB"))
    assert json.loads(answer.text) == {
        "response_type": "ephemeral",
        "text": "This bot is not enabled for you.",
    }


async def test_someone_left_out_cannot_stop_a_turn(limited):
    assert await limited.deliver(slack.reply(slack.mention("go"), "stop", user="U0BOB")) == []


async def test_an_approver_need_not_be_listed_but_must_not_be_external(limited):
    ours = slack.click("moonbus.approve", "k", CARD, user="U0BOB", channel="C0APPROVALS")
    theirs = slack.click("moonbus.approve", "k", CARD, user="U0GUEST", team="T0STRANGERS")
    assert [event["user"] for event in await limited.deliver(ours, theirs)] == ["U0BOB"]


async def test_another_organisation_is_ignored_by_default(door):
    # In a shared channel, `team` and the outer team_id can each name either side.
    ours = shared(slack.mention("ours", team="T0PARTNER", user_team=TEAM), team_id="T0PARTNER")
    theirs = shared(slack.mention("theirs", user="U0GUEST", user_team="T0PARTNER"), team_id="T0PARTNER")
    also_theirs = shared(slack.message("theirs", user="U0GUEST", team="T0PARTNER"))
    events = await door.deliver(ours, theirs, also_theirs, shared(slack.edit(theirs, "still theirs")))
    assert [event["text"] for event in events] == ["ours"]


async def test_only_the_listed_organisations_are_allowed(limited):
    said = (
        shared(slack.mention(team, user="U0GUEST", user_team=team)) for team in ("T0PARTNER", "T0STRANGERS")
    )
    assert [event["text"] for event in await limited.deliver(*said)] == ["T0PARTNER"]


async def test_who_reacted_in_a_shared_channel_is_looked_up_once(door):
    door.api.users |= {"U0CAROL": {"team_id": TEAM}, "U0DAN": {"team_id": "T0PARTNER"}}
    before = door.api.calls["users.info"]
    users = "U0CAROL", "U0DAN", "U0NOBODY", "U0CAROL"
    events = await door.deliver(*(shared(slack.reaction("+1", slack.new_ts(), user=user)) for user in users))
    assert [event["user"] for event in events] == ["U0CAROL", "U0CAROL"]
    assert door.api.calls["users.info"] - before == 3


async def test_a_sender_who_cannot_be_looked_up_just_now_is_not_acknowledged(door):
    door.api.errors["users.info"] = "internal_error"
    answer = await door.slack.send(shared(slack.reaction("+1", slack.new_ts(), user="U0ERIN")))
    assert (answer.status, await door.events()) == (503, [])


async def test_other_workspaces_of_our_grid_are_not_external(door):
    grid = [{"enterprise_id": "E0HOME", "team_id": None, "user_id": BOT_USER, "is_bot": True}]
    door.api.users["W0SIBLING"] = {"team_id": "T0SIBLING", "enterprise_user": {"enterprise_id": "E0HOME"}}
    door.api.users["W0GUEST"] = {"team_id": "T0PARTNER", "enterprise_user": {"enterprise_id": "E0PARTNER"}}
    senders = {"W0ORG": "E0HOME", "W0SIBLING": "T0SIBLING", "W0GUEST": "T0PARTNER"}
    said = (
        shared(slack.mention("hi", user=user, user_team=team), authorizations=grid)
        for user, team in senders.items()
    )
    assert [event["user"] for event in await door.deliver(*said)] == ["W0ORG", "W0SIBLING"]
