"""Redis restarts, fills up, fails over, or is tampered with. The worker carries on."""

import asyncio

import pytest

from tests.support.bot import Bot, eventually
from tests.support.redis_server import VOLATILE, RedisServer

pytestmark = pytest.mark.slow

RUN = """
    bus.on("job", function(event)
      change("began-" .. event.text)
      visit("work-" .. event.text)
      store.push("done", event.text)
    end)
"""


def complaints(worker):
    return [line["message"] for line in worker.logs if line["level"] != "info"]


async def test_a_restart_costs_no_step_of_a_run_in_flight(bot, own_redis, service):
    service.handlers(bot, RUN)
    gate = service.hold("work-1")
    worker = await bot.start("worker")
    await bot.send("job", text=1, thread="t")
    await bot.send("job", text=2, thread="t")
    await service.visited("work-1")
    own_redis.kill()
    gate.set()
    await worker.logged("Redis is not available")
    assert (await worker.get("/readyz"))[0] == 503
    assert (await worker.get("/healthz"))[0] == 200

    await own_redis.start()
    await bot.idle()
    assert service.visits == ["began-1", "work-1", "began-2", "work-2"]
    assert complaints(worker) == ["Redis is not available; waiting for it"]
    await eventually(worker.ready)


async def test_what_vanishes_is_recreated_without_a_word(bot, own_redis, service):
    service.handlers(bot, RUN)
    worker = await bot.start("worker")
    events = bot.key("events")
    deletions = [
        ["PING"],
        ["SCRIPT", "FLUSH"],
        ["XGROUP", "DESTROY", events, "workers"],
        ["DEL", events],
        ["FLUSHALL"],
    ]
    for n, deletion in enumerate(deletions):
        await bot.redis.execute_command(*deletion)
        await bot.send("job", text=n)
        await service.visited(f"work-{n}")
        await bot.idle()
    assert (len(service.visits), complaints(worker)) == (10, [])


async def test_a_run_whose_group_is_destroyed_still_replays_its_journal(bot, service):
    service.handlers(bot, RUN)
    gate = service.hold("work")
    worker = await bot.start("worker")
    await bot.send("job", text=1)
    await service.visited("work-1")
    await worker.kill()
    await bot.redis.xgroup_destroy(bot.key("events"), "workers")
    gate.set()
    await bot.burst()
    assert (service.visits.count("began-1"), await bot.stored("done")) == (1, ["1"])


async def test_an_entry_deleted_by_hand_is_counted_and_its_thread_moves_on(bot, service):
    service.handlers(bot, RUN)
    service.hold("work-1")
    worker = await bot.start("worker", MOONBUS_LEASE_SECONDS=3)
    await bot.send("job", text=1, thread="t")
    await bot.send("job", text=2, thread="t")
    await service.visited("work-1")
    ((entry, _),) = await bot.redis.xrange(bot.key("events"))
    await bot.redis.xdel(bot.key("events"), entry)
    await bot.idle()
    assert (await bot.stored("done"), await worker.metric("moonbus_events_vanished_total")) == (["2"], 1)


async def test_a_full_redis_refuses_new_events_and_finishes_the_old(bot, own_redis, service):
    service.handlers(bot, RUN)
    await bot.send("job", text=1)
    await bot.redis.config_set("maxmemory", 1)
    refused = await bot.moonbus("emit", "job", check=False)
    await bot.burst()
    assert (refused.code, "maxmemory" in refused.stderr, await bot.stored("done")) == (1, True, ["1"])


async def test_being_idle_for_longer_than_the_socket_timeout_is_no_fault(bot, service):
    service.handlers(bot, RUN)
    worker = await bot.start("worker")
    await asyncio.sleep(11)
    await bot.send("job", text=1)
    await service.visited("work-1")
    assert complaints(worker) == []


async def test_a_run_goes_on_through_a_sentinel_failover(tmp_path, service):
    async with RedisServer(tmp_path / "master", *VOLATILE, "--repl-diskless-sync-delay", "0") as master:
        replica = RedisServer(tmp_path / "replica", *VOLATILE, "--replicaof", "127.0.0.1", str(master.port))
        sentinel = RedisServer(tmp_path / "sentinel", "sentinel.conf", "--sentinel")
        (sentinel.folder / "sentinel.conf").write_text(
            f"sentinel monitor main 127.0.0.1 {master.port} 1\n"
            "sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000\n"
        )
        async with replica, sentinel, Bot(tmp_path / "project", replica) as bot:
            bot.env["REDIS_URL"] = f"redis+sentinel://127.0.0.1:1,127.0.0.1:{sentinel.port}/main"
            service.handlers(bot, RUN)
            gate = service.hold("work-1")
            await bot.start("worker")
            await bot.moonbus("emit", "job", "--thread", "t", "--text", "1")
            await service.visited("work-1")
            await eventually(lambda: _knows_a_synced_replica(sentinel))
            await master.client.set("written last", 1)
            await eventually(lambda: replica.client.get("written last"))

            master.kill()
            gate.set()
            await eventually(lambda: bot.stored("done"))
            await bot.moonbus("emit", "job", "--thread", "t", "--text", "2")
            await bot.idle()
            assert service.visits == ["began-1", "work-1", "began-2", "work-2"]


async def _knows_a_synced_replica(sentinel):
    return any(each["master-link-status"] == "ok" for each in await sentinel.client.sentinel_slaves("main"))
