"""`moonbus status`, the metrics and the log."""

import asyncio
import json
import math
import re

import pytest

from tests.support.bot import ROOT, eventually
from tests.support.model import Hold, call
from tests.support.programs import promtool

pytestmark = pytest.mark.slow

HANDLERS = """
agent.tool({ name = "lookup", description = "Look up.", run = function() return "found" end })
bus.on("ask", function() log.info("asking") agent.ask(nil, "hello") end)
bus.on("nap", function() bus.sleep(3600) bus.emit("never") end)
bus.on("later", function() bus.emit("ask", {}, { delay = 3600 }) end)
bus.on("fail", function() error("broken") end)
bus.on("spin", function() local n = 0 for i = 1, 2e6 do n = n + i % 3 end end)
"""


async def status(bot):
    return (await bot.moonbus("status", "--json")).json()


async def test_status_and_the_gauges_count_each_kind_of_waiting(bot, model):
    bot.write("handlers/all.lua", HANDLERS)
    model.script(slow := Hold())
    worker = await bot.start("worker", MOONBUS_CONCURRENCY=1)
    for kind in ("nap", "later", "fail"):
        await bot.send(kind)
    await bot.idle()
    await bot.send("ask", thread="busy")
    await slow.reached()
    for thread in ("busy", "busy", "other"):
        await bot.send("unheard", thread=thread)

    async def all_are_queued():
        return await worker.metric('moonbus_queued_events{state="ready"}')

    await eventually(all_are_queued)
    found = await status(bot)
    assert found["events"] == {"inbox": 0, "ready": 1, "running": 1, "retrying": 0, "behind": 2}
    assert [found[name] for name in ("backlog", "parked", "delayed", "dead_letters")] == [4, 1, 1, 1]
    assert found["oldest_running_seconds"] >= found["oldest_waiting_seconds"] > 0
    assert [(f"-{worker.pid}-" in each["name"], each["slots"]) for each in found["workers"]] == [(True, 1)]
    gauges = ("backlog_events", "dead_letters_waiting", "timers", "workers", "runs_in_flight", "slots")
    assert [await worker.metric(f"moonbus_{name}") for name in gauges] == [4, 1, 2, 1, 1, 1]

    slow.release()
    await bot.idle()
    assert await worker.metric("moonbus_queue_delay_seconds_count") == 9  # with a letter's notice and tidying
    [line] = [line for line in worker.logs if line["message"] == "asking"]
    assert (line["thread"], line["handler"], line["type"]) == ("busy", "all.lua:ask", "ask")
    assert line["event_id"]

    await worker.stop()
    await bot.send("unheard")
    text = (await bot.moonbus("status")).stdout
    assert re.search(r"Workers +0;.*Backlog +1 \(1 in the inbox\).*Oldest waiting +\d", text, re.DOTALL)


async def test_a_worker_that_fell_silent_is_not_listed(bot):
    golden = json.loads((ROOT / "tests/golden/worker-report-v1.json").read_text())
    now, _ = await bot.redis.time()
    reports = {"old": golden, "new": golden | {"name": "new", "heard": now + 60}}
    await bot.redis.hset(
        bot.key("workers"), mapping={name: json.dumps(each) for name, each in reports.items()}
    )
    await bot.redis.expire(bot.key("workers"), 60)
    assert [worker["name"] for worker in (await status(bot))["workers"]] == ["new"]


async def test_a_gateway_reports_the_backlog_with_no_worker_and_says_when_it_cannot(bot, own_redis):
    gateway = await bot.start("gateway", MOONBUS_WEBHOOK_TOKEN="a-long-token")
    await bot.send("unheard")
    names = ("moonbus_redis_up", "moonbus_backlog_events", "moonbus_workers")
    assert [await gateway.metric(name) for name in names] == [1, 1, 0]
    own_redis.kill()
    up, backlog, workers = [await gateway.metric(name) for name in names]
    await own_redis.start()
    assert (up, math.isnan(backlog), math.isnan(workers)) == (0, True, True)


async def test_metrics_follow_the_conventions_and_take_no_label_from_outside(bot, model):
    bot.write("handlers/all.lua", HANDLERS)
    model.script(call("lookup"), call("outsider"), "Done.")
    worker = await bot.start("worker")
    await bot.send("ask", thread="outsider")
    await bot.send("outsider")
    await asyncio.gather(*(bot.send("spin") for _ in range(20)))
    await bot.idle()
    _, page = await worker.get("/metrics")
    promtool("check", "metrics", stdin=page)
    assert 'moonbus_tool_calls_total{outcome="ok",tool="lookup"} 1.0' in page
    assert "outsider" not in page
    for name in ("lua_mutex_held_seconds", "lua_mutex_wait_seconds", "event_loop_lag_seconds_count"):
        assert await worker.metric(f"moonbus_{name}") > 0
