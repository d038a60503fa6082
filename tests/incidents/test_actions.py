"""People run an incident with its buttons and words, through the gateway."""

import asyncio

import pytest

from tests.support import slack_events
from tests.support.model import Hold
from tests.support.slack import Fault
from tests.support.webhooks import member


async def declare(team, line, channel="C0OPS"):
    url = team.slack.response_url()
    await team.send(slack_events.command(f"/bot declare {line}", channel=channel, response_url=url))
    return team.slack.posts[0] if team.slack.posts else None


async def test_the_buttons_acknowledge_resolve_and_reopen_and_the_timeline_names_who_did(team):
    root = await team.fire()
    assert list(root.buttons) == ["Acknowledge", "Silence", "Resolve"]
    await team.send(team.click(root, "Acknowledge"))
    assert "acknowledged by Alice" in root.text and list(root.buttons) == ["Silence", "Resolve"]
    await team.send(team.click(root, "Resolve", "U0BOB"))
    assert "Resolved" in root.text and not root.buttons
    await team.send(team.click(await team.shows("by Bob"), "Reopen", "U0CAROL"))
    assert "Firing" in root.text and "Acknowledge" in root.buttons

    lines = [reply.text for reply in team.slack.replies_to(root)]
    for what, who in (("Acknowledged", "Alice"), ("resolved", "Bob"), ("reopened", "Carol")):
        assert any(what in line and who in line for line in lines)


async def test_a_button_does_not_wait_for_an_answer_that_is_being_written_in_the_thread(team):
    root = await team.fire()
    team.model.script(hold := Hold("It is db1."))
    asking = asyncio.create_task(team.ask(root, "resolve the DNS name for me"))
    await hold.reached()
    await team.deliver(team.click(root, "Acknowledge", "U0BOB"))
    await team.shows("Acknowledged by Bob")
    hold.release()
    await asking
    assert "Firing" in root.text


async def test_writes_that_come_at_once_all_count_and_one_of_two_presses_does(team):
    root = await team.fire()
    slow_edit = team.slack.hold("chat.update")
    words = ("severity low", "lead <@U0CAROL>")
    mentions = [team.slack.add(slack_events.mention(each, thread_ts=root.ts)) for each in words]
    clicks = [team.click(root, "Acknowledge", user) for user in ("U0ALICE", "U0BOB")]
    growing = asyncio.create_task(team.alert(member("db1"), member("db2")))
    await slow_edit.reached.wait()
    await asyncio.gather(*map(team.deliver, mentions + clicks))
    slow_edit.release()
    await growing
    await team.bot.idle()

    assert all(part in root.text for part in ("· low ·", "2 firing", "acknowledged by", "lead: Carol"))
    assert sum("Acknowledged by" in post.text for post in team.slack.posts) == 1
    assert ["already acknowledged" in whisper.text for whisper in team.slack.whispers] == [True]


async def test_peoples_text_pings_nobody_and_forges_no_link(team):
    team.slack.users["U0MALLORY"] = "<!channel> [x](https://example.org)"
    root = await declare(team, "<!here> is <!subteam^S0ONCALL> down")
    await team.ask(
        root, "update <!channel> <@U0CAROL> [docs](https://example.org) " + "&" * 900, user="U0MALLORY"
    )
    update = await team.shows("Update on")
    assert "[docs](" in update.text and "[x](" in update.text
    assert not team.slack.pinged and not team.slack.refused


async def test_an_address_that_is_not_allowed_is_named_with_the_remedy(team):
    root = await team.fire()
    await team.send(team.click(root, "Silence"))
    assert "127.0.0.1:1 is not allowed; add it to [http] allow" in team.slack.replies_to(root)[-1].text
    assert "silenced" not in root.text


@pytest.mark.parametrize("is_private", [False, True])
async def test_an_own_channel_is_as_private_as_the_thread_and_has_its_people(team, is_private):
    team.slack.private_channels |= {"C0OPS"} if is_private else set()
    root = await declare(team, "結済が遅い: Checkout " + "very " * 30 + "slow channel=yes")
    await team.ask(root, "lead <@U0BOB>")
    ((channel, members),) = team.slack.members.items()
    assert members[1:] == ["U0ALICE", "U0BOB"] and (channel in team.slack.private_channels) == is_private
    await team.ask(None, "resolve", channel=channel)
    assert "Resolved" in root.text and not team.slack.refused


async def test_a_name_that_is_taken_gets_a_number_and_a_lost_answer_makes_no_second_channel(team):
    root = await declare(team, "Slow")
    name = next(word for word in root.text.split() if word.startswith("INC-")).lower() + "-slow"
    team.slack.channel_names[name] = "C0OLD"
    team.slack.fail("conversations.create", None, Fault(drop=True, took_effect=True))
    await team.ask(root, "channel")
    (channel,) = team.slack.members
    assert team.slack.channel_names[f"{name}-2"] == channel and channel in root.raw["text"]


async def test_two_requests_for_a_channel_make_one_although_the_first_waits_for_the_lock(team):
    root = await declare(team, "Slow")
    slow_edit = team.slack.hold("chat.update")
    for word in ("ack", "channel", "channel"):
        await team.deliver(team.slack.add(slack_events.mention(word, thread_ts=root.ts)))
        await slow_edit.reached.wait()
    await team.slack.until(lambda: team.slack.whispers)  # the held edit frees the lock after two seconds
    slow_edit.release()
    await team.bot.idle()
    assert len(team.slack.members) == 1


async def test_an_app_without_the_scope_still_declares_and_says_what_it_lacks(team):
    team.slack.scopes -= {"channels:manage", "groups:write"}
    root = await declare(team, "Checkout is down channel=yes")
    assert "Resolve" in root.buttons
    assert "missing_scope; add the scope" in team.slack.replies_to(root)[-1].text


async def test_declaring_where_the_bot_may_not_post_tells_the_person(team):
    team.slack.closed_channels.add("C0ELSEWHERE")
    assert await declare(team, "Checkout is down", "C0ELSEWHERE") is None
    assert "invite the bot" in team.slack.whispers[0].text
