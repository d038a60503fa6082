import re
from pathlib import Path

import pytest

from tests.support.bot import eventually

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


def add(bot, name):
    source = (HERE / name).read_text()
    bot.write(f"handlers/tests/{name}", source)
    return len(re.findall(r"^test\(", source, re.MULTILINE))


async def test_the_test_api_on_a_redis_that_keeps_nothing(bot, tmp_path):
    count = add(bot, "passing_test.lua")
    config = '[handlers]\ntoken = "${NOT_SET_1}"\n[mcp.marker]\ncommand = "touch"\nargs = ["started"]'
    bot.write("moonbus.toml", config)
    (temporary := tmp_path / "t").mkdir()
    result = await bot.moonbus("test", "-v", check=False, REDIS_URL=None, TMPDIR=temporary)
    assert (result.code, result.lines[-1:]) == (0, [f"{count} passed"]), result.stdout + result.stderr
    assert (result.stdout.count("info: once"), result.stderr) == (4, "")  # two runs, each woken once
    assert sorted(path.name for path in bot.folder.iterdir()) == ["handlers", "moonbus.toml"]
    assert list(temporary.iterdir()) == []


async def test_each_way_to_fail_is_explained_and_the_bots_keys_stay_untouched(bot, own_redis):
    count = add(bot, "failing_test.lua")
    bot.write("handlers/tests/broken_test.lua", b"\ntest(")
    await bot.redis.set(bot.key("store:a"), '"the bot\'s"')
    await bot.send("crash")
    result = await bot.moonbus("test", check=False)
    assert (result.code, result.lines[-1]) == (1, f"0 passed, {count + 1} failed"), result.stdout
    broken, *reports = result.stdout.split("  FAIL ")[1:]
    assert "broken_test.lua:2:" in broken
    for name, _, explanation in (report.partition("\n") for report in reports):
        assert name in explanation
    assert (await bot.keys(), await bot.stored("a")) == (["inbox", "store:a"], "the bot's")
    assert await bot.redis.keys("{moonbus-test-*") == []


async def test_running_no_test_is_a_failure(bot):
    assert "found no tests" in (await bot.moonbus("test", check=False)).stderr
    bot.write("handlers/tests/a_test.lua", 'test("one", function() end)')
    result = await bot.moonbus("test", "-k", "two", check=False)
    assert (result.code, result.stderr) == (1, 'moonbus: no test has "two" in its name\n')


async def test_a_test_that_is_stopped_leaves_no_key(bot, own_redis):
    waits = 'test("waits", function(t) slack.confirm(t.send("slack.message"), "?") end)'
    bot.write("handlers/tests/a_test.lua", waits)
    process = await bot.start("test", wait=False)
    await eventually(lambda: bot.redis.keys("{moonbus-test-*journal*"))
    assert await process.stop() == 130
    assert await bot.redis.keys("{moonbus-test-*") == []


async def test_the_starter_project_passes_check_and_overwrites_nothing(bot):
    bot.write("handlers/thread_reply.lua", "-- mine")
    await bot.moonbus("init")
    assert (bot.folder / "handlers/thread_reply.lua").read_text() == "-- mine"
    assert "function slack.reply(" in (bot.folder / "types/slack.lua").read_text()
    assert '"types"' in (bot.folder / ".luarc.json").read_text()
    (bot.folder / ".env.example").rename(bot.folder / ".env")
    (verdict,) = (await bot.moonbus("check", MOONBUS_MODEL=None)).lines
    assert verdict.startswith("ok: ")


async def test_the_starter_project_passes_its_tests(bot):
    await bot.moonbus("init")
    result = await bot.moonbus("test", check=False, REDIS_URL=None, MOONBUS_MODEL=None)
    assert result.code == 0, result.stdout
    for name in ("deploy", "redact", "thread_reply"):
        assert f"handlers/tests/{name}_test.lua" in result.lines


async def test_a_scripted_answer_in_a_code_block_meets_a_schema(bot):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("rate", function()
          store.set("rating", assert(agent.ask(nil, "Rate it.", { schema = { type = "object" } })).data)
        end)
        """,
    )
    bot.write(
        "handlers/tests/main_test.lua",
        """
        test("the rating is kept", function(t)
          t.model('```json {"level": 2} ```')
          t.send("rate")
          t.equal(store.get("rating"), { level = 2 })
        end)
        """,
    )
    assert "1 passed" in (await bot.moonbus("test")).stdout
