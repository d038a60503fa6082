"""`runs list` says how each run stands now, whatever its record says and whether or not it has one."""

import json

import pytest

from tests.support.bot import ROOT, eventually
from tests.support.model import Hold

pytestmark = pytest.mark.slow

HANDLERS = """
bus.on("nap", function() bus.sleep(3600) end)
bus.on("fail", function() store.incr("n") error("broken") end)
bus.on("ask", function() agent.ask(nil, "hello") end)
"""


async def listed(bot, *options):
    return (await bot.moonbus("runs", "list", "--json", *options)).json()


async def states(bot):
    return sorted(run["state"] for run in await listed(bot))


async def test_unfinished_runs_are_listed_shown_and_cancelled_without_any_record(bot):
    bot.write("handlers/main.lua", HANDLERS)
    await bot.send("nap", thread="t", text="good night")
    await bot.send("fail")
    await bot.burst(MOONBUS_RUN_RECORDS=0)

    parked, dead = await listed(bot)
    assert (parked["state"], parked["text"]) == ("parked", "good night")
    assert parked["waits"] == [{"name": "bus.sleep", "subject": None}]
    assert parked["wakes"] > parked["started"] + 3599
    assert (dead["state"], dead["error"]) == ("dead", "handlers/main.lua:2: broken")
    assert [run["id"] for run in await listed(bot, "--thread", "t")] == [parked["id"]]
    shown = (await bot.moonbus("runs", "show", parked["id"][:6])).stdout
    assert f"release: {await bot.redis.get(bot.key('releases:current'))}" in shown
    assert "waits: bus.sleep, until " in shown

    await bot.moonbus("runs", "cancel", parked["id"][:6])
    await bot.moonbus("dead", "drop", dead["dead_letter"])
    await bot.burst()
    assert await listed(bot) == []


async def test_a_retry_and_a_drop_change_the_state_at_once(bot):
    bot.write("handlers/main.lua", HANDLERS)
    for _ in range(3):
        await bot.send("fail")
    await bot.burst()
    retried, dropped, _ = (letter["id"] for letter in await bot.dead())
    oldest = (await bot.moonbus("dead", "list", "--json", "--limit", 1)).json()
    assert [letter["id"] for letter in oldest] == [retried]
    await bot.moonbus("dead", "retry", retried)
    await bot.moonbus("dead", "drop", dropped)
    assert await states(bot) == ["dead", "dropped", "queued"]

    bot.write("handlers/main.lua", HANDLERS.replace('error("broken")', ""))
    await bot.burst(MOONBUS_RUN_RECORDS=0)
    assert await states(bot) == ["dead", "dropped", "ended"]
    wrong = await bot.moonbus("runs", "list", "--state", "parkd", check=False)
    assert (wrong.code, 'did you mean "parked"' in wrong.stderr) == (1, True)


async def test_a_run_whose_worker_was_killed_is_interrupted_until_another_takes_it_over(bot, model):
    bot.write("handlers/main.lua", HANDLERS)
    bot.env["MOONBUS_LEASE_SECONDS"] = 2
    model.script(first := Hold(), second := Hold())
    worker = await bot.start("worker")
    await bot.send("ask")
    await first.reached()
    await eventually(lambda: bot.redis.exists(bot.key("runs")))
    await worker.kill()
    await eventually(lambda: listed(bot, "--state", "interrupted"))
    await bot.start("worker")
    await second.reached()
    assert await states(bot) == ["running"]
    second.release()
    await bot.idle()
    assert await states(bot) == ["done"]


@pytest.mark.parametrize("count", [350, 100_000])
async def test_every_parked_run_is_listed_once_and_no_command_to_redis_is_large(bot, own_redis, count):
    sample = json.loads((ROOT / "tests/golden/parked-v1.json").read_text())
    for first in range(0, count, 5000):
        async with bot.redis.pipeline(transaction=False) as batch:
            for number in range(first, min(first + 5000, count)):
                run = f"{number:020x}"
                batch.hset(bot.key("timed"), f"park:{run}", json.dumps(sample | {"id": run}))
                batch.hset(bot.key(f"job:{run}"), "main.lua:nap", f"open {run}")
                batch.zadd(bot.key("timers"), {f"park:{run}": 4e9 + number // 250})
            await batch.execute()
    await bot.redis.config_resetstat()
    runs = await listed(bot, "--state", "parked")
    assert [run["id"] for run in runs] == [f"{number:020x}" for number in range(count)]
    assert runs[0]["waits"] == [{"name": "slack.confirm", "subject": "Restart api?"}]
    assert (await bot.redis.info("commandstats"))["cmdstat_zrangebyscore"]["calls"] > count / 100
    assert len((await bot.moonbus("runs", "list", "--state", "parked", "--limit", 120)).lines) == 121
