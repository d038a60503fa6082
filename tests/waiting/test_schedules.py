"""Schedules among real workers, and their commands."""

import asyncio
import json
import random
import time
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.bot import eventually
from worker.core.wall_clock import CronLine, seconds_of

pytestmark = pytest.mark.slow

NOTE = 'bus.on("due", function(event) store.push("fired", { event.schedule, event.time, "%s" }) end)'


async def test_each_fires_once_across_workers(bot):
    bot.write("handlers/main.lua", NOTE % "")
    await asyncio.gather(*(bot.start("worker") for _ in range(3)))
    await bot.run("""
        bus.schedule("cron", { type = "due", cron = "* * * * * *" })
        local at = os.time() + 3
        for number = 1, 300 do bus.schedule(number, { type = "due", at = at }) end
    """)

    async def only_the_cron_is_left():
        return await bot.redis.zrange(bot.key("schedules:ids"), 0, -1) == ["cron"]

    await eventually(only_the_cron_is_left)
    assert (await bot.moonbus("schedules", "drop", "cron")).lines == ["cron is dropped"]
    await bot.idle()
    fired = Counter((id, due) for id, due, _ in await bot.stored("fired"))
    assert set(fired.values()) == {1}
    assert {id for id, _ in fired} == {"cron", *map(str, range(1, 301))}
    assert not [key for key in await bot.keys() if key.startswith("schedules")]


async def test_after_downtime_one_event_stands_for_all_and_runs_on_the_current_release(bot):
    schedule = 'bus.schedule("leap", { type = "due", cron = "0 0 29 2 *" })'
    bot.write("handlers/main.lua", NOTE % "old" + f'bus.on("plan", function() {schedule} end)')
    await bot.send("plan")
    await bot.burst()
    record = json.loads(await bot.redis.hget(bot.key("schedules:records"), "leap"))
    long_ago = datetime(2004, 2, 29, tzinfo=UTC).timestamp()
    await bot.redis.hset(bot.key("schedules:records"), "leap", json.dumps(record | {"due": long_ago}))
    await bot.redis.zadd(bot.key("schedules:due"), {"leap": long_ago})

    bot.write("handlers/main.lua", NOTE % "new")
    await bot.burst()
    ((_, due, release),) = await bot.stored("fired")
    assert (release, datetime.fromtimestamp(due, UTC).strftime("%m-%d")) == ("new", "02-29")
    assert 0 < time.time() - due < 4 * 366 * 86400
    assert [row["next"] for row in (await bot.moonbus("schedules", "list", "--json")).json()] == [
        record["due"]
    ]


async def test_a_full_backlog_holds_schedules_back_and_loses_none(bot, service):
    service.handlers(bot, 'bus.on("due", function(event) visit(event.schedule) end)')
    gate = service.hold("")
    await bot.run('for number = 1, 30 do bus.schedule(number, { type = "due", at = os.time() }) end')
    await bot.start("worker", MOONBUS_MAX_BACKLOG=10)
    await eventually(lambda: len(service.visits) >= 9)
    status = (await bot.moonbus("status", "--json")).json()
    assert (status["backlog"], status["schedules"], status["delayed"], status["parked"]) == (9, 21, 0, 0)
    gate.set()
    await eventually(lambda: len(service.visits) >= 30)
    assert sorted(map(int, service.visits)) == list(range(1, 31))


async def test_at_the_limit_a_new_one_is_refused_and_an_old_one_can_be_replaced(bot):
    script = """
        for _, id in ipairs({ "a", "b", "c", "a" }) do
          local _, _, code = bus.schedule(id, { type = "due", cron = "@yearly" })
          print(code or "ok")
        end
    """
    assert (await bot.run(script, MOONBUS_MAX_BACKLOG=2)).lines == ["ok", "ok", "backlog", "ok"]


async def test_they_are_listed_page_by_page_and_dropped(bot):
    assert (await bot.moonbus("schedules", "list", "--json")).json() == []
    await bot.run("""
        for number = 1001, 1450 do bus.schedule("r:" .. number, { type = "due", cron = "@yearly" }) end
        local asker = { user = "U1" }
        bus.schedule("z", { type = "due", cron = "0 9 1 1 *", tz = "Asia/Tokyo", on_behalf_of = asker })
    """)
    listed = await bot.moonbus("schedules", "list", "--json", "--limit", 420)
    assert [row["id"] for row in listed.json()] == [f"r:{number}" for number in range(1001, 1421)]
    assert "first 420 of 451" in listed.stderr
    _, row = (await bot.moonbus("schedules", "list", "z")).lines
    assert row.split()[-3:] == ["Asia/Tokyo", "-", "U1"]
    assert "-01-01T00:00:00Z" in row

    dropped = await bot.moonbus("schedules", "drop", "y", "z", check=False)
    assert (dropped.code, dropped.lines) == (1, ["z is dropped"])
    assert 'there is no schedule "y"' in dropped.stderr


async def test_one_of_a_later_format_is_kept_and_holds_up_no_other(bot):
    bot.write("handlers/main.lua", NOTE % "")
    await bot.run(
        'for _, id in ipairs({ "a", "b" }) do bus.schedule(id, { type = "due", at = os.time() }) end'
    )
    await bot.redis.hset(bot.key("schedules:records"), "a", '{"v":2}')
    await bot.burst()
    assert [id for id, _, _ in await bot.stored("fired")] == ["b"]
    assert await bot.redis.hgetall(bot.key("schedules:records")) == {"a": '{"v":2}'}


ZONES = ["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]


def test_a_local_time_means_the_moment_that_reads_so():
    chance = random.Random(1)
    for _ in range(2000):
        zone = ZoneInfo(chance.choice(ZONES))
        moment = datetime.fromtimestamp(chance.randrange(1_800_000_000, 2_100_000_000, 60), zone)
        assert seconds_of(moment.isoformat(), ZoneInfo("Asia/Tokyo")) == moment.timestamp()
        assert seconds_of(f"{moment:%Y-%m-%dT%H:%M}", zone) == moment.replace(fold=0).timestamp()


def test_any_text_is_a_line_whose_ticks_surround_the_moment_or_is_refused():
    chance, accepted = random.Random(2), 0
    usual = ["*", "*", "*", "*", "*/5", "2", "1-3", "1,2"]
    odd = ["L", "5L", "1#2", "MON", "*/0", "-1", "99", "3-1", "²", "", "1#", "1/", "L-", "\0", "9" * 30]
    autumn = datetime(2027, 10, 31, tzinfo=UTC).timestamp()
    for _ in range(1500):
        fields = [
            chance.choice(odd if chance.random() < 0.15 else usual) for _ in range(chance.randint(5, 6))
        ]
        moment = autumn + chance.uniform(-3600, 3 * 3600)
        try:
            line = CronLine.parse(" ".join(fields), chance.choice(ZONES), moment)
        except ValueError as refusal:
            assert "is not a schedule" in str(refusal)
            continue
        accepted += 1
        assert line.at_or_before(moment) <= moment < line.after(moment), line
    assert accepted > 500
