"""From the gateway's receipt of a mention or an alert to the start of its handler, beside other work.

One worker has its default settings. Mentions and alerts take turns, 25 a second, while the other work lasts.
"""

import asyncio
import itertools
import math
import time
from collections.abc import Awaitable
from contextlib import suppress
from datetime import datetime

from bench.percentiles import percentile, spread
from bench.rig import NO_EFFECTS, Rig, fresh, verdict
from tests.support import webhooks
from tests.support.bot import Process, eventually
from tests.support.model import Seen
from tests.support.redis_server import RedisServer
from tests.support.service import Service
from tests.support.slack_events import SlackSender, mention

EVENTS, CALL_SECONDS, QUEUE_SECONDS = 100_000, 0.5, 10
WEBHOOKS, MODEL_SECONDS = 600, 20
SLEEPERS, PARKING_SECONDS = 25_000, 40
COMPUTERS = 400
PAUSE, STRAGGLER_SECONDS, BAR_SECONDS = 0.04, 30, 1

# A log line is written at once, whereas an effect would add its own wait to the figure.
PEOPLE = """
    local function note(event) log.info("handler started", { received = event.time }) end
    bus.on("slack.mention", note)
    bus.on("alert.firing", note)
"""
ASKS = 'bus.on("webhook.job", function(event) assert(agent.ask(nil, "Well?")) end)'
SLEEPS = """
    bus.on("tick", function(event)
      local wake_at = store.get("wake_at") -- an effect, so it also brings os.clock() up to date
      bus.sleep(math.max(0, wake_at - event.time - os.clock()))
      store.incr("woken")
    end)
"""
COMPUTES = """
    bus.on("tick", function()
      for _ = 1, 2 do
        store.incr("steps")
        local sum = 0
        for number = 1, 3e6 do sum = sum + number end
      end
    end)
"""


async def measure(server: RedisServer) -> None:
    for situation in (_full_queue, _full_inbox, _full_slots, _waking_runs, _computing_runs):
        async with fresh(server) as rig:
            rig.bot.env |= webhooks.CREDENTIALS
            rig.bot.write("handlers/people.lua", PEOPLE)
            name, waits = await situation(rig)
            assert not await rig.bot.dead(), (await rig.bot.dead())[0]
        print(
            f"{name}:\n  {spread(waits, digits=3)}, of {len(waits)}",
            verdict(percentile(waits, 99) <= BAR_SECONDS, f"{BAR_SECONDS} s at p99"),
        )


async def _full_queue(rig: Rig) -> tuple[str, list[float]]:
    def slow_gate(_name: str) -> asyncio.Event:
        gate = asyncio.Event()
        asyncio.get_running_loop().call_later(CALL_SECONDS, gate.set)
        return gate

    async def is_queued() -> bool:
        return not await rig.bot.redis.xlen(rig.bot.key("inbox"))

    async with Service() as service:
        service.handlers(rig.bot, 'bus.on("tick", function() assert(visit("slow")) end)')
        held = service.hold("slow")
        gateway, worker = await _start(rig)
        await rig.stage(EVENTS, EVENTS)
        await rig.release()
        await eventually(is_queued)
        service.gate_for = slow_gate
        held.set()
        waits = await _probe(gateway, worker, asyncio.sleep(QUEUE_SECONDS))
        await worker.kill()  # before the service goes, or its runs would fail
    left = EVENTS - len(service.visits)
    return (
        f"{EVENTS:,} events in the queue, each a call of {CALL_SECONDS} s ({left:,} left at the end)",
        waits,
    )


async def _full_inbox(rig: Rig) -> tuple[str, list[float]]:
    rig.bot.write("handlers/tick.lua", NO_EFFECTS)
    gateway, worker = await _start(rig)
    await rig.stage(EVENTS, EVENTS)
    return f"{EVENTS:,} events arriving in the inbox", await _probe(gateway, worker, rig.drain(worker.pid))


async def _full_slots(rig: Rig) -> tuple[str, list[float]]:
    async def slow_answer(_seen: Seen) -> str:
        await asyncio.sleep(MODEL_SECONDS)
        return "At last."

    rig.model.default = slow_answer
    rig.bot.write("handlers/job.lua", ASKS)
    gateway, worker = await _start(rig)
    for number in range(WEBHOOKS):
        assert (await webhooks.send(gateway.url, "job", {"number": number})).status == 200
    slots = int(await worker.metric("moonbus_slots"))
    normal = slots - slots // 4
    await rig.model.received(normal)
    # Until the slots have all changed hands, as that is when the worker is busiest.
    waits = await _probe(gateway, worker, rig.model.received(2 * normal))
    return f"{WEBHOOKS} webhook runs on a {MODEL_SECONDS} s model, in all {normal} normal slots", waits


async def _waking_runs(rig: Rig) -> tuple[str, list[float]]:
    async def have_woken() -> bool:
        return await rig.bot.stored("woken") == SLEEPERS

    rig.bot.write("handlers/sleep.lua", SLEEPS)
    gateway, worker = await _start(rig)
    await rig.stage(SLEEPERS, SLEEPERS)
    wake_at = time.time() + PARKING_SECONDS
    await rig.bot.redis.set(rig.bot.key("store:wake_at"), wake_at)
    await rig.drain(worker.pid)
    assert await rig.bot.parked() == SLEEPERS, "this machine parks the runs too slowly: raise PARKING_SECONDS"
    await asyncio.sleep(wake_at - time.time())
    return f"{SLEEPERS:,} runs waking together", await _probe(gateway, worker, eventually(have_woken, 120))


async def _computing_runs(rig: Rig) -> tuple[str, list[float]]:
    rig.bot.write("handlers/compute.lua", COMPUTES)
    gateway, worker = await _start(rig)
    await rig.stage(COMPUTERS, COMPUTERS)
    return f"{COMPUTERS} runs that keep Lua busy", await _probe(gateway, worker, rig.drain(worker.pid))


async def _start(rig: Rig) -> tuple[Process, Process]:
    return await asyncio.gather(rig.bot.start("gateway"), rig.bot.start("worker"))


async def _probe(gateway: Process, worker: Process, other_work: Awaitable[object]) -> list[float]:
    """Send mentions and alerts until `other_work` ends, and give the wait of each."""
    busy, sent = asyncio.ensure_future(other_work), []
    async with asyncio.TaskGroup() as requests:
        for number in itertools.takewhile(lambda _: not busy.done(), itertools.count()):
            sent.append(requests.create_task(_send(gateway, number)))
            await asyncio.sleep(PAUSE)
    await busy
    accepted = sum(request.result() for request in sent)
    with suppress(AssertionError):
        await eventually(lambda: len(_waits(worker)) >= accepted, STRAGGLER_SECONDS)
    waits = _waits(worker)
    return waits + [math.inf] * (len(sent) - len(waits))


async def _send(gateway: Process, number: int) -> bool:
    if number % 2:
        answer = await webhooks.send(gateway.url, "alertmanager", webhooks.group(groupKey=f"group-{number}"))
    else:
        answer = await SlackSender(gateway.url).send(mention("Is it down?"))
    return answer.status == 200


def _waits(worker: Process) -> list[float]:
    starts = (line for line in worker.logs if line["message"] == "handler started")
    return [
        datetime.fromisoformat(line["timestamp"]).timestamp() - line["fields"]["received"] for line in starts
    ]
