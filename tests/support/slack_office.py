"""One gateway and one worker between the two stand-ins, for the many tests that can share them."""

import secrets
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.bot import Bot, Process, eventually
from tests.support.model import ModelServer
from tests.support.slack import SlackServer
from tests.support.slack_events import SIGNING_SECRET, SlackSender, click


async def card_in(slack):
    """The card that is open, once there is one."""
    return (await slack.until(lambda: [post for post in slack.posts if "Approve" in post.buttons]))[-1]


async def waiting_at_a_floor(bot, count):
    """A line of a direct message can steer a turn only once a worker has begun its run."""

    async def is_so():
        floors = await bot.redis.keys(bot.key("*slack:floor:*"))
        fields = [field for floor in floors for field in await bot.redis.hkeys(floor)]
        return sum(field.startswith("waits:") for field in fields) == count

    await eventually(is_so)


@asynccontextmanager
async def open_office(folder, redis_server, **env):
    async with SlackServer() as slack, ModelServer() as model, Bot(folder, redis_server) as bot:
        bot.env |= slack.env() | model.env() | {"SLACK_SIGNING_SECRET": SIGNING_SECRET} | env
        bot.ship("deploy.lua", "thread_reply.lua")
        bot.write("handlers/office.lua", Path(__file__).with_suffix(".lua").read_bytes())
        yield Office(bot, slack, model, await bot.start("dev"))


@dataclass
class Office:
    bot: Bot
    slack: SlackServer
    model: ModelServer
    process: Process

    async def restart(self):
        await self.process.kill()
        self.process = await self.bot.start("dev")

    async def send(self, payload):
        """Deliver a payload through the gateway. A new message appears in the workspace too."""
        if "event" in payload and not payload["event"].get("hidden"):
            self.slack.add(payload)
        assert (await SlackSender(self.process.url).send(payload)).status == 200
        return payload

    def click(self, post, label, user):
        button, url = post.buttons[label], self.slack.response_url(secrets.token_hex(4))
        return click(
            button["action_id"], button["value"], post.raw, user=user, channel=post.channel, response_url=url
        )

    async def press(self, post, label, user):
        await self.send(self.click(post, label, user))

    async def call(self, name, *arguments):
        """What `slack.NAME(arguments…)` returns in a handler, as a list, or the message that it raises."""
        id = secrets.token_hex(4)
        await self.bot.send("test.call", {"id": id, "name": name, "arguments": arguments})
        return await eventually(lambda: self.bot.stored(f"outcome:{id}"))

    async def idle(self):
        await self.bot.idle()

    async def logged(self, *parts):
        """Wait for one line of the log that has all of these."""
        await eventually(
            lambda: any(all(part in line for part in parts) for line in self.process.output.split("\n"))
        )
