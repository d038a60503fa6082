"""A write is harmless however late, often and out of order its copies reach Redis."""

import asyncio
import random
import signal

import pytest

from tests.support.bot import eventually
from tests.support.late_copies import UnreliableNetwork
from tests.support.model import call
from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.operations import usage

pytestmark = pytest.mark.slow

WORKFLOW = """
    agent.tool { name = "count", run = function() return store.incr("in a tool") end }
    bus.on("flow", function(event)
      store.incr("runs")
      bus.emit("echo", {}, { thread = event.thread })
      bus.emit("echo", {}, { delay = 0.05 })
      assert(agent.ask(event.thread, "hello"))
      bus.lock("door", function()
        assert(store.incr("inside") == 1)
        bus.sleep(0.02)
        store.incr("inside", -1)
      end)
      bus.poll(function(round) return store.incr("rounds") and round == 3 end, { every = 0.02 })
      bus.signal("go" .. event.id, 7)
      store.incr("signalled", bus.wait("go" .. event.id))
      bus.schedule("once" .. event.id, { type = "echo", at = os.time() })
    end)
    bus.on("flow", function() store.incr("second handler") error("dead on purpose") end)
    bus.on("echo", function() store.incr("echoes") end)
"""
FLOWS = 6
EXPECTED = {
    "runs": 1,
    "echoes": 3,
    "in a tool": 1,
    "rounds": 3,
    "signalled": 7,
    "second handler": 1,
    "inside": 0,
}


async def test_a_write_that_was_held_up_and_sent_again_counts_once(bot, service, redis_server):
    """A finished round leaves the journal, which then no longer knows the late write."""
    lua = """
        bus.on("job", function()
          bus.poll(function() store.incr("n") bus.emit("echo") return true end)
          visit("running")
        end)
        bus.on("echo", function() store.incr("echoes") end)
    """
    service.handlers(bot, lua)
    gate, held = service.hold("running"), set()

    def fate(command):
        effect = next((name for name in (b'"key":"n"', b'"bus.emit"') if name in command[-1]), None)
        if effect and effect not in held:
            held.add(effect)
            return "hold"
        return None

    async with UnreliableNetwork(redis_server.port, fate) as network:
        worker = await bot.start("worker", REDIS_URL=network.url)
        await bot.send("job")
        await service.visited("running")
        assert len(network.copies) == 2
        await network.deliver(network.copies)
        gate.set()
        await bot.idle()
        await worker.stop()
    assert (await bot.stored("n"), await bot.stored("echoes")) == (1, 1)


async def test_an_event_that_a_late_read_takes_from_everybody_runs_after_one_lease(bot):
    """A read is no script, so Redis cannot refuse its copy, and the worker never hears of the event."""
    bot.write("handlers/main.lua", 'bus.on("job", function() store.incr("n") end)')
    worker = await bot.start("worker", MOONBUS_LEASE_SECONDS=1)
    await bot.send("job")
    await bot.idle()
    (consumer,) = await bot.redis.xinfo_consumers(bot.key("events"), "workers")
    worker.signal(signal.SIGSTOP)
    await asyncio.sleep(0.3)  # until its own read, which waits a quarter of a lease, has ended
    await bot.moonbus("emit", "job")
    assert await bot.redis.xreadgroup("workers", consumer["name"], {bot.key("events"): ">"})
    worker.signal(signal.SIGCONT)
    await bot.idle()
    assert (await bot.stored("n"), await bot.dead()) == (2, [])


async def test_a_late_heartbeat_does_not_make_a_scripts_queue_look_abandoned(bot, service, redis_server):
    service.handlers(bot, 'visit("running")', name="../script.lua")
    gate = service.hold("running")
    async with UnreliableNetwork(redis_server.port, lambda _: "repeat", writes=[b"ZADD"]) as network:
        script = await bot.start("run", "script.lua", wait=False, REDIS_URL=network.url)
        await service.visited("running")
        [queue], [first_heartbeat] = await bot.redis.zrange(bot.key("private"), 0, -1), network.copies
        two_days_on = await bot.redis.zincrby(bot.key("private"), 2 * 86400, queue)
        await network.deliver([first_heartbeat])
        assert await bot.redis.zscore(bot.key("private"), queue) == two_days_on
        gate.set()
        assert await script.wait() == 0


@pytest.mark.parametrize("seed", range(3))
async def test_any_writes_may_be_held_up_and_repeated_in_any_order(bot, model, redis_server, seed):
    dice = random.Random(seed)
    bot.write("handlers/main.lua", WORKFLOW)
    model.default = lambda seen: "done" if seen.results else call("count")

    def fate(command):
        return "hold" if b'"writes":' in command[-1] and dice.random() < 0.1 else "repeat"

    async with UnreliableNetwork(redis_server.port, fate) as network:
        bot.env["REDIS_URL"] = network.url
        delivering = asyncio.create_task(network.keep_delivering(dice, most_kept=10_000))
        worker = await bot.start("worker")
        for number in range(FLOWS):
            await bot.send("flow", thread=f"t{number}")

        async def is_over():
            busy = [bot.key(name) for name in ("heads", "timers", "schedules:due")]
            return await bot.stored("echoes") == 3 * FLOWS and not await bot.redis.exists(*busy)

        await eventually(is_over)
        await network.deliver(dice.sample(network.copies, len(network.copies)))
        await eventually(is_over)
        await worker.stop()
        delivering.cancel()
        await asyncio.wait([delivering])
        assert network.counts["hold"] and network.counts["late copies"]
        assert [letter["error"].rpartition(": ")[2] for letter in await bot.dead()] == [
            "dead on purpose"
        ] * FLOWS
        await bot.moonbus("dead", "drop", "--all")
    assert {key: await bot.stored(key) / FLOWS for key in EXPECTED} == EXPECTED
    assert [await bot.redis.llen(bot.key(f"history:t{number}")) for number in range(FLOWS)] == [1] * FLOWS
    [used] = await usage.rows(Bus(bot.redis, Settings(MOONBUS_NAMESPACE=bot.namespace)), "user")
    assert (used["turns"], used["output_tokens"]) == (FLOWS, 3 * FLOWS)


async def test_a_late_copy_of_a_command_undoes_nothing_that_came_after_it(bot, model, redis_server):
    bot.write("handlers/main.lua", 'bus.on("ask", function() store.incr("n") agent.ask("talk", "hi") end)')
    bot.write("next/main.lua", "-- a release that is rolled back")
    model.default = "hello"
    async with UnreliableNetwork(redis_server.port, lambda _: "repeat") as network:
        for command in (["deploy"], ["deploy", "next"], ["history", "forget", "talk"], ["emit", "ask"]):
            await bot.moonbus(*command, REDIS_URL=network.url)
        await bot.moonbus("rollback")
        await bot.burst()
        current = await bot.redis.get(bot.key("releases:current"))
        await an_hour_passes(bot)
        await network.deliver(network.copies)
    await bot.burst()
    assert await bot.redis.get(bot.key("releases:current")) == current
    assert (await bot.stored("n"), await bot.redis.llen(bot.key("history:talk"))) == (1, 1)


async def an_hour_passes(bot):
    await bot.redis.delete(*await bot.redis.keys(bot.key("seen:job:*")))
    for key in await bot.redis.keys(bot.key("calls:*")):
        for number in set(await bot.redis.hkeys(key)) - {"lowest"}:
            await bot.redis.hincrbyfloat(key, number, -3600)
