"""From a signed request, through gateway and worker, to the model and back to Slack."""

import pytest

from tests.support import slack_events as events
from tests.support.bot import Bot
from tests.support.model import Hold, ModelServer
from tests.support.slack import SlackServer

REACT = """
bus.on("slack.message", { text = "react" }, function(event)
  store.set("ts", json.decode(json.encode({ ts = event.ts })).ts)
  slack.reply(event, "seen " .. store.get("ts"))
end)
"""


@pytest.fixture(scope="module")
async def running(tmp_path_factory, redis_server):
    async with (
        SlackServer() as slack,
        ModelServer() as model,
        Bot(tmp_path_factory.mktemp("bot"), redis_server) as bot,
    ):
        bot.env |= slack.env() | model.env() | {"SLACK_SIGNING_SECRET": events.SIGNING_SECRET}
        bot.ship("thread_reply.lua")
        bot.write("handlers/react.lua", REACT)
        await bot.start("worker", wait=False)
        yield bot, events.SlackSender((await bot.start("gateway")).url), slack, model


@pytest.fixture
def parts(running):
    _, _, slack, model = running
    slack.reset()
    model.reset()
    return running


async def test_three_deliveries_while_the_model_is_slow_get_one_reply(parts):
    bot, sender, slack, model = parts
    model.script(slow := Hold("Once."))
    asked = slack.add(events.mention("are you there?"))
    assert (await sender.send(asked)).status == 200
    await slow.reached()
    assert [(await sender.send(asked, retry=number)).status for number in (1, 2)] == [200, 200]
    slow.release()
    await bot.idle()
    assert ([post.text for post in slack.posts], len(model.requests)) == (["Once."], 1)


async def test_another_bot_that_answers_ours_gets_no_reply(parts):
    bot, sender, slack, model = parts
    model.default = "Hello."
    asked = slack.add(events.mention("hello"))
    await sender.send(asked)
    await bot.idle()
    thread_ts, text = asked["event"]["ts"], f"<@{events.BOT_USER}> hello to you"
    for payload in (
        events.own_message("Hello.", thread_ts=thread_ts),
        events.bot_message("hello to you", thread_ts=thread_ts),
        events.bot_message(text, thread_ts=thread_ts, type="app_mention"),
    ):
        assert (await sender.send(payload)).status == 200
    await bot.idle()
    assert (len(slack.posts), len(model.requests)) == (1, 1)


BLOCKS = [{"type": "section", "text": {"type": "mrkdwn", "text": "db-7 is out of disk"}}]


@pytest.mark.parametrize("content", [{"blocks": BLOCKS}, {"attachments": [{"blocks": BLOCKS}]}])
async def test_the_blocks_of_a_root_without_text_reach_the_model(parts, content):
    bot, sender, slack, model = parts
    model.script("Free some space.")
    root = slack.add(events.bot_message("", **content))
    await sender.send(slack.add(events.mention("what now?", thread_ts=root["event"]["ts"])))
    await bot.idle()
    assert "db-7 is out of disk" in model.requests[0].prompt
    assert [post.text for post in slack.replies_to(root)] == ["Free some space."]


async def test_a_ts_keeps_its_zeros_through_lua_and_back(parts):
    _, sender, slack, _ = parts
    await sender.send(slack.add(events.message("react", ts="1602251441.001700")))
    [post] = await slack.posted(1)
    assert (post.thread_ts, post.text) == ("1602251441.001700", "seen 1602251441.001700")
