"""Every kind of waiting outlasts all processes, and the version that began it."""

import json
import re
import time

import pytest

from tests.support.bot import ROOT, eventually

pytestmark = pytest.mark.slow

SAMPLE = ROOT / "tests/golden/waiting-v1.json"
HANDLERS = SAMPLE.with_suffix(".lua").read_text()
OUTCOMES = ["a in", "a out", "b in", "b out", "heard first and second", "polled 2"]


async def leave_waiting(bot):
    bot.write("handlers/main.lua", HANDLERS)
    worker = await bot.start("worker", MOONBUS_CONCURRENCY=1)
    for event_type, text in (("work", "a"), ("work", "b"), ("listen", ""), ("poll", ""), ("plan", "")):
        await bot.send(event_type, text=text)
        await bot.idle()

    async def all_wait():
        return await bot.redis.zcard(bot.key("waiters:go")) == 3 and await bot.parked() == 4

    await eventually(all_wait)
    await bot.idle()
    await worker.kill()


async def finish(bot):
    await bot.send("go")
    await bot.burst(MOONBUS_LEASE_SECONDS=1)
    assert (await bot.dead(), await bot.parked()) == ([], 0)
    schedules = (await bot.moonbus("schedules", "list", "--json")).json()
    return sorted(await bot.stored("outcomes")), [row["id"] for row in schedules]


async def test_waiting_holds_no_slot_and_survives_a_restart_of_everything(bot, own_redis):
    await leave_waiting(bot)
    own_redis.kill()
    await own_redis.start()
    assert await finish(bot) == (OUTCOMES, ["once", "yearly"])


async def test_what_format_1_left_waiting_is_finished(bot):
    sample = json.loads(SAMPLE.read_text())
    shift = int(time.time()) - sample["made"] - 120  # as if it were two minutes old

    def shifted(text):
        """Times are in seconds or microseconds."""
        return re.sub(r"\b1[78]\d{8}(?=(\d{6})?\b)", lambda found: str(int(found[0]) + shift), text)

    for command, key, *arguments in sample["commands"]:
        await bot.redis.execute_command(command, bot.key(key), *map(shifted, arguments))
    bot.write("handlers/main.lua", HANDLERS)
    assert await finish(bot) == (sorted([*OUTCOMES, "kept for U1"]), ["yearly"])
