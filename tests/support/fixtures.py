import pytest

from tests.support.bot import Bot
from tests.support.redis_server import DURABLE, VOLATILE, RedisServer


@pytest.fixture(scope="session")
async def redis_server(tmp_path_factory):
    """Shared by all tests, each in its own namespace."""
    async with RedisServer(tmp_path_factory.mktemp("redis"), *VOLATILE) as server:
        yield server


@pytest.fixture
async def own_redis(tmp_path):
    """For a test that kills, freezes or reconfigures Redis. The `bot` of such a test uses it."""
    async with RedisServer(tmp_path / "redis", *DURABLE) as server:
        yield server


@pytest.fixture
def redis_of_bot(request):
    return request.getfixturevalue("own_redis" if "own_redis" in request.fixturenames else "redis_server")


@pytest.fixture
async def bot(tmp_path, redis_of_bot):
    """Fails the test if it leaves a key behind."""
    async with Bot(tmp_path / "project", redis_of_bot) as bot:
        yield bot
        for process in bot.processes:
            await process.kill()
        assert await bot.leaked_keys() == []
