"""What an earlier release left in Redis is finished by this one, and what a later one left is not touched."""

import json

from tests.support.bot import ROOT, eventually

GOLDEN = ROOT / "tests/golden"


async def test_a_queue_of_format_1_is_worked_off(bot):
    for command, key, *arguments in json.loads((GOLDEN / "bus-v1.json").read_text()):
        await bot.redis.execute_command(command, bot.key(key), *arguments)
    bot.write("handlers/main.lua", "MENDED = true " + (GOLDEN / "bus-v1.lua").read_text())
    await bot.moonbus("dead", "retry", "--all")
    assert "was published before" in (await bot.moonbus("emit", "note", "--id", "head")).stdout
    await bot.burst()

    outcomes = await bot.stored("outcomes")
    in_order = ["head", "waiting", "from the inbox"]
    assert [each for each in outcomes if each in in_order] == in_order
    assert sorted(set(outcomes) - set(in_order)) == [
        "delayed",
        "resumed after failure 1",
        "the sleeper woke after nap 1",
    ]


async def test_a_record_that_is_too_new_is_left_to_another_worker(bot):
    record = '{"v":2,"who":"knows"}'
    await bot.redis.hset(bot.key("dead"), "letter", record)
    await bot.redis.xadd(bot.key("events"), {"id": "j", "lane": "t", "record": record})
    await bot.start("worker")
    waiting = await eventually(lambda: bot.redis.hget(bot.key("timed"), "backoff:j"))
    assert (json.loads(waiting)["record"], await bot.redis.hlen(bot.key("dead"))) == (record, 1)
    assert "needs a newer moonbus" in (await bot.moonbus("dead", "list", check=False)).stderr
