from pathlib import Path

import pytest

from tests.support.bot import Bot
from tests.support.model import ModelServer
from tests.support.slack import SlackServer
from tests.support.slack_events import SIGNING_SECRET
from tests.support.slack_office import Office


@pytest.fixture(scope="package")
async def shared_app(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("app")
    async with SlackServer() as slack, ModelServer() as model, Bot(folder, redis_server) as bot:
        bot.env |= slack.env() | model.env()
        bot.env |= {"SLACK_SIGNING_SECRET": SIGNING_SECRET, "MOONBUS_LEASE_SECONDS": 3}
        bot.write("handlers/main.lua", Path(__file__).with_name("handlers.lua").read_bytes())
        yield Office(bot, slack, model, await bot.start("dev"))


@pytest.fixture
async def app(shared_app):
    bot = shared_app.bot
    shared_app.slack.reset()
    shared_app.model.reset()
    await bot.redis.delete(*map(bot.key, ("slack:updates", "slack:votes", "slack:votes:order")))
    yield shared_app
    await bot.idle()
    assert (await bot.dead(), await bot.leaked_keys()) == ([], [])
