"""One thread's events run one at a time and in order. Other threads do not wait for them."""

import asyncio
import json
import random

from tests.support.bot import eventually

VISITING = 'bus.on("step", function(event) visit(event.text) end)'


async def test_threads_keep_their_order_across_workers(bot):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("step", function(event)
          assert(store.add("busy:" .. event.thread, true), "two events of one thread ran at once")
          store.push(event.thread, event.data.n)
          store.delete("busy:" .. event.thread)
        end)
        """,
    )
    workers = await asyncio.gather(*(bot.start("worker", MOONBUS_CONCURRENCY=4) for _ in range(2)))
    threads = random.Random(1).choices([f"t{n}" for n in range(12)], k=600)
    for n, thread in enumerate(threads):
        await bot.send("step", {"n": n}, thread=thread)
    await bot.idle()

    for thread in set(threads):
        assert await bot.stored(thread) == [n for n, each in enumerate(threads) if each == thread]
    assert all([await worker.metric("moonbus_events_handled_total") > 0 for worker in workers])


async def test_a_slow_thread_holds_up_only_itself_and_needs_no_further_traffic(bot, service):
    service.handlers(bot, VISITING)
    gate = service.hold("slow")
    await bot.start("worker")
    await bot.send("step", text="slow", thread="a")
    await service.visited("slow")
    await bot.send("step", text="second", thread="a")
    await bot.send("step", text="other", thread="b")
    await bot.send("step", text="threadless")
    await asyncio.gather(service.visited("other"), service.visited("threadless"))
    assert "second" not in service.visits

    gate.set()
    await bot.send("step", text="as-the-first-ends", thread="a")
    await bot.idle()
    assert service.visits[-2:] == ["second", "as-the-first-ends"]


async def test_events_without_effects_do_not_let_more_runs_begin_than_there_are_slots(bot):
    bot.write(
        "handlers/main.lua",
        """
        local running = 0
        bus.on("quick", function() end)
        bus.on("slow", function()
          running = running + 1
          store.push("at once", running)
          store.incr("done")
          running = running - 1
        end)
        """,
    )
    # The first four fill the slots, which the random ones do only by luck.
    types = ["slow"] * 4 + random.Random(2).choices(["quick", "slow"], weights=[3, 1], k=400)
    for event_type in types:
        await bot.send(event_type)
    await bot.burst(MOONBUS_CONCURRENCY=5)  # one is kept for urgent work
    assert max(await bot.stored("at once")) == 4
    assert await bot.stored("done") == types.count("slow")


async def test_handlers_run_by_file_then_position_until_one_stops_and_a_failure_stops_none(bot):
    bot.write("handlers/b.lua", 'bus.on("*", function() store.push("ran", "b") return bus.STOP end)')
    bot.write("handlers/c.lua", 'bus.on("deploy.*", function() store.push("ran", "c") end)')
    bot.write(
        "handlers/a.lua",
        """
        bus.on("run.failed", function() return bus.STOP end)
        bus.on("deploy.*", function() store.push("ran", "a1") error("broken") end)
        bus.on("deploy.done", { ["data.env"] = "test" }, function() store.push("ran", "filtered out") end)
        bus.on("deploy.done", { match = "^ship (%w+)" }, function(e) store.push("ran", e.match[1]) end)
        """,
    )
    await bot.send("deploy.done", {"env": "prod"}, text="ship api")
    await bot.burst()
    assert await bot.stored("ran") == ["a1", "api", "b"]
    assert [letter["error"] for letter in await bot.dead()] == ["handlers/a.lua:2: broken"]


async def test_handlers_without_effects_run_once_beside_those_with_them(bot):
    bot.write(
        "handlers/main.lua",
        """
        local function note(name) return function(event) log.info(name .. " " .. event.text) end end
        bus.on("job", note("first"))
        bus.on("job", { text = "stop" }, function() return bus.STOP end)
        bus.on("job", { text = "fail" }, function() log.info("failing") error("broken") end)
        bus.on("job", { text = "effect" }, function() log.info("pre") store.incr("n") log.info("post") end)
        bus.on("job", note("last"))
        """,
    )
    for text in ("plain", "stop", "fail", "effect"):
        await bot.send("job", text=text, thread="t", id=text)
    worker = await bot.start("worker")
    await bot.idle()

    lines = [line for line in worker.logs if "source" in line]
    assert [(line["event_id"], line["message"]) for line in lines] == [
        *(("plain", "first plain"), ("plain", "last plain"), ("stop", "first stop")),
        *(("fail", "first fail"), ("fail", "failing"), ("fail", "last fail")),
        *(("effect", "first effect"), ("effect", "pre"), ("effect", "post"), ("effect", "last effect")),
    ]
    assert {line["handler"] for line in lines if line["message"] in ("pre", "post")} == {"main.lua:job#4"}
    assert [letter["error"] for letter in await bot.dead()] == ["handlers/main.lua:4: broken"]
    assert await bot.stored("n") == 1 and await bot.redis.zcard(bot.key("runs")) == 1
    assert await worker.metric('moonbus_runs_total{outcome="stop"}') == 1


async def test_a_record_that_breaks_the_workers_own_code_is_a_dead_letter(bot):
    bot.write("handlers/main.lua", 'bus.on("job", function() store.incr("n") end)')
    event = {"type": 7, "id": "x", "time": 1, "data": {}}
    await bot.redis.xadd(bot.key("events"), {"record": json.dumps({"v": 1, "hops": 0, "event": event})})
    await bot.send("job")
    await bot.start("worker")
    await eventually(lambda: bot.stored("n"))
    await bot.idle()
    [letter] = await bot.dead()
    assert letter["error"].startswith("AttributeError")
