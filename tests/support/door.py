"""A `moonbus gateway` with no worker behind it, so that what it published stays in Redis to be read."""

import json
from contextlib import asynccontextmanager

import aiohttp

from tests.support import webhooks
from tests.support.bot import Bot, eventually
from tests.support.redis_server import VOLATILE, RedisServer
from tests.support.slack_events import SIGNING_SECRET, SlackSender
from tests.support.socket_mode import BOT_TOKEN, SocketSlack


@asynccontextmanager
async def opened(folder, config="", **variables):
    """A door with every credential but the app token. An empty variable counts as not set."""
    async with (
        RedisServer(folder / "redis", *VOLATILE) as server,  # its own, since tests kill it and freeze it
        SocketSlack() as api,
        Bot(folder / "project", server) as bot,
    ):
        bot.write("moonbus.toml", config)
        bot.env |= {
            "MOONBUS_SLACK_API_URL": api.url,
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_SIGNING_SECRET": SIGNING_SECRET,
            **webhooks.CREDENTIALS,
        }
        yield Door(bot, server, api, await bot.start("gateway", **variables))


class Door:
    def __init__(self, bot, server, api, process):
        self.bot = bot
        self.server = server
        self.api = api
        self.process = process
        self.url = process.url
        self.slack = SlackSender(process.url)
        self.redis = bot.redis
        self.key = bot.key

    async def deliver(self, *payloads):
        """Send Slack payloads one by one, expect each to be acknowledged, and return the new events."""
        for payload in payloads:
            answer = await self.slack.send(payload)
            assert answer.status == 200, answer
        return await self.events()

    async def notify(self, route, *payloads):
        """The same for webhooks."""
        for payload in payloads:
            answer = await webhooks.send(self.url, route, payload)
            assert answer.status == 200, answer
        return await self.events()

    async def events(self):
        """Take the queued events out of Redis. Those of one thread are in the order of its queue."""
        lanes = await self.redis.keys(self.key("thread:*"))
        async with self.redis.pipeline() as transaction:
            transaction.xrange(self.key("events:urgent")).xrange(self.key("events"))
            for lane in lanes:
                transaction.lrange(lane, 0, -1)
            transaction.delete(
                *map(self.key, ("events:urgent", "events", "heads", "hurried", "backlog")), *lanes
            )
            urgent, normal, *waiting, _ = await transaction.execute()
        records = [fields["record"] for _, fields in urgent + normal]
        records += [job.partition(" ")[2] for lane in waiting for job in lane]
        return [json.loads(record)["event"] for record in records]

    async def forget(self):
        self.api.errors.clear()
        if keys := await self.redis.keys(self.key("*")):
            await self.redis.delete(*keys)

    async def get(self, path):
        async with aiohttp.request("GET", self.url + path) as response:
            return response.status, await response.text()

    async def until_readiness(self, status, reason=""):
        async def is_so():
            found, text = await self.get("/readyz")
            return found == status and reason in text

        await eventually(is_so)
