"""Workers die, freeze and shut down. Their runs go on elsewhere, and nothing finished is repeated."""

import asyncio
import signal

import pytest

from tests.support.bot import eventually

pytestmark = pytest.mark.slow

RUN = """
    bus.on("job", function(event)
      store.incr("before")
      change("done-" .. event.text)
      visit("work-" .. event.text)
      store.push("after", event.text)
    end)
"""
PATIENT, HASTY = {"MOONBUS_LEASE_SECONDS": 600}, {"MOONBUS_LEASE_SECONDS": 0.5}


@pytest.mark.parametrize("workers", [1, 2])
async def test_eight_events_on_six_slots_that_outlast_three_leases_run_once(bot, service, workers):
    service.handlers(bot, RUN)
    gate = service.hold("work")
    for _ in range(workers):
        await bot.start("worker", MOONBUS_LEASE_SECONDS=2, MOONBUS_CONCURRENCY=8)  # two are for urgent work
    for n in range(8):
        await bot.send("job", text=n)
    await eventually(lambda: len(service.visits) >= 12)
    await asyncio.sleep(6.2)
    assert sum(name.startswith("work") for name in service.visits) == min(8, 6 * workers)

    gate.set()
    await bot.idle()
    assert sorted(service.visits) == [f"{kind}-{n}" for kind in ("done", "work") for n in range(8)]


async def test_another_worker_resumes_a_killed_run_where_it_was(bot, service):
    service.handlers(bot, 'bus.on("job", function() store.incr("first handler") end)' + RUN)
    gate = service.hold("work-1")
    first = await bot.start("worker")
    await bot.send("job", text=1, thread="t")
    await bot.send("job", text=2, thread="t")
    await service.visited("work-1")
    await first.kill()
    gate.set()
    await bot.burst(**HASTY)

    assert service.visits == ["done-1", "work-1", "work-1", "done-2", "work-2"]
    assert [await bot.stored(key) for key in ("first handler", "before", "after")] == [2, 2, ["1", "2"]]


async def test_a_frozen_worker_that_lost_its_run_writes_nothing_more(bot, service):
    service.handlers(bot, 'bus.on("job", function() visit("work") store.incr("n") change("done") end)')
    gate = service.hold("work")
    frozen = await bot.start("worker", MOONBUS_LEASE_SECONDS=5)
    await bot.send("job")
    await service.visited("work")
    frozen.signal(signal.SIGSTOP)
    gate.set()
    await bot.burst(**HASTY)
    frozen.signal(signal.SIGCONT)

    await frozen.logged("the lease was lost")
    assert (await bot.stored("n"), service.visits.count("done")) == (1, 1)


async def test_sigterm_lets_a_run_finish(bot, service):
    service.handlers(bot, RUN)
    gate = service.hold("work")
    worker = await bot.start("worker")
    await bot.send("job", text=1, thread="t")
    await bot.send("job", text=2, thread="t")
    await service.visited("work-1")
    worker.signal(signal.SIGTERM)
    await eventually(lambda: _is_unready(worker))
    gate.set()

    assert await worker.wait() == 0
    assert await bot.stored("after") == ["1"]
    await bot.burst(**PATIENT)
    assert await bot.stored("after") == ["1", "2"]


async def _is_unready(worker):
    return (await worker.get("/readyz"))[0] == 503


async def test_sigterm_hands_back_a_run_that_does_not_finish(bot, service):
    service.handlers(bot, RUN)
    gate = service.hold("work")
    worker = await bot.start("worker", **PATIENT)
    await bot.send("job", text=1)
    await service.visited("work-1")
    assert await worker.stop() == 0

    gate.set()
    await bot.burst(**PATIENT)  # so it was not the lease that ran out
    assert service.visits == ["done-1", "work-1", "work-1"]


async def test_the_fifth_crash_makes_a_dead_letter_of_the_poison_alone(bot, service):
    service.handlers(bot, RUN)
    poison, bystander = service.hold("work-poison"), service.hold("work-bystander")
    await bot.send("job", text="poison", thread="t")
    await bot.send("job", text="bystander")
    await bot.send("job", text="next", thread="t")
    for crash in range(1, 6):
        worker = await bot.start("worker", MOONBUS_LEASE_SECONDS=2)
        await service.visited("work-poison", crash)
        await service.visited("work-bystander", min(crash, 2))
        await worker.kill()
        await asyncio.sleep(2)  # both leases are over before the next worker looks

    bystander.set()
    await bot.burst(**HASTY)
    (letter,) = await bot.dead()
    assert "5 workers died" in letter["error"]
    assert sorted(await bot.stored("after")) == ["bystander", "next"]

    poison.set()
    await bot.moonbus("dead", "retry", letter["id"])
    await bot.burst()
    assert "poison" in await bot.stored("after")
    assert service.visits.count("done-poison") == 1
