"""Locks among real workers, which are killed, and with dead letters and private queues."""

import asyncio
import signal

import pytest

from tests.support.bot import eventually

pytestmark = pytest.mark.slow

WORK = """
    bus.on("work", function(event)
      bus.lock("l", function()
        visit(event.text .. "/in")
        bus.wait("go:" .. event.text)
        visit(event.text .. "/out")
      end)
    end)
    bus.on("go", function(event) bus.signal("go:" .. event.text) end)
"""
FRAGILE = """
    bus.on("fragile", function()
      bus.lock("l", function()
        visit("fragile/in")
        local began = os.time()
        store.set("at" .. began, true)
        assert(%s, "broken")
        local function go_on() visit("fragile/on") end
        bus.parallel({ go_on, go_on })
        bus.sleep(0.01)
        visit("fragile/out")
      end, { timeout = 0 })
      bus.sleep(3600)
    end)
"""


async def handled(bot, event_type, text=""):
    await bot.send(event_type, text=text)
    await bot.idle()


async def test_workers_side_by_side_are_never_inside_together(bot):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("add", function()
          bus.lock("l", function()
            local seen = store.get("n") or 0
            store.incr("entered")
            store.set("n", seen + 1)
          end, { timeout = math.random() < 0.5 and math.random() * 0.3 or nil })
          store.incr("ended")
        end)
        bus.on("add", function()
          bus.lock("l", function() store.set("sure", (store.get("sure") or 0) + 1) end)
        end)
        """,
    )
    await asyncio.gather(bot.start("worker"), bot.start("worker"))
    for _ in range(100):
        await bot.send("add")

    async def all_ended():
        return (await bot.stored("ended"), await bot.stored("sure")) == (100, 100)

    await eventually(all_ended)
    await bot.idle()
    assert await bot.stored("n") == await bot.stored("entered")
    assert not await bot.redis.exists(bot.key("lock:l"))


async def test_a_holder_whose_worker_is_killed_keeps_the_lock(bot, service):
    service.handlers(bot, WORK)
    gate = service.hold("a/in")
    doomed = await bot.start("worker", MOONBUS_LEASE_SECONDS=1)
    await bot.send("work", text="a")
    await service.visited("a/in")
    await bot.send("work", text="b")
    await eventually(bot.parked)
    await doomed.kill()
    gate.set()
    for name in "ba":
        await bot.send("go", text=name)
    await bot.burst(MOONBUS_LEASE_SECONDS=1)
    assert service.visits == ["a/in", "a/in", "a/out", "b/in", "b/out"]


async def test_a_retried_dead_letter_takes_the_lock_again_before_it_goes_on(bot, service):
    service.handlers(bot, WORK + FRAGILE % "false")
    worker = await bot.start("worker")
    await handled(bot, "fragile")
    await handled(bot, "work", "a")
    await worker.stop()
    service.handlers(bot, WORK + FRAGILE % "true")
    await bot.start("worker")
    await bot.moonbus("dead", "retry", "--all")
    await bot.idle()
    await handled(bot, "work", "b")
    assert (service.visits, await bot.parked()) == (["fragile/in", "a/in"], 3)

    await handled(bot, "go", "a")
    await service.visited("b/in")  # the retried run has freed the lock, though it is still parked
    assert service.visits[2:] == ["a/out", "fragile/on", "fragile/on", "fragile/out", "b/in"]
    assert await bot.dead() == []


async def test_a_waiter_that_dies_leaves_the_line_and_joins_it_again_on_a_retry(bot, service):
    waiter = """
        bus.on("waiter", function()
          bus.parallel({
            function() bus.lock("l", function() visit("waiter") end) end,
            function() store.get(%s) bus.wait("go:waiter") end,
          })
        end)
    """
    # A variable that decides the subject of an effect makes the replay a dead letter.
    service.handlers(bot, WORK + "local n = 0 local function key() n = n + 1 return n end" + waiter % "key()")
    worker = await bot.start("worker")
    for event in (("work", "a"), ("waiter",), ("work", "b"), ("go", "waiter"), ("go", "a")):
        await handled(bot, *event)
    assert (service.visits, len(await bot.dead())) == (["a/in", "a/out", "b/in"], 1)

    await worker.stop()
    service.handlers(bot, WORK + waiter % "1")
    await bot.moonbus("dead", "retry", "--all")
    await bot.send("go", text="b")
    await bot.burst()
    assert service.visits[3:] == ["b/out", "waiter"]


async def test_a_script_shares_locks_and_signals_and_one_that_is_frozen_loses_its_lock(bot, service):
    service.handlers(bot, WORK)
    await bot.start("worker")
    bot.write(
        "script.lua",
        """
        bus.lock("l", function()
          store.set("script", "in")
          bus.wait("go:script")
          store.set("script", "out")
        end)
        """,
    )
    script = await bot.start("run", "script.lua", wait=False, MOONBUS_LEASE_SECONDS=2)
    await eventually(lambda: bot.stored("script"))
    await handled(bot, "work", "a")
    await asyncio.sleep(0.3)  # the script's next tick says how long its lease is
    assert service.visits == []

    script.signal(signal.SIGSTOP)
    await service.visited("a/in")
    await handled(bot, "go", "script")
    script.signal(signal.SIGCONT)

    async def script_waits():
        return await bot.redis.zcard(bot.key("lock:l")) == 2

    await eventually(script_waits)
    assert await bot.stored("script") == "in"
    await handled(bot, "go", "a")
    assert (await script.wait(), await bot.stored("script")) == (0, "out")


async def test_a_chat_that_ends_frees_what_its_parked_runs_held(bot):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("slack.mention", function(event)
          bus.lock("l", function() slack.reply(event, "in") bus.wait("k") end)
        end)
        """,
    )
    assert "in" in (await bot.moonbus("chat", stdin="hello\n")).lines
    assert [key for key in await bot.keys() if key.startswith(("lock", "waiters", "guests"))] == []


async def test_cancelling_a_holder_or_a_waiter_passes_the_lock_on(bot, service):
    service.handlers(bot, WORK)
    await bot.start("worker")
    for name in "abc":
        await handled(bot, "work", name)
    parked = (await bot.moonbus("runs", "list", "--state", "parked", "--json")).json()
    runs = {run["text"]: run for run in parked}
    assert ("bus.wait" in str(runs["a"]), "bus.lock" in str(runs["b"])) == (True, True)
    for name in "ba":
        await bot.moonbus("runs", "cancel", runs[name]["id"])
    await service.visited("c/in")
    await handled(bot, "go", "c")
    await service.visited("c/out")
    await bot.idle()
    assert (service.visits, await bot.parked()) == (["a/in", "c/in", "c/out"], 0)
