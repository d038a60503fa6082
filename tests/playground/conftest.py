import itertools
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from yarl import URL

from tests.support.bot import ROOT, Bot, Process, eventually
from tests.support.model import ModelServer

ADA, BEN, CY = "U0ADA", "U0BEN", "U0CY"
CHANNELS = [f"C0TEST{number}" for number in range(30)]
"""The config names them, so the playground has them. Each test takes one."""

_numbers = itertools.count()


async def link_of(process):
    return URL((await eventually(lambda: re.search(r"^The \w+ is at (\S+)$", process.output, re.M)))[1])


@dataclass
class Dev:
    bot: Bot
    model: ModelServer
    process: Process
    link: URL


class Chat:
    """One browser tab."""

    def __init__(self, page, link, channel=None):
        self.page, self.channel, self._link = page, channel, link
        self.composer = page.get_by_role("textbox", name="Message", exact=True)
        self.log = page.get_by_role("log")

    async def open(self, person=ADA):
        place = {"channel": self.channel} if self.channel else {}
        await self.page.goto(str(self._link.update_query({"as": person} | place)))
        return self

    async def say(self, text):
        await self.composer.fill(text)
        await self.composer.press("Enter")

    def message(self, text):
        return self.log.get_by_role("article").filter(has_text=text)

    async def use(self, text, tool):
        await self.message(text).first.hover()
        await self.message(text).first.get_by_label(tool).click()


@pytest.fixture(scope="package")
async def shared_dev(tmp_path_factory, redis_server):
    async with ModelServer() as model, Bot(tmp_path_factory.mktemp("playground"), redis_server) as bot:
        shutil.copytree(ROOT / "handlers", bot.folder / "handlers", dirs_exist_ok=True)
        bot.write("handlers/a_tryouts.lua", Path(__file__).with_name("tryouts.lua").read_bytes())
        bot.write("moonbus.toml", f"[handlers]\ntried = {CHANNELS}\n[handlers.incidents]\nquiet_seconds = 2")
        bot.env |= model.env()
        process = await bot.start("dev")
        yield Dev(bot, model, process, await link_of(process))


@pytest.fixture
def dev(shared_dev):
    shared_dev.model.reset()
    return shared_dev


@pytest.fixture
async def chat(dev, page):
    """Ada, in an empty channel."""
    return await Chat(page, dev.link, CHANNELS[next(_numbers)]).open()
