"""DBOS on PostgreSQL, with async workflows that are called directly, which is faster than its queues."""

import sys

import uvloop
from dbos import DBOS, SetWorkflowID
from redis.asyncio import Redis

from bench.peers.workflows import AT_ONCE, WOKEN, report

redis = Redis.from_url(sys.argv[1])


@DBOS.step()
async def count() -> int:
    return await redis.incr("steps")


@DBOS.step()
async def tell() -> int:
    return await redis.rpush(WOKEN, 1)


@DBOS.workflow()
async def three_steps(_number: int) -> None:
    for _ in range(3):
        await count()


@DBOS.workflow()
async def waiter() -> None:
    await DBOS.recv_async(timeout_seconds=600)
    await tell()


async def park(number: int) -> None:
    with SetWorkflowID(f"waiter-{number}"):
        await DBOS.start_workflow_async(waiter)


async def main() -> None:
    settings = {"system_database_url": sys.argv[2], "sys_db_pool_size": AT_ONCE, "log_level": "ERROR"}
    DBOS(config={"name": "bench", **settings})
    DBOS.launch()
    await report(redis, three_steps, park, lambda number: DBOS.send_async(f"waiter-{number}", True))
    DBOS.destroy()


uvloop.run(main())
