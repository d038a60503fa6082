"""Slack's rate limits hold up only what they must."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.support.bot import eventually
from tests.support.model import Answer, Hold, call
from tests.support.slack import Fault, rate_limit
from tests.support.slack_events import CHANNEL, command, mention
from tests.support.slack_office import card_in, open_office

pytestmark = pytest.mark.slow

GOLDEN = json.loads((Path(__file__).parents[1] / "golden" / "slack-limits-v1.json").read_text())
QUEUED = {"queue": True}
FOR_LONG = rate_limit(3000)
"""Outlasts any test, so whatever happens did not wait for it."""


@pytest.fixture(scope="module")
async def own_office(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("limits")
    async with open_office(folder, redis_server, MOONBUS_LEASE_SECONDS="3") as office:
        yield office


@pytest.fixture
async def office(own_office):
    office, bot = own_office, own_office.bot
    office.slack.reset()
    office.model.reset()
    yield office
    await lift_limits(office)
    assert (await bot.dead(), await bot.leaked_keys()) == ([], [])
    assert [key for key in await bot.keys() if key.startswith("slack:edit:")] == []


async def lift_limits(office):
    """As if every wait were over. Returns once all that waited is done."""
    bot, limits = office.bot, office.slack.limits
    limits.per_minute, limits.by_channel, office.slack.interfere = {}, False, lambda call: None

    async def is_done():
        kinds = ("slack:pause:", "slack:line:", "slack:limited", "slack:updates")
        if keys := [bot.key(key) for key in await bot.keys() if key.startswith(kinds)]:
            await bot.redis.delete(*keys)
        if timers := await bot.redis.zrange(bot.key("timers"), 0, -1):
            await bot.redis.zadd(bot.key("timers"), dict.fromkeys(timers, 0), xx=True)
        return not await bot.redis.exists(bot.key("heads")) and not await bot.redis.xlen(bot.key("inbox"))

    await eventually(is_done)


def spend_the_edits(slack):
    slack.limits.minute = 3000
    slack.limits.spend("chat.update")


def shown(slack, asked):
    return [reply.text for reply in slack.replies_to(asked)]


async def test_an_approved_action_runs_although_the_edits_are_spent(office, slack, model):
    model.script(call("restart", service="api"), "Restarted.")
    asked = await office.send(mention("restart it"))
    card = await card_in(slack)
    spend_the_edits(slack)
    await office.press(card, "Approve", "U0BOB")
    await slack.until(lambda: "Restarted." in shown(slack, asked), 20)
    assert card.buttons

    await lift_limits(office)
    assert card.text.endswith("Approved by Bob (U0BOB).")
    assert shown(slack, asked) == [card.text, "Restarted."]


async def test_120_answers_come_within_a_minute_that_has_50_edits(office, slack, model):
    slack.limits.as_in_slack()
    slack.limits.minute = 3000
    model.default = "The answer."
    asked = [await office.send(mention("go", channel=f"C{number}")) for number in range(120)]
    await slack.until(lambda: all("The answer." in shown(slack, each) for each in asked), 30)

    await lift_limits(office)
    assert [shown(slack, each) for each in asked] == [["The answer."]] * 120


async def test_answers_whose_streaming_spent_the_edits_do_not_wait(office, slack, model):
    model.default = Answer("The first half, and the second half.", pause=(pause := Hold()))
    asked = [await office.send(mention("go")) for _ in range(40)]
    await model.received(40)
    await slack.until(lambda: slack.calls["chat.update"])
    spend_the_edits(slack)
    pause.release()
    await slack.until(lambda: all(shown(slack, each) == [model.default.text] for each in asked), 20)


async def test_a_flooded_channel_holds_up_no_other_and_meets_few_429s(office, slack, model):
    slack.limits.as_in_slack()
    model.default = "The answer."
    posts = [{"id": f"flood{n}", "name": "post", "arguments": ["C0BUSY", f"n{n}"]} for n in range(300)]
    async with office.bot.redis.pipeline() as together:
        for post in posts:
            together.xadd(office.bot.key("inbox"), {"type": "test.call", "data": json.dumps(post)})
        await together.execute()
    await slack.posted(12)
    assert len(slack.refused) < 60

    asked = await office.send(mention("go", channel="C0BUSY"))
    await slack.until(lambda: shown(slack, asked) == ["The answer."])
    assert len(slack.posts) < 40, "a person goes ahead of the flood"

    slack.interfere = lambda call: FOR_LONG if call.arguments.get("channel") == "C0BUSY" else None
    await office.logged("Slack asked for a pause", "3000")
    assert (await office.call("post", "C0OTHER", "elsewhere"))[0]["channel"] == "C0OTHER"

    await lift_limits(office)
    flood = [post.text for post in slack.posts if post.channel == "C0BUSY" and not post.thread_ts]
    assert sorted(flood) == sorted(post["arguments"][1] for post in posts)


async def test_background_posts_leave_a_channels_burst_to_the_others(office, slack):
    slack.limits.as_in_slack()
    await office.call("post", "C0CROWDED", "first")
    later = asyncio.gather(
        *(office.call("post", "C0CROWDED", "later", {"background": True}) for _ in range(6))
    )
    await slack.posted(2)
    for _ in range(2):
        await office.call("post", "C0CROWDED", "now")
    texts = [post.text for post in slack.posts]
    assert texts.count("later") < 4 and not slack.refused
    await later
    assert len(slack.posts) == 9


async def test_the_latest_queued_edit_wins_and_survives_a_kill(office, slack):
    (posted,) = await office.call("post", CHANNEL, "first")
    spend_the_edits(slack)
    for text in ("second", "third", "fourth"):
        assert await office.call("update", posted, text, QUEUED) == [posted]
    await office.restart()
    await lift_limits(office)
    assert slack.posts[0].versions == ["first", "fourth"]


async def test_with_room_a_queued_edit_is_sent_at_once_and_reports_a_refusal(office, slack):
    (posted,) = await office.call("post", CHANNEL, "first")
    await office.call("update", posted, "second", QUEUED)
    assert slack.posts[0].text == "second"
    slack.remove(slack.posts[0])
    assert (await office.call("update", posted, "third", QUEUED))[2] == "message_not_found"


async def test_a_queued_edit_outlasts_server_errors(office, slack):
    (posted,) = await office.call("post", CHANNEL, "first")
    slack.interfere = lambda call: Fault(status=503)
    assert await office.call("update", posted, "second", QUEUED) == [posted]
    await slack.until(lambda: len(slack.calls["chat.update"]) >= 2)
    await lift_limits(office)
    assert slack.posts[0].versions == ["first", "second"]


async def test_a_plain_edit_replaces_one_that_is_still_queued(office, slack):
    (posted,) = await office.call("post", CHANNEL, "first")
    spend_the_edits(slack)
    await office.call("update", posted, "queued", QUEUED)
    await office.bot.send("test.call", {"id": "plain", "name": "update", "arguments": [posted, "plain"]})
    await eventually(lambda: _no_edit_is_queued(office.bot))
    await lift_limits(office)
    assert slack.posts[0].versions == ["first", "plain"]


async def _no_edit_is_queued(bot):
    return not [key for key in await bot.keys() if key.startswith("slack:edit:")]


@pytest.mark.parametrize("options", [QUEUED, {}], ids=["queued", "plain"])
async def test_an_edit_that_hangs_frees_its_run_and_lands_before_a_later_one(office, slack, options):
    (posted,) = await office.call("post", CHANNEL, "first")
    hold = slack.hold("chat.update")
    assert await office.call("update", posted, "slow", QUEUED) == [posted]
    later = asyncio.create_task(office.call("update", posted, "later", options))
    await asyncio.wait([later], timeout=1)  # its chance to overtake
    hold.release()
    await later
    await office.idle()
    assert slack.posts[0].versions == ["first", "slow", "later"]


@pytest.mark.parametrize("method", ["chat.delete", "chat.postMessage"])
async def test_an_answer_that_is_posted_instead_shows_once_through_a_crash(office, slack, model, method):
    model.script(Answer("The answer.", pause=(pause := Hold())))
    spend_the_edits(slack)
    asked = await office.send(mention("go"))
    await slack.posted(1)
    hold = slack.hold(method, took_effect=True)
    pause.release()
    await hold.reached.wait()
    await office.restart()
    await lift_limits(office)
    assert shown(slack, asked) == ["The answer."]


async def test_an_answer_whose_edit_may_have_arrived_is_not_posted_too(office, slack, model):
    model.script("The answer.")
    faults = [Fault(drop=True, took_effect=True), FOR_LONG]
    slack.interfere = lambda call: faults.pop(0) if call.arguments.get("text") == "The answer." else None
    asked = await office.send(mention("go"))
    await eventually(lambda: office.bot.redis.exists(office.bot.key("slack:pause:chat.update")))
    await lift_limits(office)
    assert (shown(slack, asked), len(slack.posts)) == (["The answer."], 1)


async def test_a_sign_of_life_that_cannot_be_deleted_points_to_the_answer(office, slack, model):
    model.script("The answer.")
    spend_the_edits(slack)
    slack.fail("chat.delete", *[Fault("cant_delete_message")] * 100)  # each try of the queued edit asks again
    asked = await office.send(mention("go"))
    await slack.posted(2)
    await lift_limits(office)
    assert shown(slack, asked) == ["_The answer follows._", "The answer."]


async def test_a_sign_of_life_that_starts_a_thread_is_kept(office, slack, model):
    model.script("The answer.")
    spend_the_edits(slack)
    await office.send(command("/bot ask why", response_url=slack.response_url()))
    root, answer = await slack.posted(2)
    await lift_limits(office)
    assert (root.text, answer.text, answer.thread_ts) == ("_The answer follows._", "The answer.", root.ts)
    assert not slack.calls["chat.delete"]


async def test_an_edit_and_a_line_in_the_first_format_are_still_read(office, slack):
    bot = office.bot
    (posted,) = await office.call("post", CHANNEL, "first")
    sample = json.loads(json.dumps(GOLDEN).replace("1700000000.000100", posted["ts"]))
    for name, fields in sample["hashes"].items():
        await bot.redis.hset(bot.key(name), mapping=fields)
        await bot.redis.expire(bot.key(name), 600)
    await bot.redis.zadd(bot.key("slack:limited"), sample["limited"])
    await bot.redis.xadd(bot.key("events"), sample["job"])
    await slack.until(lambda: slack.posts[0].text == "from an earlier version")

    async def is_finished():  # a job that was added by hand is not among the heads, which `idle` looks at
        return not await bot.redis.xlen(bot.key("events"))

    await eventually(is_finished)
