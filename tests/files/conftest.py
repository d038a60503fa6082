"""One gateway and worker with the shipped `thread_reply.lua` and `redact.lua`, for all tests of files."""

import shutil
from pathlib import Path

import pytest

from tests.support.bot import ROOT
from tests.support.slack_events import mention
from tests.support.slack_office import open_office

CONFIG = "[profiles.small]\ncontext = 4000\n"


@pytest.fixture(scope="package")
async def shared_office(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("files")
    (folder / "handlers").mkdir()
    (folder / "moonbus.toml").write_text(CONFIG)
    for handler in (ROOT / "handlers/redact.lua", Path(__file__).with_name("handlers.lua")):
        shutil.copy(handler, folder / "handlers")
    async with open_office(folder, redis_server) as office:
        yield office


@pytest.fixture
async def office(shared_office):
    bot = shared_office.bot
    shared_office.slack.reset()
    shared_office.model.reset()
    shared_office.model.default = "Done."
    stale = [key for key in await bot.keys() if key.startswith(("files:", "slack:twins"))]
    await bot.redis.delete(*map(bot.key, ("slack:updates", "dead", *stale)))
    yield shared_office
    await bot.idle()
    assert await bot.dead() == []
    assert await bot.leaked_keys() == []
    assert not shared_office.model.rejected


@pytest.fixture
def slack(office):
    return office.slack


@pytest.fixture
def model(office):
    return office.model


@pytest.fixture
def ask(office):
    """Mentions the bot and waits for the end of its turn. Returns the mention."""

    async def ask(text="why?", under=None, **fields):
        if under:
            fields |= {"thread_ts": under["event"]["ts"], "channel": under["event"]["channel"]}
        payload = await office.send(mention(text, **fields))
        await office.idle()
        return payload

    return ask
