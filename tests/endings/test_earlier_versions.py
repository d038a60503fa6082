"""Runs that version 0.1.0 parked are listed and tidied from their journals alone."""

import json

import pytest

from tests.compatibility.test_release_1 import SAMPLE, Upgrade
from tests.compatibility.world import ALICE, open_world
from tests.support.bot import ROOT

pytestmark = pytest.mark.slow


async def test_they_are_listed_and_when_they_die_or_are_cancelled_nothing_stays_open(tmp_path, redis_server):
    async with open_world(SAMPLE, tmp_path, redis_server, first_call=1000) as world:
        old, bot = Upgrade(world), world.bot
        await old.load()
        await bot.redis.delete(bot.key("runs"))
        runs = (await bot.moonbus("runs", "list", "--json")).json()
        waits = sorted(wait["name"] for run in runs for wait in run["waits"])
        assert waits == ["agent.child", "bus.sleep", *["slack.confirm"] * 8]
        assert [run["dead_letter"] for run in runs if run["state"] == "dead"] == [old.letter_id]

        for run in runs:
            if run["thread"] in map(old.thread, ("parent", "delegating")) or run["type"] == "slack.command":
                await bot.moonbus("runs", "cancel", run["id"])
        bot.write("handlers/thread_reply.lua", "")
        world.gateway = await bot.start("gateway")
        await bot.start("worker")
        await world.press(old.cards["streamed"], "Approve", ALICE)
        await bot.idle()

        for name in ("parent", "delegating", "deploy"):
            card = old.cards[name]
            assert (card.buttons, "cancelled by an operator" in card.text) == ({}, True), name
        card = old.cards["streamed"]
        assert not card.buttons and "May I run" in card.text and "dead letter" in card.text
        assert ["dead letter" in text for text in old.said("streamed")] == [False, True]
        history = (await bot.moonbus("history", "show", old.thread("streamed"), "--json")).json()
        assert "api is slow (look 1)" in [message["text"] for message in history]
        assert (world.slack.refused, await bot.stored("restarted")) == ([], None)


async def test_a_tidying_of_format_1_is_worked_off_without_any_handler(bot, slack):
    for command, key, *arguments in json.loads((ROOT / "tests/golden/ending-v1.json").read_text()):
        await bot.redis.execute_command(command, bot.key(key), *arguments)
    await bot.burst()
    assert [(post.thread_ts, "cancelled" in post.text) for post in slack.posts] == [
        ("1700000000.000100", True)
    ]
