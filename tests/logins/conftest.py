"""A gateway and a worker between Slack, a model and a ticket service that needs a login."""

import re
import secrets
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

from tests.support.bot import Bot, Process
from tests.support.model import Answer, ModelServer
from tests.support.oauth_service import Tracker, open_tracker
from tests.support.redis_server import free_port
from tests.support.slack import SlackServer
from tests.support.slack_events import CHANNEL, SIGNING_SECRET, SlackSender, command, mention

CONFIG = """
[mcp.tracker]
url = "{url}"
oauth = "user"
[mcp.hurried]
url = "{url}"
oauth = "user"
prefix = "hurried_"
login_timeout = 1
[mcp.team]
url = "{url}"
oauth = "shared"
prefix = "team_"
[rights.tracker_slow]
channels = ["{channel}"]
[profiles.default]
tools = {{ orchestration = true }}
"""
HANDLERS = """
local agent, bus, store = require("agent"), require("bus"), require("store")
agent.tool({ name = "delegate", description = "Ask a subagent.", run = function()
  return agent.new({}):submit("use whoami")
end })
bus.on("test.ask", function(event)
  local response = assert(agent.ask(nil, event.data.prompt, { tools = event.data.tools }))
  store.set("answer:" .. event.data.id, response.text)
end)
bus.on("test.later", function(event)
  local at = os.time() + 1
  bus.schedule(event.data.id, { type = "test.ask", data = event.data, at = at, on_behalf_of = event })
end)
"""


def obedient(seen):
    """Told to "use NAME…", it calls those tools, connecting first if it must, and repeats the results."""
    names = re.findall(r"use ([\w ]+)", seen.prompt)[-1].split()
    server = next((name for name in ("hurried", "team") if names[0].startswith(name)), "tracker")
    if seen.results and not seen.results[0].startswith("Connected"):
        return "RESULT " + " ".join(seen.results)
    if names[0] in seen.tools:
        return Answer(calls=[(name, {"id": "T-1"} if name == "close_ticket" else {}) for name in names])
    return (
        Answer(calls=[(f"connect_{server}", {})]) if f"connect_{server}" in seen.tools else "RESULT no tool"
    )


@dataclass
class Desk:
    bot: Bot
    slack: SlackServer
    model: ModelServer
    tracker: Tracker
    gateway: Process
    worker: Process

    def reset(self):
        self.slack.reset()
        self.model.reset()
        self.model.default = obedient
        self.tracker.grants.reset()
        self.tracker.closed.clear()

    @staticmethod
    def person():
        return f"U{secrets.token_hex(4).upper()}"

    async def send(self, payload):
        if "event" in payload:
            self.slack.add(payload)
        assert (await SlackSender(self.gateway.url).send(payload)).status == 200
        return payload

    async def ask(self, user, text):
        return await self.send(mention(text, user=user))

    async def said(self, question, words="RESULT"):
        """The bot's message with these words in the question's thread, once there is one."""

        def found():
            posts = [post for post in self.slack.posts if post.thread_ts == question["event"]["ts"]]
            return [post.text for post in posts if words in post.text]

        await self.slack.until(found)
        if words == "RESULT":  # so far it may be only the start of a streamed answer
            await self.bot.idle()
        return found()[-1]

    async def answer(self, user, text):
        return await self.said(await self.ask(user, text))

    async def take_whisper(self):
        await self.slack.until(lambda: self.slack.whispers)
        return self.slack.whispers.pop(0)

    async def link(self, user):
        """The next private note must be a link for `user`."""
        whisper = await self.take_whisper()
        assert whisper.user == user
        return re.search(r"<(http[^|>]+)", whisper.text)[1].replace("&amp;", "&")

    async def command(self, user, line):
        await self.send(command(line, user=user, response_url=self.slack.response_url(secrets.token_hex(4))))

    async def logged_in(self, name):
        """A new Slack user, who is `name` at the tracker."""
        user = self.person()
        question = await self.ask(user, "use whoami")
        await self.tracker.log_in(await self.link(user), name)
        assert await self.said(question) == f"RESULT {name}"
        return user

    async def in_redis(self):
        redis, found = self.bot.redis, []
        readers = {
            "string": redis.get,
            "hash": redis.hgetall,
            "set": redis.smembers,
            "stream": redis.xrange,
            "list": lambda key: redis.lrange(key, 0, -1),
            "zset": lambda key: redis.zrange(key, 0, -1),
        }
        for key in map(self.bot.key, await self.bot.keys()):
            if read := readers.get(await redis.type(key)):
                found.append((key, await read(key)))
        return str(found)

    async def leaks(self, *others):
        """The service's secrets, and these `others`, that are in Redis, a log or a request to the model."""
        logs = [process.output for process in self.bot.processes]
        shown = [post.raw for post in self.slack.posts]
        text = str([await self.in_redis(), logs, shown, [seen.body for seen in self.model.requests]])
        return [secret for secret in (*self.tracker.grants.secrets, *others) if secret in text]


@asynccontextmanager
async def open_desk(folder, redis_server, config=CONFIG):
    async with (
        open_tracker() as tracker,
        SlackServer() as slack,
        ModelServer() as model,
        Bot(folder, redis_server) as bot,
    ):
        port = free_port()
        bot.env |= slack.env() | model.env() | {"SLACK_SIGNING_SECRET": SIGNING_SECRET}
        bot.env |= {
            "MOONBUS_SECRET_KEY": secrets.token_hex(16),
            "MOONBUS_PUBLIC_URL": f"http://127.0.0.1:{port}/",
        }
        bot.env |= {"MOONBUS_LOG_LEVEL": "debug", "MOONBUS_LEASE_SECONDS": 3}
        bot.write("moonbus.toml", config.format(url=tracker.url, channel=CHANNEL))
        bot.write(
            "handlers/desk.lua",
            HANDLERS,
        )
        bot.ship("thread_reply.lua")
        gateway = await bot.start("gateway", PORT=port, MOONBUS_SECRET_KEY=None)
        desk = Desk(bot, slack, model, tracker, gateway, await bot.start("worker"))
        desk.reset()
        yield desk
        assert not await bot.leaked_keys()


@pytest.fixture(scope="module")
async def shared_desk(tmp_path_factory, redis_server):
    async with open_desk(tmp_path_factory.mktemp("bot"), redis_server) as desk:
        yield desk


@pytest.fixture
async def desk(shared_desk):
    """Each test ends with a search for tokens."""
    shared_desk.reset()
    yield shared_desk
    assert not await shared_desk.leaks()
    assert not shared_desk.model.rejected
    assert not await shared_desk.bot.dead()
