"""What holds across workers, and across their deaths."""

import asyncio

import pytest

from tests.support.bot import eventually
from tests.support.model import Answer, Hold, call
from tests.support.slack import Hold as SlackHold
from tests.support.slack import rate_limit
from tests.support.slack_events import CHANNEL, mention
from tests.support.slack_office import card_in, open_office

pytestmark = pytest.mark.slow


@pytest.fixture
async def office(tmp_path, redis_server):
    async with open_office(tmp_path, redis_server, MOONBUS_LEASE_SECONDS="1") as office:
        yield office
        await office.idle()
        assert (await office.bot.dead(), await office.bot.leaked_keys()) == ([], [])


@pytest.mark.parametrize("took_effect", [True, False])
async def test_a_crash_in_the_middle_of_a_long_post_neither_loses_nor_repeats(office, slack, took_effect):
    words = [f"w{n}" for n in range(2500)]
    slack.fail("chat.postMessage", None, hold := SlackHold(took_effect))
    posting = asyncio.create_task(office.call("post", CHANNEL, " ".join(words)))
    await hold.reached.wait()
    await office.restart()
    await posting
    assert " ".join(post.text for post in slack.posts).split() == words


async def test_after_a_crash_the_same_message_is_completed(office, slack, model):
    model.script(Answer("An answer that is cut off.", pause=Hold()), "The whole answer.")
    await office.send(mention("go"))
    await slack.until(lambda: slack.posts and slack.posts[0].text.startswith("An answ"))
    await office.restart()
    await office.idle()
    assert [post.text for post in slack.posts] == ["The whole answer."]


async def test_an_approval_survives_a_restart_of_every_process(office, slack, model):
    model.script(call("restart", service="api"), "Restarted.")
    await office.send(mention("restart it"))
    card = await card_in(slack)
    await office.idle()
    await office.restart()
    await office.press(card, "Approve", "U0BOB")
    await office.idle()
    assert slack.posts[0].text == "Restarted."
    assert card.text.endswith("Approved by Bob (U0BOB).")
    assert (len(slack.posts), len(model.requests)) == (2, 2)


async def test_a_pause_binds_a_worker_that_never_saw_the_429(office, slack):
    slack.fail("chat.postMessage", rate_limit(5))
    first = asyncio.create_task(office.call("post", CHANNEL, "first"))
    pause = office.bot.key(f"slack:pause:chat.postMessage:{CHANNEL}")
    await eventually(lambda: office.bot.redis.exists(pause))
    await office.restart()
    await asyncio.gather(first, office.call("post", CHANNEL, "second"))
    refused, *sent = slack.calls["chat.postMessage"]
    assert [each.time >= refused.time + 5 for each in sent] == [True, True]


async def test_many_streams_on_two_workers_stay_within_the_rate_of_edits(office, slack, model):
    await office.bot.start("worker")
    pause = Hold()
    model.default = Answer("The first half, and the second half.", pause=pause)
    for _ in range(40):
        await office.send(mention("go"))
    await model.received(40)
    await slack.until(lambda: len(slack.calls["chat.update"]) >= 3)
    pause.release()
    await office.idle()
    assert [post.text for post in slack.posts] == [model.default.text] * 40
    assert slack.refused == []
