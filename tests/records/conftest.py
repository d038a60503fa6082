"""One gateway and one worker between the stand-ins, and a bus on which to ask what `operations/` says."""

from pathlib import Path

import pytest

from tests.support.bot import Bot
from tests.support.model import ModelServer
from tests.support.slack import SlackServer
from tests.support.slack_events import SIGNING_SECRET
from tests.support.slack_office import Office
from worker.bus.client import Bus
from worker.core.config.settings import Settings

CONFIG = """
[profiles.default]
tools = { orchestration = true }
[profiles.cramped]
context = 1000
[profiles.spare]
fallback_model = "anthropic:claude-sonnet-4-6"
"""


def bus_of(bot):
    return Bus(bot.redis, Settings(MOONBUS_NAMESPACE=bot.namespace))


def furnish(bot):
    bot.ship("thread_reply.lua", "memory.lua")
    bot.write("handlers/main.lua", Path(__file__).with_name("handlers.lua").read_bytes())
    bot.write("moonbus.toml", CONFIG)


class Bureau(Office):
    """Its `process` is the gateway."""

    @property
    def bus(self):
        return bus_of(self.bot)

    async def handle(self, event_type, data=None, **fields):
        await self.bot.send(event_type, data, **fields)
        await self.idle()

    async def say(self, payload):
        await self.send(payload)
        await self.idle()
        return payload


@pytest.fixture(scope="module")
async def opened(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("bureau")
    async with SlackServer() as slack, ModelServer() as model, Bot(folder, redis_server) as bot:
        bot.env |= slack.env() | model.env() | {"SLACK_SIGNING_SECRET": SIGNING_SECRET}
        furnish(bot)
        bureau = Bureau(bot, slack, model, await bot.start("gateway"))
        bureau.worker = await bot.start("worker")
        yield bureau


@pytest.fixture
async def bureau(opened):
    opened.model.reset()
    opened.model.default = "Fine."
    opened.slack.reset()
    return opened


@pytest.fixture
def bus(bot):
    """Of a namespace of its own, with no worker."""
    return bus_of(bot)


@pytest.fixture
def furnished(bot):
    furnish(bot)
    return bot
