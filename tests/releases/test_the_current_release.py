"""One release is current for the whole namespace."""

import asyncio
import signal

import pytest

import worker as package
from tests.support.bot import eventually

pytestmark = pytest.mark.slow

ONLY_NEW = 'bus.on("webhook.new", function() store.incr("ran new") bus.sleep(0.1) store.incr("woke new") end)'


async def test_an_old_worker_runs_what_only_the_new_code_handles(bot, fleet):
    fleet.version("old"), fleet.version("new", ONLY_NEW)
    old = await fleet.worker("old", MOONBUS_CONCURRENCY=2)
    await fleet.worker("new", MOONBUS_CONCURRENCY=2)
    for _ in range(100):
        await bot.send("webhook.new")

    async def all_woke():
        return await bot.stored("woke new") == 100

    await eventually(all_woke)
    assert (await bot.stored("ran new"), await bot.dead()) == (100, [])
    assert await old.metric('moonbus_runs_total{outcome="parked"}')


async def test_a_restarted_old_worker_switches_nobody_back_until_the_last_new_one_leaves(fleet):
    fleet.version("old"), fleet.version("new")
    old = await fleet.worker("old")
    new = await fleet.worker("new")
    await old.stop()
    old = await fleet.worker("old")
    assert await fleet.running() == "new"
    assert "not on this worker's files" in old.output
    await new.stop()
    assert await fleet.running() == "old"


async def test_a_pin_outranks_the_disks_and_each_rollback_goes_further_back(bot, fleet):
    for name in "abcd":
        fleet.version(name)
    assert "no earlier release" in await fleet.refusal("rollback")
    await fleet.worker("a")
    for name in "bc":
        assert "It runs on 1 worker." in (await bot.moonbus("deploy", name)).stdout
        assert await fleet.running() == name
    await fleet.worker("d")
    assert await fleet.running() == "c"
    d, c, b, a = await fleet.releases()
    assert [(each["current"], each["pinned"], each["on_disk"]) for each in (d, c, b, a)] == [
        (False, False, 1),
        (True, True, 0),
        (False, False, 0),
        (False, False, 1),
    ]
    status = (await bot.moonbus("status", "--json")).json()
    assert [(each["version"], each["release"]) for each in status["workers"]] == [
        (package.__version__, c["id"])
    ] * 2
    assert (await bot.moonbus("--version")).stdout == f"moonbus {status['version']}\n"
    shown = (await bot.moonbus("releases", "show", b["id"])).stdout
    assert '-  store.incr("began on c")' in shown and '+  store.incr("began on b")' in shown

    for name in "ba":
        await bot.moonbus("rollback")
        assert await fleet.running() == name
    await bot.moonbus("rollback", c["id"])
    assert await fleet.running() == "c"
    await bot.moonbus("releases", "unpin")
    assert await fleet.running() == "d"


async def test_dev_changes_the_release_only_while_it_is_alone(fleet):
    fleet.version("live"), fleet.version("draft")
    live = await fleet.worker("live")
    dev = await fleet.worker("draft", "dev")
    assert await fleet.running() == "live"
    assert any(line["level"] == "warning" and "not on this worker" in line["message"] for line in dev.logs)
    await live.stop()
    assert await fleet.running() == "draft"

    await dev.kill()  # it stays on the roster, and must not count as another worker
    fleet.version("draft", 'bus.on("now", function() store.push("ran", "edited") end)')
    await fleet.worker("draft", "dev")
    assert await fleet.running() == "edited"


async def test_the_schedules_are_those_of_the_current_release(bot, fleet):
    for name in "ab":
        fleet.version(
            name, f'bus.cron("* * * * * *", {{ name = "{name}" }}, function() store.incr("{name}") end)'
        )
    worker = await fleet.worker("a")
    await eventually(lambda: bot.stored("a"))
    await bot.moonbus("deploy", "b")
    await eventually(lambda: bot.stored("b"))
    ticks_of_a, ticks_of_b = await bot.stored("a"), await bot.stored("b")

    async def b_ticked_twice_more():
        return await bot.stored("b") >= ticks_of_b + 2

    await eventually(b_ticked_twice_more)
    assert (await bot.stored("a"), await bot.dead()) == (ticks_of_a, [])
    await worker.stop()


async def test_a_worker_stores_its_release_again_after_redis_has_lost_it(bot, fleet):
    fleet.version("a")
    await fleet.worker("a")
    release = await fleet.current()
    await bot.redis.delete(*await bot.redis.keys(bot.key("release*")))
    assert await fleet.running() == "a"
    assert await eventually(fleet.current) == release


async def test_a_long_outage_of_redis_switches_nobody_back(bot, fleet, own_redis):
    fleet.version("old"), fleet.version("new")
    old, new = await fleet.worker("old"), await fleet.worker("new")
    release = await fleet.current()
    own_redis.kill()
    new.signal(signal.SIGSTOP)  # so that the old worker is the first to report
    await asyncio.sleep(17)
    await own_redis.start()
    await eventually(lambda: bot.redis.hlen(bot.key("workers")))
    assert await fleet.current() == release
    new.signal(signal.SIGCONT)
    await eventually(old.ready)
    assert await fleet.running() == "new"
