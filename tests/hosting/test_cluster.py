"""A real six-node Redis Cluster, through failovers and reshardings."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.bot import Bot, eventually
from tests.support.programs import program
from tests.support.redis_acl import LOGIN, add_user, denials
from tests.support.redis_cluster import Move, RedisCluster, cluster, replicated
from tests.support.redis_tls import Authority

pytestmark = pytest.mark.slow

SCAN_TEST = """
    for n = 1, 12 do
      test("in namespace " .. n, function(t)
        store.set("a", n)
        assert(#store.scan("") == 1)
      end)
    end
"""


@asynccontextmanager
async def bot_on_a_cluster(folder, authority=None):
    async with RedisCluster(folder, authority) as nodes, Bot(folder / "project", nodes.nodes[0]) as bot:
        primary, replica = nodes.shard_of(bot.key(""))
        bot.redis = primary.client
        bot.env["REDIS_URL"] = nodes.url(primary)  # the others must be learnt from it
        yield bot, nodes, primary, replica, next(each for each in nodes.primaries if each is not primary)


async def test_work_goes_on_through_a_planned_failover_and_then_a_crash(tmp_path, jobs):
    async with bot_on_a_cluster(tmp_path) as (bot, nodes, first, second, other):
        wrong = await bot.moonbus("status", check=False, REDIS_URL=other.url)
        assert (wrong.code, "use redis+cluster://" in wrong.stderr) == (1, True)
        bot.env["REDIS_URL"] = nodes.url(second)
        await jobs.start(bot)
        gate = await jobs.hold_one_and_queue_one()
        await cluster(second, "FAILOVER")
        await eventually(lambda: is_primary(second))
        bot.redis = second.client
        gate.set()
        await jobs.assert_done_once(2)

        gate = await jobs.hold_one_and_queue_one(3)
        await replicated(second)
        second.kill()
        bot.redis = first.client
        gate.set()
        await jobs.send(5)
        await jobs.assert_done_once(5)


async def test_work_goes_on_when_the_primary_hangs(tmp_path, jobs):
    async with bot_on_a_cluster(tmp_path) as (bot, _, primary, replica, _):
        await jobs.start(bot)
        gate = await jobs.hold_one_and_queue_one()
        await replicated(primary)
        primary.freeze()
        bot.redis = replica.client
        gate.set()
        await jobs.send(3)
        await jobs.assert_done_once(3)


async def test_work_waits_while_its_slot_moves(tmp_path, jobs):
    async with bot_on_a_cluster(tmp_path) as (bot, _, source, _, target):
        await jobs.start(bot)
        gate = await jobs.hold_one_and_queue_one()
        move = Move(bot.key(""), source, target)
        await move.begin()
        assert await jobs.offer(3) == 503
        await move.carry(bot.key("store:count"), bot.key("store:seen:1"), bot.key("heads"))
        gate.set()
        await assert_waiting(jobs)

        await move.finish()
        bot.redis = target.client
        await jobs.send(3)
        await jobs.assert_done_once(3)


async def test_a_replica_that_takes_over_in_mid_move_is_not_used_with_half_the_keys(tmp_path, jobs):
    async with bot_on_a_cluster(tmp_path) as (bot, _, source, heir, target):
        await jobs.start(bot)
        gate = await jobs.hold_one_and_queue_one()
        move = Move(bot.key(""), source, target)
        await move.begin()
        await move.carry(bot.key("store:count"), bot.key("store:seen:1"), bot.key("heads"))
        await replicated(source)
        await cluster(heir, "FAILOVER")
        await eventually(lambda: is_primary(heir))
        gate.set()
        await assert_waiting(jobs)

        async def is_mended():
            command = (program("redis-cli", "valkey-cli"), "--cluster", "fix", f"127.0.0.1:{heir.port}")
            return await (await asyncio.create_subprocess_exec(*command, "--cluster-yes")).wait() == 0

        await eventually(is_mended)
        for node in (heir, target):
            if await node.client.keys(bot.key("*")):
                bot.redis = node.client
        await jobs.send(3)
        await jobs.assert_done_once(3)


async def test_tls_the_manuals_user_and_other_namespaces(tmp_path, jobs):
    async with bot_on_a_cluster(tmp_path, Authority(tmp_path / "tls")) as (bot, nodes, primary, _, other):
        for node in nodes.nodes:
            await add_user(node, bot.namespace, in_cluster=True)
        bot.env["REDIS_URL"] = nodes.url(other, login=LOGIN).replace("@", "@127.0.0.1:1,")
        await jobs.start(bot)
        gate = await jobs.hold_one_and_queue_one()
        await primary.client.config_set("maxmemory", 1)
        gate.set()
        await bot.idle()
        await primary.client.config_set("maxmemory", 0)
        await jobs.assert_done_once(2)

        bot.write("handlers/tests/scan_test.lua", SCAN_TEST)
        assert "12 passed" in (await bot.moonbus("test")).stdout
        assert (await bot.moonbus("status", "--json")).json()["workers"]
        assert "redis access" not in (await bot.moonbus("doctor", check=False)).stdout
        assert [await denials(node) for node in nodes.nodes] == [[]] * 6
        left = {key.partition(":")[0] for node in nodes.primaries for key in await node.client.keys()}
        assert left == {f"{{{bot.namespace}}}"}


async def is_primary(node):
    return (await node.client.info("replication"))["role"] == "master"


async def assert_waiting(jobs):
    async def knows_why():
        return "are on two nodes" in (await jobs.worker.get("/readyz"))[1]

    await eventually(knows_why)
    assert (await jobs.offer(3), await jobs.gateway.ready()) == (503, False)
    assert jobs.service.visits == ["began-1", "work-1"]
