"""What each Slack payload becomes."""

import asyncio

import pytest

from tests.support import slack_events as slack
from tests.support.slack_events import APP, BOT_ID, BOT_USER, CHANNEL, USER, thread_of


def ts_of(payload):
    return payload["event"]["ts"]


async def test_a_mention_is_in_redis_with_its_fields_when_it_is_acknowledged(door):
    asked = slack.mention("ask <@U0BOB> if 1 &lt; 2", ts="1602251441.001700")
    [event] = await door.deliver(asked)
    assert event == {
        "id": event["id"],
        "time": event["time"],
        "type": "slack.mention",
        "thread": f"slack:{CHANNEL}:1602251441.001700",
        "channel": CHANNEL,
        "ts": "1602251441.001700",
        "thread_ts": "1602251441.001700",
        "user": USER,
        "is_dm": False,
        "mentions": [BOT_USER, "U0BOB"],
        "text": "ask <@U0BOB> if 1 < 2",
        "data": asked["event"],
    }


@pytest.mark.parametrize("order", [1, -1])
async def test_a_mention_and_its_twin_are_one_mention_in_either_order(door, order):
    asked = slack.mention("status?")
    events = await door.deliver(*[asked, slack.twin(asked)][::order])
    assert [(event["type"], event["text"]) for event in events] == [("slack.mention", "status?")]


async def test_simultaneous_retries_are_one_event(door):
    asked = slack.mention("status?")
    answers = await asyncio.gather(*(door.slack.send(asked, retry=retry) for retry in range(4)))
    assert [answer.status for answer in answers] == [200] * 4
    assert len(await door.events()) == 1


async def test_a_retry_whose_first_delivery_never_came_is_published(door):
    await door.slack.send(slack.mention("late"), retry=2)
    assert [event["text"] for event in await door.events()] == ["late"]


async def test_the_same_ts_in_two_channels_is_two_events(door):
    ts = slack.new_ts()
    events = await door.deliver(slack.message("a", ts=ts), slack.message("b", ts=ts, channel="C0DEV"))
    assert [event["thread"] for event in events] == [f"slack:{CHANNEL}:{ts}", f"slack:C0DEV:{ts}"]


@pytest.mark.parametrize(
    ("payload", "kind"),
    [
        (slack.message("hello"), "slack.message"),
        (slack.message(f"typed &lt;@{BOT_USER}&gt;"), "slack.message"),
        (slack.message("", subtype="file_share", files=[{"name": "a.log"}]), "slack.message"),
        (slack.direct_message("hello"), "slack.mention"),
        (slack.bot_message(f"<@{BOT_USER}> hello", type="app_mention"), "slack.bot_message"),
        (slack.bot_message("hello", channel="D0OTHER"), "slack.bot_message"),
        (slack.bot_message("hello", subtype="bot_message", user=None, app_id=None), "slack.bot_message"),
        (slack.message(f"Reminder: <@{BOT_USER}> deploy", user="USLACKBOT"), "slack.bot_message"),
    ],
)
async def test_a_message_is_typed_by_its_author_and_content(door, payload, kind):
    assert [event["type"] for event in await door.deliver(payload)] == [kind]


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"bot_id": None, "app_id": None, "subtype": "file_share"},
        {"user": None, "subtype": "bot_message"},
        {"user": None, "app_id": None, "bot_profile": {"app_id": APP}},
        {"user": None, "app_id": None, "subtype": "bot_message", "bot_id": BOT_ID},
        {"type": "app_mention"},
        {"channel": "D0ALICE"},
    ],
)
async def test_the_bots_own_messages_are_dropped_in_every_shape(door, shape):
    own = slack.own_message("thinking…", **shape)
    assert await door.deliver(own, slack.edit(own, "the answer"), slack.delete(own)) == []


async def test_notices_and_unknown_payloads_are_acknowledged_without_an_event(door):
    assert not await door.deliver(
        slack.message(f"<@{BOT_USER}> has joined the channel", subtype="channel_join"),
        slack.callback({"type": "pin_added"}),
        slack.callback({"type": "reaction_added", "user": USER, "item": {"type": "file", "file": "F1"}}),
        slack.reaction("eyes", slack.new_ts(), user=BOT_USER),
        {"type": "view_submission"},
    )


async def test_an_unfurl_is_no_edit(door):
    preview = {"attachments": [{"title": "Status page", "from_url": "https://example.com"}]}
    fresh = slack.message("see <https://example.com>")
    edited_earlier = slack.message("see <https://example.com>", edited={"user": USER, "ts": slack.new_ts()})
    sources = (fresh, edited_earlier, slack.own_message("<https://example.com>"))
    assert await door.deliver(*(slack.change(source, **preview) for source in sources)) == []


async def test_a_reply_also_sent_to_the_channel_is_an_ordinary_reply(door):
    root = slack.message("root")
    broadcast = slack.reply(root, "fixed", subtype="thread_broadcast", root=root["event"])
    [event] = await door.deliver(broadcast, slack.change(broadcast, root={"reply_count": 1}))
    assert (event["type"], event["thread"], event["text"]) == ("slack.message", thread_of(root), "fixed")


async def test_edits_and_deletes_land_on_the_thread_of_their_message(door):
    root = slack.message("root")
    answer = slack.reply(root, "db1")
    first, gone = slack.edit(answer, "db2"), slack.delete(answer)
    events = await door.deliver(first, first, slack.edit(answer, "db3"), gone, gone)
    assert [(event["type"], event["text"], event.get("previous_text")) for event in events] == [
        ("slack.edit", "db2", "db1"),
        ("slack.edit", "db3", "db1"),
        ("slack.delete", "db1", None),
    ]
    assert {(event["thread"], event["ts"]) for event in events} == {(thread_of(root), ts_of(answer))}


async def test_a_deleted_root_with_replies_is_a_delete(door):
    root = slack.message("root")
    tombstone = slack.change(root, subtype="tombstone", text="This message was deleted.", user="USLACKBOT")
    [event] = await door.deliver(tombstone)
    assert (event["type"], event["user"], event["text"]) == ("slack.delete", USER, "root")


async def test_a_reaction_to_the_bots_reply_lands_on_its_thread(door):
    root = slack.mention("why?")
    answer = slack.own_message("because", thread_ts=ts_of(root))
    [event] = await door.deliver(answer, slack.reaction("+1::skin-tone-3", ts_of(answer)))
    assert (event["thread"], event["thread_ts"], event["ts"]) == (thread_of(root), ts_of(root), ts_of(answer))
    assert (event["reaction"], event["item_user"], event["on_own_message"]) == ("+1", BOT_USER, True)


async def test_a_reaction_added_again_is_an_event_but_a_retry_is_not(door):
    ts = slack.new_ts()
    on, off, again = (
        slack.reaction("eyes", ts, item_user="U0BOB", added=added) for added in (True, False, True)
    )
    events = await door.deliver(on, on, off, again)
    assert [event["added"] for event in events] == [True, False, True]
    assert {(event["thread"], event["on_own_message"]) for event in events} == {
        (f"slack:{CHANNEL}:{ts}", False)
    }


async def test_everything_remembered_about_messages_expires(door):
    await door.deliver(slack.reply(slack.message("root"), "stop"))
    keys = await door.redis.keys(door.key("*"))
    assert len(keys) == 4  # with the numbers of the gateway's calls, and whether the channel is private
    assert all([await door.redis.ttl(key) > 0 for key in keys])


async def test_a_command_has_its_arguments_and_no_thread(door):
    typed = slack.command("/bot deploy “my app” <@U0BOB|bob> a&amp;b")
    [event] = await door.deliver(typed, typed)
    assert (event["type"], event["command"], event["user"]) == ("slack.command", "/bot", USER)
    assert event["args"] == ["deploy", "my app", "<@U0BOB>", "a&b"]
    assert event["response_url"] == typed["response_url"]
    assert not {"thread", "ts"} & event.keys()
    assert "token" not in event["data"]


async def test_the_same_command_typed_twice_is_two_events(door):
    assert len(await door.deliver(slack.command("/bot status"), slack.command("/bot status"))) == 2


async def test_a_click_runs_in_its_thread_but_an_approval_in_none(door):
    card = {"ts": "1700000002.000200", "thread_ts": "1700000001.000100", "text": "Deploy?"}
    action, approval = await door.deliver(
        slack.click("retry", "7", card), slack.click("moonbus.approve", "k", card)
    )
    assert (action["type"], action["thread"]) == ("slack.action", f"slack:{CHANNEL}:1700000001.000100")
    assert action["action"] == {"id": "retry", "value": "7"}
    assert action["message"] == {**card, "channel": CHANNEL, "thread": action["thread"]}
    assert (approval["type"], approval.get("thread")) == ("moonbus.click", None)


@pytest.mark.parametrize(
    ("picked", "value"),
    [
        ({"selected_option": {"value": "eu"}}, "eu"),
        ({"selected_options": [{"value": "eu"}, {"value": "us"}]}, ["eu", "us"]),
        ({"selected_user": "U0BOB"}, "U0BOB"),
    ],
)
async def test_what_was_picked_in_a_menu_is_the_actions_value(door, picked, value):
    payload = slack.click("region", None, {"ts": slack.new_ts()})
    payload["actions"][0] |= picked
    [event] = await door.deliver(payload)
    assert event["action"]["value"] == value


async def test_the_bots_id_comes_from_an_old_payloads_authed_users(door):
    payload = slack.message("<@U0LEGACY> hello") | {"authorizations": None, "authed_users": ["U0LEGACY"]}
    assert [(event["type"], event["text"]) for event in await door.deliver(payload)] == [
        ("slack.mention", "hello")
    ]
