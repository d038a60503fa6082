"""Dead letters neither fill Redis nor make their own listing slow, and none is dropped."""

import json

import pytest

from tests.support import webhooks
from tests.support.slack_events import SIGNING_SECRET, mention
from tests.support.slack_office import Office

pytestmark = pytest.mark.slow

HANDLERS = """
    bus.on("webhook.broken", function() error("broken") end)
    bus.on("webhook.sound", function() store.set("emit", { select(2, bus.emit("webhook.broken")) }) end)
    bus.on("slack.mention", function(event) assert(event.text ~= "fail") slack.reply(event, "here") end)
"""


async def test_past_their_budget_only_the_failing_kind_of_normal_work_is_refused(
    bot, own_redis, slack, model
):
    await own_redis.client.config_set("maxmemory", "20mb")
    await own_redis.client.config_set("appendfsync", "no")
    bot.env |= {"SLACK_SIGNING_SECRET": SIGNING_SECRET} | webhooks.CREDENTIALS
    bot.write("handlers/main.lua", HANDLERS)
    office = Office(bot, slack, model, await bot.start("dev"))

    async def hook(name):
        status = (await webhooks.send(office.process.url, name, {"padding": "x" * 100_000})).status
        await bot.idle()
        return status

    statuses = [await hook("broken") for _ in range(25)]
    accepted = sum(status < 300 for status in statuses)
    assert 19 <= accepted <= 22 and set(statuses[accepted:]) == {503}
    assert len(await bot.dead()) == accepted

    assert await hook("sound") < 300
    assert (await bot.stored("emit"))[1] == "backlog"
    for text in ("fail", "hello"):
        await office.send(mention(text))
        await bot.idle()
    assert slack.posts[-1].text == "here"

    await bot.moonbus("dead", "drop", *[letter["id"] for letter in (await bot.dead())[:5]])
    assert await hook("broken") < 300
    await bot.moonbus("dead", "drop", "--all")
    await bot.idle()
    assert await bot.redis.keys(bot.key("dead*")) == []


async def test_a_page_of_letters_is_listed_without_reading_the_rest(bot, own_redis):
    await bot.send("webhook.broken")
    bot.write("handlers/main.lua", HANDLERS)
    await bot.burst()
    (sample,) = await bot.dead()
    earlier = {
        f"old{number}": sample | {"id": f"old{number}", "time": 1000.5 + number} for number in range(3000)
    }
    stored = {id: json.dumps(letter, separators=(",", ":")) for id, letter in earlier.items()}
    await bot.redis.hset(bot.key("dead"), mapping=stored)  # as version 0.1.0 left them, with no index

    everything = (await bot.moonbus("dead", "list", "--json")).json()
    assert [letter["id"] for letter in everything] == [*earlier, sample["id"]]
    await bot.redis.hdel(bot.key("dead"), "old0")
    before = (await bot.redis.info("stats"))["total_net_output_bytes"]
    page = await bot.moonbus("dead", "list")
    assert (await bot.redis.info("stats"))["total_net_output_bytes"] - before < sum(
        map(len, stored.values())
    ) / 10
    assert [line.split()[0] for line in page.lines[1:]] == [f"old{number}" for number in range(1, 101)]
    assert "the oldest 100 of 3,000" in page.stderr
