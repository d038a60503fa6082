"""Temporal, with local activities, eager starts and no workflow sandbox, which are its fastest settings."""

import sys
from datetime import timedelta

import uvloop
from redis.asyncio import Redis
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from bench.peers.workflows import WOKEN, report

QUEUE, TIMEOUT = "bench", timedelta(seconds=60)
redis = Redis.from_url(sys.argv[1])


@activity.defn
async def count() -> int:
    return await redis.incr("steps")


@activity.defn
async def tell() -> int:
    return await redis.rpush(WOKEN, 1)


@workflow.defn
class ThreeSteps:
    @workflow.run
    async def run(self) -> None:
        for _ in range(3):
            await workflow.execute_local_activity(count, start_to_close_timeout=TIMEOUT)


@workflow.defn
class Waiter:
    signalled = False

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: self.signalled)
        await workflow.execute_local_activity(tell, start_to_close_timeout=TIMEOUT)

    @workflow.signal
    def wake(self) -> None:
        self.signalled = True


async def main() -> None:
    client = await Client.connect(sys.argv[2])
    options = {"task_queue": QUEUE, "request_eager_start": True}
    async with Worker(
        client,
        task_queue=QUEUE,
        workflows=[ThreeSteps, Waiter],
        activities=[count, tell],
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        await report(
            redis,
            lambda number: client.execute_workflow(ThreeSteps.run, id=f"run-{number}", **options),
            lambda number: client.start_workflow(Waiter.run, id=f"waiter-{number}", **options),
            lambda number: client.get_workflow_handle(f"waiter-{number}").signal(Waiter.wake),
        )


uvloop.run(main())
