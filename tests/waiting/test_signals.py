"""Signals among real workers."""

import pytest

from tests.support.bot import eventually

pytestmark = pytest.mark.slow


async def test_a_signal_reaches_a_run_that_is_between_workers(bot, service):
    service.handlers(bot, 'bus.on("wait", function() visit("held") store.set("got", bus.wait("k")) end)')
    gate = service.hold("held")
    doomed = await bot.start("worker", MOONBUS_LEASE_SECONDS=1)
    await bot.run('bus.signal("k", "before the event")')
    await bot.send("wait")
    await service.visited("held")
    await doomed.kill()
    await bot.run('bus.signal("k", "meanwhile")')
    gate.set()
    await bot.burst(MOONBUS_LEASE_SECONDS=1)
    assert await bot.stored("got") == "meanwhile"


async def test_many_waiters_are_woken_in_batches_and_each_gets_the_first_signal(bot):
    bot.write("handlers/main.lua", 'bus.on("wait", function() store.incr(bus.wait("k")) end)')
    for _ in range(1200):
        await bot.send("wait")
    await bot.burst()
    assert await bot.parked() == 1200

    # With no room in the backlog, only the batches of the two sends themselves are woken.
    await bot.run('bus.signal("k", "first") bus.signal("k", "second")', MOONBUS_MAX_BACKLOG=100)
    assert await bot.parked() == 200
    await bot.burst()
    assert (await bot.stored("first"), await bot.stored("second"), await bot.parked()) == (1200, None, 0)


async def test_a_waiting_branch_is_answered_while_its_sibling_works(bot, service):
    service.handlers(
        bot,
        """
        bus.on("wait", function()
          bus.parallel({ function() visit("slow") end, function() store.set("got", bus.wait("k")) end })
        end)
        bus.on("signal", function() bus.signal("k", 1) end)
        """,
    )
    service.hold("slow")
    await bot.start("worker")
    await bot.send("wait")
    await eventually(lambda: bot.redis.exists(bot.key("waiters:k")))
    await bot.send("signal")
    assert await eventually(lambda: bot.stored("got")) == 1
