"""A plain `redis://` address comes to lead to a promoted replica, and the old connections stay open."""

import asyncio

import pytest

from tests.support.bot import Bot, eventually
from tests.support.redis_address import MovingAddress
from tests.support.redis_cluster import replicated
from tests.support.redis_server import VOLATILE, RedisServer

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "fate",
    [
        "demoted",
        "frozen",
        "untold",
    ],
)
async def test_gateway_and_worker_follow_the_address(tmp_path, jobs, fate):
    async with (
        RedisServer(tmp_path / "old", *VOLATILE, "--repl-diskless-sync-delay", "0") as old,
        RedisServer(tmp_path / "new", *VOLATILE, "--replicaof", "127.0.0.1", str(old.port)) as new,
        MovingAddress(old) as address,
        Bot(tmp_path / "project", new) as bot,
    ):
        bot.env["REDIS_URL"] = address.url
        await jobs.start(bot)
        gate = await jobs.hold_one_and_queue_one()
        await asyncio.gather(*(jobs.gateway.ready() for _ in range(30)))  # many connections to leave
        await replicated(old)

        await new.client.replicaof("NO", "ONE")
        address.target = new
        if fate == "demoted":
            await old.client.replicaof("127.0.0.1", new.port)
        elif fate == "frozen":
            old.freeze()
        else:
            await eventually(lambda: is_deserted(old, jobs))
        gate.set()
        await jobs.send(3)
        await jobs.assert_done_once(3)


async def is_deserted(old, jobs):
    """Nothing on the old primary tells anyone to leave, so this waits until they have noticed."""
    await old.client.config_resetstat()
    await jobs.gateway.ready()
    await asyncio.sleep(0.3)
    return "cmdstat_evalsha" not in await old.client.info("commandstats")


REFUSALS = {
    "a replica": (["REPLICAOF", "127.0.0.1", "1"], ["REPLICAOF", "NO", "ONE"]),
    "too few replicas": (
        ["CONFIG", "SET", "min-replicas-to-write", "1"],
        ["CONFIG", "SET", "min-replicas-to-write", "0"],
    ),
    "no right to write": (["ACL", "SETUSER", "default", "-del"], ["ACL", "SETUSER", "default", "+del"]),
    "writes paused": (["CLIENT", "PAUSE", "60000", "WRITE"], ["CLIENT", "UNPAUSE"]),
}


async def test_nobody_is_ready_while_redis_reads_but_does_not_write(bot, own_redis, jobs):
    await jobs.start(bot)
    for name, (begin, end) in REFUSALS.items():
        await bot.redis.execute_command(*begin)
        ready = await asyncio.gather(jobs.gateway.ready(), jobs.worker.ready())
        await bot.redis.execute_command(*end)
        assert ready == [False, False], name
        await eventually(jobs.gateway.ready)
        await eventually(jobs.worker.ready)
