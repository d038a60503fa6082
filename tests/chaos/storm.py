"""Sends mentions as Slack would, while processes die and freeze, packets come late and the code changes."""

import asyncio
import itertools
import random
import signal
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

import aiohttp

from tests.chaos import sabotage, script
from tests.chaos.checker import Verdict, judge
from tests.chaos.deploys import Deploys, write_release
from tests.chaos.world import World
from tests.support import slack_events
from tests.support.bot import Bot
from tests.support.late_copies import UnreliableNetwork
from tests.support.model import ModelServer
from tests.support.redis_server import DURABLE, RedisServer, free_port
from tests.support.slack import SlackServer

WORKERS = 3
LEASE_SECONDS = 3
THREAD_LENGTH = 10
_SILENCE_SECONDS = 90
"""Longer than any backoff. After that much without a reply, the rest count as lost."""


@dataclass
class Report:
    verdict: Verdict
    faults: Counter
    dead_letters: list
    leaked_keys: list


async def run(folder, *, events, kills, deploys, seed, without=None):
    async with (
        RedisServer(folder / "redis", *DURABLE) as redis,
        UnreliableNetwork(redis.port, partial(_fate, random.Random(seed))) as network,
        SlackServer() as slack,
        ModelServer() as model,
        Bot(folder / "project", redis, quiet=True) as bot,
    ):
        bot.env |= slack.env() | model.env() | {"REDIS_URL": network.url}
        bot.env |= {"SLACK_SIGNING_SECRET": slack_events.SIGNING_SECRET, "PORT": free_port()}
        bot.env |= {"MOONBUS_LEASE_SECONDS": LEASE_SECONDS, "MOONBUS_CONCURRENCY": 32}
        if without:
            bot.env["PYTHONPATH"] = sabotage.copy_without(without, folder / "sabotaged")
        write_release(bot, "handlers", 0)
        storm = _Storm(bot, redis, slack, World(slack, model, random.Random(seed)), seed)
        delivering = asyncio.create_task(network.keep_delivering(random.Random(seed), most_kept=200))
        try:
            report = await storm.run(events, kills, deploys)
        finally:
            delivering.cancel()
            await asyncio.wait([delivering])
        report.faults["Redis writes held up and sent again"] = network.counts["hold"]
        report.faults["late copies of Redis writes"] = network.counts["late copies"]
        return report


def _fate(dice, _command):
    return dice.choices([None, "repeat", "hold"], [0.898, 0.1, 0.002])[0]


class _Storm:
    def __init__(self, bot, redis, slack, world, seed):
        self._bot, self._redis, self._slack, self._world = bot, redis, slack, world
        self._random = random.Random(seed)
        self._seed = seed
        self._sent = []

    async def run(self, events, kills, deploys):
        self._gateway = await self._start_gateway()
        self._workers = [await self._bot.start("worker") for _ in range(WORKERS)]
        self._deploys = Deploys(self._bot, self._slack, self._world.faults, self._workers, self._deliver)
        blows = [self._kill_worker] * kills + [self._freeze_worker] * (kills // 3 + 1)
        blows += self._deploys.blows(deploys)
        blows += [self._restart_redis, self._kill_gateway] * (kills // 10 + 1)
        self._random.shuffle(blows)
        threads = [
            range(start, min(start + THREAD_LENGTH, events)) for start in range(0, events, THREAD_LENGTH)
        ]
        async with asyncio.TaskGroup() as senders:
            for round_, blow in enumerate(blows):
                for thread in range(round_, len(threads), len(blows)):
                    senders.create_task(self._converse(thread, len(threads[thread])))
                await self._until_the_backlog_is_under(3 * events // len(blows) + 50)
                if deploys:
                    await self._deploys.start_workflows()
                await blow()
                await self._deploys.approve(self._random, 0.3)
                print(
                    f"{time.strftime('%X')} blow {round_ + 1} of {len(blows)} ({blow.__name__.strip('_')}):"
                    f" {len(self._sent):,} sent, {len(self._world.answered):,} answered",
                    flush=True,
                )
        await self._until_the_backlog_is_under(1)
        await self._until_the_workflows_are_over()
        if len(self._world.answered) == len(self._sent):
            await self._bot.idle()
        self._world.faults["workflows with an approval and two sleeps"] = len(self._deploys.workflows)
        self._world.catch_up()
        steered, workflows = self._world.steered_replies(), self._deploys.workflows
        self._world.faults["lines in steered threads"] = sum(thread in steered for thread, _ in self._sent)
        self._world.faults["turns in steered threads"] = sum(map(len, steered.values()))
        self._world.faults["files"] = sum(itertools.starmap(script.has_file, self._sent))
        verdict = judge(self._sent, self._world.sightings, workflows, self._deploys.posts(), steered)
        return Report(verdict, self._world.faults, await self._bot.dead(), await self._bot.leaked_keys())

    async def _converse(self, thread, length):
        dice, root = random.Random(f"{self._seed} {thread}"), None
        for number in range(length):
            said = self._slack.add(script.payload(self._slack, thread, number, root))
            root = root or said["event"]["ts"]
            if script.is_steered(thread):
                self._world.steered.setdefault(thread, said)
            await self._deliver(said)
            self._sent.append((thread, number))
            for again in dice.choice([[], [], [said], [slack_events.twin(said)]]):
                self._world.faults["repeated deliveries"] += 1
                await self._deliver(again)
            # A steered thread pauses now and then, so that some lines come just as a turn ends.
            longest = dice.choice([0.3, 5]) if script.is_steered(thread) else 0.3
            await asyncio.sleep(dice.uniform(0, longest))

    async def _deliver(self, payload):
        sender = slack_events.SlackSender(self._gateway.url)
        for retry in itertools.count():
            try:
                if (await sender.send(payload, retry=min(retry, 3))).status == 200:
                    return
            except aiohttp.ClientError:
                pass
            assert retry < 300, "the gateway has been away for minutes"
            await asyncio.sleep(0.5)

    async def _until_the_backlog_is_under(self, limit):
        answered, since = -1, time.monotonic()
        while time.monotonic() - since < _SILENCE_SECONDS:
            self._world.catch_up()
            if len(self._sent) - len(self._world.answered) - await self._dead_letters() < limit:
                return
            if answered != len(self._world.answered):
                answered, since = len(self._world.answered), time.monotonic()
            await asyncio.sleep(0.05)

    async def _until_the_workflows_are_over(self):
        deadline = time.monotonic() + _SILENCE_SECONDS
        while time.monotonic() < deadline:
            await self._deploys.approve(self._random, 1)
            ended = {name for stage, name, _ in self._deploys.posts() if stage == "ended"}
            if len(ended) + await self._dead_letters() >= len(self._deploys.workflows):
                return
            await asyncio.sleep(0.2)

    async def _dead_letters(self):
        return await self._bot.redis.hlen(self._bot.key("dead"))

    async def _victim(self):
        """The position of a worker that is in the middle of answering, if one is within ten seconds."""
        for _ in range(100):
            position = self._random.randrange(WORKERS)
            worker = self._workers[position]
            if await worker.metric("moonbus_model_requests_total") and await worker.metric(
                "moonbus_runs_in_flight"
            ):
                break
            await asyncio.sleep(0.1)
        await asyncio.sleep(self._random.uniform(0, 0.3))
        return position

    async def _kill_worker(self):
        position = await self._victim()
        await self._workers[position].kill()
        self._world.faults["workers killed"] += 1
        self._workers[position] = await self._bot.start("worker")

    async def _freeze_worker(self):
        worker = self._workers[await self._victim()]
        worker.signal(signal.SIGSTOP)
        self._world.faults["workers frozen past their lease"] += 1
        await asyncio.sleep(LEASE_SECONDS * self._random.uniform(1.5, 2.5))
        worker.signal(signal.SIGCONT)

    async def _restart_redis(self):
        await self._victim()
        self._redis.kill()
        self._world.faults["Redis kills"] += 1
        await asyncio.sleep(self._random.uniform(0, LEASE_SECONDS * 1.5))
        await self._redis.start()

    async def _kill_gateway(self):
        await self._gateway.kill()
        self._world.faults["gateways killed"] += 1
        self._gateway = await self._start_gateway()

    async def _start_gateway(self):
        return await self._bot.start("gateway", PORT=self._bot.env["PORT"])
