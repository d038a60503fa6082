"""Settings come from three places, and a wrong one is one line that names it."""

import asyncio

import pytest

from tests.support.bot import ROOT
from tests.support.redis_server import VOLATILE, RedisServer
from worker.core.config.file import TABLES
from worker.core.config.settings import Settings, variable_of

pytestmark = pytest.mark.slow

WRONG = [
    (["worker"], {"REDIS_URL": None}, "REDIS_URL is not set"),
    (["worker"], {"REDIS_URL": "localhost:6379"}, "REDIS_URL must start with redis://"),
    (["emit", "x"], {"REDIS_URL": "redis://:hunter2-hunter2@127.0.0.1:1"}, "REDIS_URL (redis://127.0.0.1:1)"),
    (["emit", "x"], {"REDIS_URL": "redis://127.0.0.1:port"}, "REDIS_URL is not valid"),
    (["emit", "x"], {"REDIS_URL": "redis://[::1"}, "REDIS_URL"),
    (["emit", "x"], {"REDIS_URL": "redis+sentinel://127.0.0.1:1"}, "/MASTER"),
    (["emit", "x"], {"REDIS_URL": "redis+cluster://127.0.0.1:1/3"}, "only database 0"),
    (
        ["emit", "x"],
        {"REDIS_URL": "rediss+cluster://:hunter2-hunter2@127.0.0.1:1"},
        "(rediss+cluster://127.0",
    ),
    (["emit", "x"], {"MOONBUS_CONCURRENCY": "many"}, "MOONBUS_CONCURRENCY should be a valid integer"),
    (["emit", "x"], {"MOONBUS_CONFIG": "absent.toml"}, "MOONBUS_CONFIG: absent.toml"),
    (["emit", "x", "--data", "{oops"], {}, "--data is not JSON"),
    (["emit", "two words"], {}, "without spaces"),
    (["worker"], {"MOONBUS_HANDLERS": "absent"}, "MOONBUS_HANDLERS: absent"),
    (["gateway"], {}, "SLACK_SIGNING_SECRET"),
    (["run", "absent.lua"], {}, "absent.lua"),
    (["dead", "show", "nothing"], {}, 'no dead letter "nothing"'),
]


async def refusal(bot, *arguments, **env):
    result = await bot.moonbus(*arguments, check=False, **env)
    assert (result.code, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
    return result.stderr


@pytest.mark.parametrize(("arguments", "env", "expected"), WRONG)
async def test_a_wrong_setting_or_argument_is_one_line(bot, arguments, env, expected):
    line = await refusal(bot, *arguments, **env)
    assert expected in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("moonbus.toml", "lease_seconds = 0", "MOONBUS_LEASE_SECONDS (from moonbus.toml)"),
        ("handlers/a.lua", "local x\nif then", "handlers/a.lua:2:"),
    ],
)
async def test_a_wrong_file_is_one_line_with_the_place(bot, name, content, expected):
    bot.write(name, content)
    assert expected in await refusal(bot, "worker")


@pytest.mark.parametrize(
    ("value", "expected"),
    [("Zoë", ".env:2: WHO has a character that the locale"), ("a\0b", ".env:2: no variable")],
)
async def test_a_value_that_the_environment_cannot_hold_is_one_line(bot, value, expected):
    bot.write(".env", f"# Who greets.\nWHO={value}")
    assert expected in await refusal(bot, "emit", "x", LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)


async def test_a_wrong_password_stops_a_worker_at_once(bot, tmp_path):
    async with RedisServer(tmp_path / "redis", *VOLATILE) as redis:
        await redis.client.config_set("requirepass", "the-right-one")
        line = await refusal(bot, "worker", REDIS_URL=redis.url.replace("//", "//:the-wrong-one@"))
    assert "REDIS_URL" in line
    assert "the-wrong-one" not in line


async def test_the_environment_wins_over_env_file_which_wins_over_the_config(bot):
    spaces = [f"{bot.namespace}-{source}" for source in ("environment", "file", "config")]
    bot.env["MOONBUS_NAMESPACE"] = None
    bot.write("moonbus.toml", f'Namespace = "{spaces[2]}"')
    await bot.moonbus("emit", "x")
    bot.write(".env", f"\ufeffexport moonbus_namespace = '{spaces[1]}' # why\r\n".encode("utf-16-le"))
    await asyncio.gather(bot.moonbus("emit", "x"), bot.moonbus("emit", "x", MOONBUS_NAMESPACE=spaces[0]))
    assert [await bot.redis.xlen(f"{{{space}}}:events") for space in spaces] == [1, 1, 1]


def test_every_setting_and_table_is_in_the_manual():
    page = (ROOT / "docs/configuration.md").read_text()
    names = [f"`{variable_of(field)}`" for field in Settings.model_fields] + [f"`[{name}" for name in TABLES]
    assert [name for name in names if name not in page] == []
