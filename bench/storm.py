"""The shipped bot beside Bolt on a bad day: Slack's limits, a model's outage, an alert storm and a flood.

Slack takes a post a second in a channel (in bursts of 5), and 300 posts and 50 edits a minute from the app.
The model allows 5 requests a second, needs 3 s for an answer, and answers 503 from second 30 to second 90.
People ask 120 questions in 120 s, each in a new thread, evenly over four teams' channels and four others.
From second 15 to second 75, 200 alert groups fire: 100, 50, 30 and 20 in the teams' channels, so the first
gets more than Slack takes. In the same minute GitHub sends 6,000 pushes. Moments are random, from one seed.

A sign of life is the bot's first message in the thread. An answer is the model's text to its last words, so
an apology is none. An alert's root is its own message or, if the bot folds it into a storm, the first
reply in the storm's thread that names it, or the first version of the storm's message that counts it. The
time until that count is also given by itself. What has not shown by second 240 counts as never.
The bots take turns, so that neither takes CPU from the other.
"""

import asyncio
import json
import math
import random
import shutil
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from operator import itemgetter

from aiohttp import ClientError

from bench.mentions import ANSWER, QUESTION
from bench.onlooker import Onlooker
from bench.percentiles import spread
from bench.rig import Rig, fresh, verdict
from tests.support import slack_events, webhooks
from tests.support.bot import ROOT, eventually
from tests.support.model import Answer, Fault, RateLimit, Seen
from tests.support.redis_server import RedisServer, free_port

QUESTIONS, ASKING = 120, (0, 120)
ALERTS = {"payments": 100, "search": 50, "storage": 30, "mobile": 20}
PUSHES, REPOSITORIES = 6000, 20
STORM, OUTAGE = (15, 75), (30, 90)
LAST_SECOND = 240
REQUESTS_PER_SECOND, THINKING_SECONDS, WRITING_SECONDS = 5, 1, 2
ROOT_BAR_SECONDS = 2

TEAM_CHANNELS = {team: f"C0{team.upper()}" for team in ALERTS}
CHANNELS = TEAM_CHANNELS | {name: f"C0{name.upper()}" for name in ("help", "dev", "support", "general")}


class Contender:
    """One bot, with its stand-ins and the world that sends to it."""

    def __init__(self, name: str, rig: Rig, url: str) -> None:
        self.name = name
        self.rig = rig
        self.onlooker = Onlooker(rig.slack)
        self.undelivered = 0
        self._url = url

    async def warm_up(self) -> None:
        """A bot that has been up for a while has imported its model's SDK."""
        self.rig.model.default = "Good morning."
        await slack_events.SlackSender(self._url).send(self.rig.slack.add(slack_events.mention("Hello")))
        await self.rig.slack.until(lambda: any("Good morning" in post.text for post in self.rig.slack.posts))
        self.rig.model.reset()

    def impose_limits(self, began: float) -> None:
        self.rig.slack.channel_names |= CHANNELS
        self.rig.slack.limits.as_in_slack()
        self.rig.model.limit = RateLimit(REQUESTS_PER_SECOND)
        self.rig.model.default = partial(_answer, began)

    async def ask(self, channel: str) -> None:
        payload = self.rig.slack.add(slack_events.mention(QUESTION, channel=channel))
        self.onlooker.asked[payload["event"]["ts"]] = time.monotonic()
        await self._deliver(slack_events.SlackSender(self._url).send(payload))

    async def fire(self, team: str, number: int) -> None:
        labels = {"alertname": f"Alert{number}", "severity": "critical", "team": team}
        payload = webhooks.group(
            webhooks.member(labels=labels),
            groupKey=json.dumps(labels),
            groupLabels=labels,
            commonLabels=labels,
        )
        self.onlooker.fired[CHANNELS[team]][labels["alertname"]] = time.monotonic()
        await self._deliver(webhooks.send(self._url, "alertmanager", payload))

    async def push(self, number: int) -> None:
        payload = {
            "ref": "refs/heads/main",
            "repository": {"full_name": f"acme/service-{number % REPOSITORIES}", "default_branch": "main"},
            "head_commit": {"id": f"{number:040x}", "message": "Update a dependency"},
        }
        headers = {"X-GitHub-Event": "push", "X-GitHub-Delivery": f"delivery-{number}"}
        await self._deliver(webhooks.send(self._url, "github", payload, headers))

    async def _deliver(self, request: Coroutine[None, None, slack_events.Answer]) -> None:
        with suppress(ClientError):
            if (await request).status == 200:
                return
        self.undelivered += 1


Action = Callable[[Contender], Coroutine[None, None, None]]


async def measure(server: RedisServer) -> None:
    for start in (_shipped_bot, _bolt):
        async with fresh(server) as rig, start(rig) as contender:
            await contender.warm_up()
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(contender.onlooker.watch())
                await _play(contender)
                watching.cancel()
            assert not rig.model.rejected, rig.model.rejected[0]
            _report(contender)


@asynccontextmanager
async def _shipped_bot(rig: Rig) -> AsyncIterator[Contender]:
    shutil.copytree(ROOT / "handlers", rig.bot.folder / "handlers", dirs_exist_ok=True)
    channels = "".join(f'{team} = "{channel}"\n' for team, channel in TEAM_CHANNELS.items())
    rig.bot.write("moonbus.toml", f"[handlers.incidents.channels]\n{channels}")
    rig.bot.env |= webhooks.CREDENTIALS
    gateway, _ = await asyncio.gather(rig.bot.start("gateway"), rig.bot.start("worker"))
    yield Contender("moonbus", rig, gateway.url)
    if dead := await rig.bot.dead():
        print(f"moonbus made {len(dead)} dead letters. The first: {dead[0]['error']}")


@asynccontextmanager
async def _bolt(rig: Rig) -> AsyncIterator[Contender]:
    rig.bot.env |= webhooks.CREDENTIALS
    port = free_port()
    async with rig.peer("with_bolt_on_call", port, CHANNELS=json.dumps(TEAM_CHANNELS)):
        yield Contender("Bolt", rig, f"http://127.0.0.1:{port}")


async def _answer(began: float, seen: Seen) -> Answer | Fault:
    if OUTAGE[0] <= time.monotonic() - began < OUTAGE[1]:
        return Fault(503, "The service is unavailable.")
    await asyncio.sleep(THINKING_SECONDS + (0 if seen.stream else WRITING_SECONDS))
    return Answer(ANSWER, pace=WRITING_SECONDS * Answer.chunk / len(ANSWER))


def _timetable() -> list[tuple[float, Action]]:
    moment, channels = random.Random(0).uniform, list(CHANNELS.values())
    teams = [team for team, count in ALERTS.items() for _ in range(count)]
    questions = [partial(Contender.ask, channel=channels[n % len(channels)]) for n in range(QUESTIONS)]
    alerts = [partial(Contender.fire, team=team, number=n) for n, team in enumerate(teams)]
    pushes = [partial(Contender.push, number=n) for n in range(PUSHES)]
    entries = [(moment(*ASKING), action) for action in questions]
    entries += [(moment(*STORM), action) for action in alerts + pushes]
    return sorted(entries, key=itemgetter(0))


async def _play(contender: Contender) -> None:
    """Nothing waits for an earlier request, so a slow bot gets no lighter load."""
    began = time.monotonic()
    contender.impose_limits(began)
    with suppress(TimeoutError):
        async with asyncio.timeout(LAST_SECOND):
            async with asyncio.TaskGroup() as requests:
                for second, action in _timetable():
                    await asyncio.sleep(began + second - time.monotonic())
                    requests.create_task(action(contender))
            await eventually(contender.onlooker.has_seen_everything, math.inf)


def _report(contender: Contender) -> None:
    onlooker, slack, model = contender.onlooker, contender.rig.slack, contender.rig.model
    answers, own, others = onlooker.answers(), onlooker.own_roots(), onlooker.other_roots()
    answered = sum(map(math.isfinite, answers))
    folded = [wait for wait in others if math.isfinite(wait)]
    roots = own + others
    prompt = sum(wait <= ROOT_BAR_SECONDS for wait in roots)
    limited = sum(refusal.endswith("ratelimited") for refusal in slack.refused)
    print(f"\n{contender.name}")
    print(f"  questions answered    {answered} of {QUESTIONS}", verdict(answered == QUESTIONS, "every one"))
    print(f"  first sign of life    {spread(onlooker.signs_of_life())}")
    print(f"  answer                {spread(answers)}")
    print(f"  alert's root          {spread(roots)}")
    print(f"    {len(own):3} of their own    {spread(own)}")
    print(f"    {len(folded):3} folded          {spread(folded)}")
    print(f"        their count     {spread(onlooker.storm_counts())}")
    print(f"    the slowest         {', '.join(f'{wait:.1f} s' for wait in sorted(roots)[-5:])}")
    print(
        f"  roots within {ROOT_BAR_SECONDS} s      {prompt} of {len(roots)}",
        verdict(prompt == len(roots), "every one"),
    )
    print(
        f"  {len(model.requests):,} model requests, of which {model.limit.refused:,} got a 429;"
        f" {sum(map(len, slack.calls.values())):,} Slack calls, of which {limited:,} got a 429;"
        f" {contender.undelivered} events not accepted"
    )
