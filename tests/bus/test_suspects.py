"""A crash counts against every run on the worker. The innocent soon run side by side again."""

import asyncio
import time

import pytest

from tests.support.bot import eventually

pytestmark = pytest.mark.slow

RUN = 'bus.on("job", function(event) visit(event.text) store.incr("done") end)'
LEASE = 1


async def test_forty_slow_runs_go_on_together_after_two_kills(bot, service):
    service.handlers(bot, RUN)
    gate = service.hold("slow")
    for n in range(40):
        await bot.send("job", text=f"slow-{n}")
    for life in (1, 2, 3):
        worker = await bot.start("worker", MOONBUS_LEASE_SECONDS=LEASE)
        began = time.monotonic()
        await eventually(lambda life=life: len(service.visits) >= 40 * life)
        if life < 3:
            await worker.kill()
    assert time.monotonic() - began > 2, "suspects start in batches, a second apart"
    gate.set()
    await bot.idle()
    assert (await bot.stored("done"), await bot.dead()) == (40, [])


async def test_an_event_that_kills_late_is_caught_and_its_neighbours_are_not(bot, service):
    """The neighbours outlast every worker that runs the poison, so only being kept apart can save them."""
    service.handlers(bot, RUN)
    service.hold("poison")
    neighbours = service.hold("slow")
    for text in ("poison", *(f"slow-{n}" for n in range(11))):
        await bot.send("job", text=text)
    for together in (12, 12, 12, 8, 1):
        service.visits.clear()
        worker = await bot.start("worker", MOONBUS_LEASE_SECONDS=LEASE)
        await eventually(lambda together=together: len(service.visits) >= together)
        await asyncio.sleep(1.5 if together < 12 else 0)  # time for another batch, if there were room
        await worker.kill()
        assert (len(service.visits), "poison" in service.visits) == (together, True)
        await asyncio.sleep(LEASE)  # every lease is over before the next worker looks

    neighbours.set()
    await bot.burst(MOONBUS_LEASE_SECONDS=LEASE)
    (letter,) = await bot.dead()
    assert "5 workers died" in letter["error"]
    assert await bot.stored("done") == 11
