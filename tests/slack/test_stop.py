"""What "stop" in a thread ends, and what it does not."""

import asyncio

from tests.support.model import Hold, call
from tests.support.slack_events import (
    command,
    mention,
    message,
    reply,
)
from tests.support.slack_office import card_in


def answers(slack):
    return [post.text for post in slack.posts]


async def test_only_the_askers_stop_ends_the_turn_and_it_gets_no_answer(office, slack, model):
    first = Hold("Unstopped.")
    model.script(first, "To Bob.", Hold("never"))
    asked = await office.send(mention("one"))
    await model.received(1)
    await office.send(reply(asked, "stop", user="U0BOB"))
    await asyncio.sleep(0.6)  # two polls for a stop
    first.release()
    await office.idle()
    await office.send(reply(asked, "two"))
    await model.received(3)
    await office.send(reply(asked, "Stop!"))
    await office.idle()
    model.script("Again.")
    await office.send(reply(asked, "three"))
    await office.idle()
    assert answers(slack) == ["Unstopped.", "To Bob.", "_Stopped._", "Again."]


async def test_a_stop_with_nothing_to_stop_is_a_message_like_any_other(office, slack, model):
    model.script("Restart it, or stop it?", "It is stopped.")
    asked = await office.send(mention("the job hangs"))
    await office.idle()
    await office.send(reply(asked, "stop"))
    await office.idle()
    assert answers(slack)[-1] == "It is stopped." and model.requests[-1].prompt.endswith("]\nstop")


async def test_the_askers_stop_withdraws_a_card_and_the_tool_never_runs(office, slack, model):
    model.script(call("restart", service="api"), "To Carol.", Hold("never"))
    asked = await office.send(mention("restart it"))
    card = await card_in(slack)
    await office.send(reply(asked, "stop", user="U0CAROL"))
    await office.idle()
    assert card.buttons
    await office.send(reply(asked, "stop"))
    await office.idle()
    assert answers(slack) == ["_Stopped._", card.text, "To Carol."]
    assert (card.text.split("\n")[-1], card.buttons) == ("Withdrawn by Alice (U0ALICE).", {})
    await office.logged("approval decided", "withdrawn")


async def test_a_turn_that_does_not_steer_asks_the_model_no_more_once_its_card_is_withdrawn(
    office, slack, model
):
    model.script(call("restart", service="api"))
    await office.send(command("/bot ask restart it", response_url=slack.response_url()))
    card = await card_in(slack)
    await office.idle()
    await office.send(message("stop", thread_ts=card.thread_ts))
    await office.idle()
    assert (answers(slack)[0], len(model.requests)) == ("_Stopped._", 1)
