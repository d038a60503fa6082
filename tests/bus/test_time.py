"""Sleeping, branching, delaying and schedules."""

import asyncio
import json
import time
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from tests.support.bot import eventually
from worker.lua.program import Registration
from worker.runtime.schedule import Schedule

pytestmark = pytest.mark.slow


async def test_a_parked_run_frees_its_slot_and_thread_and_survives_a_restart_of_everything(bot, own_redis):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("nap", function()
          local before = { os.time(), math.random(1e9), config.get("mood") }
          store.set("before", before)
          bus.sleep(3600)
          store.set("replayed", before)
        end)
        bus.on("*", function(event) store.push("meanwhile", event.type) end)
        """,
    )
    bot.write("moonbus.toml", '[handlers]\nmood = "then"')
    await bot.send("nap", thread="t")
    await bot.send("later", thread="t")
    await bot.burst(MOONBUS_CONCURRENCY=1)
    assert (await bot.stored("meanwhile"), await bot.parked()) == (["nap", "later"], 1)

    own_redis.kill()
    await own_redis.start()
    bot.write("moonbus.toml", '[handlers]\nmood = "now"')
    await _pass_time(bot, 3600)
    await bot.burst()
    assert await bot.stored("replayed") == await bot.stored("before")
    assert await bot.stored("meanwhile") == ["nap", "later"]


async def _pass_time(bot, seconds):
    """Redis's clock cannot be moved, so the parked run's times are."""
    (timer,) = await bot.redis.zrange(bot.key("timers"), 0, -1)
    await bot.redis.zincrby(bot.key("timers"), -seconds, timer)
    journal = bot.key(f"journal:{timer.removeprefix('park:')}")
    for path, text in (await bot.redis.hgetall(journal)).items():
        if path.endswith("~wait"):
            entry = json.loads(text)
            await bot.redis.hset(journal, path, json.dumps(entry | {"t": entry["t"] - seconds}))


async def test_branches_run_side_by_side_and_each_has_its_own_outcome(bot, service):
    service.handlers(
        bot,
        """
        bus.on("go", function()
          local results = bus.parallel({
            function() return visit("slow").json.name end,
            function() bus.sleep(0.05) visit("woke") bus.sleep(0.3) return store.incr("n") end,
            function() error("broken") end,
            function() return nil, "refused" end,
            function() return bus.parallel({ function() bus.sleep(0.1) return "inner" end })[1].value end,
          })
          local limited = bus.parallel({
            function() visit("never") end,
            function() bus.sleep(3600) end,
            function() return "quick" end,
          }, { timeout = 2 })
          bus.sleep(0.01) -- all of the above is replayed
          for _, each in ipairs({ results, limited }) do
            for _, result in ipairs(each) do store.push("outcomes", result.value or result.err) end
          end
        end)
        """,
    )
    gate, _ = service.hold("slow"), service.hold("never")
    await bot.start("worker")
    await bot.send("go")
    await service.visited("woke")  # a sleeping branch does not wait for a working one
    gate.set()
    await eventually(lambda: bot.stored("outcomes"))
    await bot.idle()

    timeout = "timed out after 2 s"
    expected = ["slow", 1, "handlers/main.lua:5: broken", "refused", "inner", timeout, timeout, "quick"]
    assert await bot.stored("outcomes") == expected
    assert (sorted(service.visits), await bot.parked()) == (["never", "slow", "woke"], 0)


async def test_emit_delays_dedupes_and_debounces(bot):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("go", function()
          bus.emit("out", { "never" }, { delay = 3600 })
          bus.emit("out", { "delayed" }, { delay = 0.2 })
          local first = bus.emit("out", { "once" }, { id = "x" })
          store.set("repeat", { first, (bus.emit("out", {}, { id = "x" })) })
          for n = 1, 3 do bus.emit("out", { "t" .. n }, { thread = "t", debounce = 3600 }) end
          bus.emit("out", { "t4" }, { thread = "t", debounce = 0.1 })
          bus.emit("out", { "impatient" }, { thread = "u", debounce = 3600, max_wait = 0.1 })
        end)
        bus.on("out", function(event) store.push("out", event.data[1]) end)
        """,
    )
    await bot.start("worker")
    await bot.send("go")
    await eventually(lambda: _has(bot, "out", 4))
    assert sorted(await bot.stored("out")) == ["delayed", "impatient", "once", "t4"]
    assert (await bot.stored("repeat"), await bot.redis.zcard(bot.key("timers"))) == ([True, False], 1)


async def _has(bot, key, count):
    return len(await bot.stored(key) or []) >= count


async def test_cron_ticks_once_across_workers_and_never_overlaps(bot, service):
    service.handlers(
        bot,
        """
        bus.cron("* * * * * *", function(event) store.push("ticks", event.time) end)
        bus.cron("* * * * * *", { name = "slow" }, function() visit("slow") end)
        bus.cron("* * * * * *", { name = "parks" }, function() store.incr("parks") bus.sleep(3600) end)
        """,
    )
    service.hold("slow")
    await asyncio.gather(*(bot.start("worker") for _ in range(3)))
    await eventually(lambda: _has(bot, "ticks", 5))
    ticks = await bot.stored("ticks")
    assert all(later > earlier and isinstance(later, int) for earlier, later in pairwise(ticks))
    assert (service.visits, await bot.stored("parks")) == (["slow"], 1)


async def test_cron_catches_up_at_most_once_after_downtime(bot):
    bot.write(
        "handlers/main.lua",
        """
        local function tick(event) store.push("ticks", { event.data.name, event.time }) end
        bus.cron("0 0 29 2 *", { name = "skips", catch_up = false }, tick)
        bus.cron("0 0 29 2 *", { name = "new" }, tick)
        bus.cron("0 0 29 2 *", { name = "catches up", tz = "Asia/Tokyo" }, tick)
        """,
    )
    for name in ("skips", "catches up"):
        await bot.redis.hset(bot.key(f"cron:cron:{name}"), "last", time.time() - 20 * 365 * 86400)
    await bot.start("worker")
    await eventually(lambda: bot.stored("ticks"))
    await bot.idle()
    ((name, due),) = await bot.stored("ticks")
    assert (name, datetime.fromtimestamp(due, UTC).strftime("%m-%d %H")) == ("catches up", "02-28 15")
    assert time.time() - due < 4 * 366 * 86400


@pytest.mark.parametrize(
    ("day", "ticks"),
    [
        ("2027-03-27", ["27 01:30", "28 01:00", "29 00:30"]),
        ("2027-10-30", ["30 00:30", "31 00:30", "01 01:30"]),
    ],
)
def test_a_daily_time_comes_once_a_day_when_the_clocks_change(day, ticks):
    schedule = Schedule.of("h", Registration("f.lua", 1, {"spec": "30 2 * * *", "tz": "Europe/Berlin"}))
    moment = datetime.fromisoformat(f"{day}T00:00Z").timestamp()
    for expected in ticks:
        moment = schedule.after(moment)
        assert datetime.fromtimestamp(moment, UTC).strftime("%d %H:%M") == expected
        assert schedule.at_or_before(moment + 7200) == schedule.at_or_before(moment) == moment
