import pytest

from tests.support.slack_office import open_office


@pytest.fixture(scope="package")
async def shared_office(tmp_path_factory, redis_server):
    async with open_office(tmp_path_factory.mktemp("office"), redis_server) as office:
        yield office


@pytest.fixture
async def office(shared_office):
    bot = shared_office.bot
    shared_office.slack.reset()
    shared_office.model.reset()
    await bot.redis.delete(
        bot.key("slack:updates"), bot.key("dead")
    )  # the stand-in's minute starts afresh too
    yield shared_office
    await bot.idle()
    assert await bot.dead() == []
    assert await bot.leaked_keys() == []


@pytest.fixture
def slack(office):
    return office.slack


@pytest.fixture
def model(office):
    return office.model
