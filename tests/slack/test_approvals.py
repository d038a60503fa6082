"""Approval cards: who can decide, on what, and how often."""

import asyncio
import json

import pytest

from tests.support.model import call
from tests.support.slack import Fault
from tests.support.slack_events import CHANNEL, USER, mention, message, reply, thread_of
from tests.support.slack_office import card_in


async def ask(office, slack, options):
    root = slack.add(message("root"))["event"]
    event = {"type": "slack.message", "channel": CHANNEL, "ts": root["ts"], "user": USER}
    return asyncio.create_task(office.call("confirm", event, "Restart?", options)), await card_in(slack)


async def test_by_default_only_the_requester_decides(office, slack):
    asking, card = await ask(office, slack, {})
    assert list(card.buttons) == ["Approve", "Deny"]
    await office.press(card, "Approve", "U0BOB")
    await slack.until(lambda: slack.whispers)
    assert (slack.whispers[0].user, asking.done()) == ("U0BOB", False)
    await office.press(card, "Deny", USER)
    assert await asking == [False, {"user": USER, "reason": "denied"}]
    assert (card.text, card.buttons, slack.pinged) == ("Restart?\nDenied by Alice (U0ALICE).", {}, [])
    await office.logged("approval decided", "denied", USER, "Restart?")


async def test_a_timeout_around_the_card_closes_it_though_the_run_goes_on(office, slack):
    root = slack.add(message("root"))["event"]
    await office.bot.send("test.hurry", root | {"type": "slack.message"})
    card = await card_in(slack)
    late_click = office.click(card, "Approve", USER)
    await slack.until(lambda: "ran out of time" in card.text)
    assert not card.buttons
    await office.send(late_click)
    assert "no longer open" in (await slack.until(lambda: slack.whispers))[0].text
    await office.bot.send("test.end")


async def test_a_group_is_checked_at_the_click_and_the_requester_does_not_count(office, slack):
    slack.groups["S0OPS"] = [USER, "U0CAROL"]
    asking, card = await ask(office, slack, {"approvers": ["S0OPS"]})
    slack.groups["S0OPS"] = [USER, "U0BOB"]
    slack.fail("usergroups.users.list", Fault("missing_scope"))
    for count, user in enumerate(["U0BOB", USER, "U0CAROL"], 1):
        await office.press(card, "Approve", user)
        await slack.until(lambda count=count: len(slack.whispers) == count)
    notes = ["could not be looked up", "somebody else", "not one of the people"]
    assert all(note in whisper.text for note, whisper in zip(notes, slack.whispers, strict=True))
    await office.press(card, "Approve", "U0BOB")
    assert await asking == [True, {"user": "U0BOB", "reason": "approved"}]


async def test_of_clicks_at_once_one_counts_and_the_others_are_told(office, slack):
    asking, card = await ask(office, slack, {"approvers": [USER, "U0BOB"], "allow_self": True})
    clicks = [office.click(card, "Approve", USER), office.click(card, "Deny", "U0BOB")]
    await asyncio.gather(*map(office.send, clicks))
    approved, decision = await asking
    await office.idle()
    assert approved == (decision["user"] == USER)
    assert [whisper.user for whisper in slack.whispers] == ["U0BOB" if approved else USER]


async def test_a_card_expires(office, slack):
    asking, card = await ask(office, slack, {"timeout": 0.2})
    assert await asking == [False, {"reason": "timeout"}]
    assert "Expired" in card.text
    assert not card.buttons


@pytest.mark.parametrize("options", [{}, {"approvers": []}])
async def test_with_nobody_to_ask_it_is_denied(office, slack, options):
    root = slack.add(message("root"))
    assert await office.call("confirm", thread_of(root), "Restart?", options) == [
        False,
        {"reason": "no_approver"},
    ]
    assert not slack.posts


async def test_a_tool_runs_with_the_arguments_on_its_card_and_the_thread_works_meanwhile(
    office, slack, model
):
    service = "api\u202e ``` <!here> *x* é"
    model.script(call("restart", service=service), "Four.", "Restarted.")
    asked = await office.send(mention("restart it"))
    card = await card_in(slack)
    shown = card.text.split("```")[1]
    assert json.loads(shown) == {"service": service}
    assert "\\u202e" in shown

    await office.send(reply(asked, "what is 2+2?"))
    await slack.until(lambda: slack.posts[-1].text == "Four.")
    await office.press(card, "Approve", "U0BOB")
    await slack.until(lambda: slack.posts[0].text == "Restarted.")
    assert model.requests[-1].texts("tool") == [f"restarted {service}"]
    assert not slack.pinged


async def test_a_denial_reaches_the_model_as_the_tools_result(office, slack, model):
    model.script(call("restart", service="api"), "Then I will not.")
    await office.send(mention("restart it"))
    await office.press(await card_in(slack), "Deny", "U0BOB")
    await office.idle()
    assert "denied by U0BOB" in model.requests[-1].results[0]
