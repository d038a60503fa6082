"""Forms in Lua tests and in `moonbus chat`."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCALE = """
    slack.command("/bot scale", function(event, args)
      local values, by, code = slack.form(event, { title = "Scale", users = args[1], fields = {
        { name = "path", label = "Path \\27[2J" },
        { name = "pods", type = "number", default = 3 },
        { name = "region", options = { "us", { value = "eu", label = "Europe" } } },
        { name = "why", type = "long_text", default = "none", optional = true },
        { name = "dry", type = "boolean" },
      } })
      slack.reply(event, values and json.encode({ values, by.user }) or code)
    end)
"""


async def test_forms_in_lua_tests(bot):
    bot.write("handlers/tests/forms_test.lua", Path(__file__).with_name("forms_test.lua").read_bytes())
    result = await bot.moonbus("test", check=False)
    assert (result.code, "5 passed" in result.stdout) == (0, True), result.stdout


async def test_the_chat_asks_field_by_field_until_each_answer_fits(bot):
    bot.write("handlers/scale.lua", SCALE)
    lines = ["/bot scale", "", "/tmp", "many", "", "europe", "a\\nb", "y"]
    lines += ["/bot scale S0OPS", "/as U0BOB S0OPS", "api", "0.5", "us", "-", ""]
    lines += ["/bot scale", "api", "stop", "/bot scale"]
    result = await bot.moonbus("chat", stdin="\n".join(lines))

    assert [*map(json.loads, result.lines[:2]), *result.lines[2:]] == [
        [{"path": "/tmp", "pods": 3, "region": "eu", "why": "a\nb", "dry": True}, "UYOU"],
        [{"path": "api", "pods": 0.5, "region": "us", "dry": False}, "U0BOB"],
        "withdrawn",
        "withdrawn",
    ]
    for note in ("needs an answer", "must be a number", "Enter for 3", "not one of the people", "\\x1b[2J"):
        assert note in result.stderr
