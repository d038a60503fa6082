import pytest

from tests.console.awkward_content import SECRET, add_awkward_content
from tests.console.crawling import crawl
from tests.console.sample_bot import fill, sample_office
from tests.support.bot import Bot
from tests.support.console import Console


@pytest.fixture(scope="package")
async def idle_console(tmp_path_factory, redis_server):
    """Of a bot that has never run."""
    async with Bot(tmp_path_factory.mktemp("idle"), redis_server) as bot:
        yield await Console.start(bot, MOONBUS_CONSOLE_URL="https://bot.example.com")


@pytest.fixture(scope="package")
async def office(tmp_path_factory, redis_server):
    """The tests share it, so each changes only what it has added itself."""
    async with sample_office(tmp_path_factory.mktemp("sample"), redis_server) as office:
        await fill(office)
        await add_awkward_content(office)
        yield office


@pytest.fixture(scope="package")
async def console(office):
    """The workers do not know its secret, so no record has it masked already."""
    return await Console.start(office.bot, SHOP_API_KEY=SECRET)


@pytest.fixture(scope="package")
async def every_page(console):
    return await crawl(console)
