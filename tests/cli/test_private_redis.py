"""Without REDIS_URL, the commands of one folder share a Redis that runs for as long as one of them does."""

import pytest

from tests.support.bot import Bot, eventually

pytestmark = pytest.mark.slow


@pytest.fixture
async def bot(tmp_path, redis_server):
    async with Bot(tmp_path, redis_server) as bot:
        bot.env["REDIS_URL"] = None
        yield bot


def is_running(bot):
    return "bye bye" not in (bot.folder / ".moonbus/redis.log").read_text()


@pytest.mark.parametrize("depth", [0, 100])
async def test_it_stops_with_its_command_and_keeps_its_data(bot, depth):
    bot.folder /= "a folder" + "x" * depth  # a socket's path has a limit of about 100 bytes
    bot.folder.mkdir()
    bot.env["TMPDIR"] = bot.folder
    for count in ("1", "2"):
        assert (await bot.run('print(store.incr("n"))')).lines == [count]
        assert not is_running(bot)


async def test_other_commands_find_it_and_it_does_not_outlive_a_killed_one(bot):
    bot.write("handlers/main.lua", 'bus.on("say", function(event) slack.post("C0OPS", event.data.what) end)')
    await bot.moonbus("emit", "say", "--data", '{"what": "from before"}')
    dev = await bot.start("dev")
    await bot.run('bus.emit("say", { what = "from a script" })')
    await dev.logged("from before")
    await dev.logged("from a script")
    assert is_running(bot)

    await dev.kill()
    await eventually(lambda: not is_running(bot))


async def test_without_a_server_the_error_gives_the_install_command(bot):
    result = await bot.moonbus("emit", "x", check=False, PATH=bot.folder)
    assert result.code == 1
    assert " install " in result.stderr
