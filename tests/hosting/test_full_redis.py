"""At `maxmemory`, Redis takes no new event, and what it has accepted is finished."""

import pytest

from tests.support.bot import eventually
from tests.support.slack import rate_limit
from tests.support.slack_events import SIGNING_SECRET, SlackSender, mention, message, reply
from worker.bus.connection import connect, disconnect

pytestmark = pytest.mark.slow


async def test_ten_accepted_mentions_are_all_answered(bot, own_redis, slack, model):
    bot.ship("thread_reply.lua", "redact.lua")
    bot.env["SLACK_SIGNING_SECRET"] = SIGNING_SECRET
    model.default = "Answer."
    gateway = await bot.start("gateway")
    sender = SlackSender(gateway.url)
    asked = [slack.add(mention(f"question {n}")) for n in range(10)]
    assert [(await sender.send(each)).status for each in asked] == [200] * 10

    await bot.redis.config_set("maxmemory", 1)
    assert await gateway.get("/readyz") == (503, "Redis is full (maxmemory)\n")
    assert (await sender.send(mention("one too many"))).status == 503
    assert (await sender.send(reply(message("lunch?"), "yes"))).status == 503
    slack.fail("chat.postMessage", rate_limit())  # the pause is a write too
    worker = await bot.start("worker")  # it is ready, or a rollout could bring no help
    await bot.idle()
    assert [[post.text for post in slack.replies_to(each)] for each in asked] == [["Answer."]] * 10
    assert ("maxmemory" in worker.output, await bot.dead()) == (False, [])

    await bot.redis.config_set("maxmemory", 0)
    await eventually(gateway.ready)


async def test_any_plain_write_of_a_feature_gets_through_with_its_usual_reply(bot, own_redis):
    await bot.redis.config_set("maxmemory", 1)
    redis = connect(own_redis.url, bot.namespace)
    try:
        text = bot.key("text")
        assert [await redis.set(text, "é", ex=60, nx=True) for _ in range(2)] == [True, None]
        for transaction in (True, False):
            key = bot.key(f"hash:{transaction}")
            async with redis.pipeline(transaction) as pipeline:
                pipeline.get(text).hset(key, mapping={"a": 1, "b": 2}).expire(key, 60).hgetall(key)
                assert await pipeline.execute() == ["é", 2, True, {"a": "1", "b": "2"}]
    finally:
        await disconnect(redis)
