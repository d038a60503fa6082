"""Every Lua example in the README and the docs runs, in `moonbus test` or `moonbus eval`.

A block that starts with a comment such as `-- handlers/oncall.lua` is that file, and the tests further down
its page see it. Any other block is a file's top level if it defines something, and else a handler's body.
"""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

from tests.support.bot import ROOT

pytestmark = pytest.mark.slow

BLOCK = re.compile(r"^( *)```lua\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
DEFINES = re.compile(
    r"^(bus\.(on|cron)|slack\.command|agent\.tool|function |_G\[|rawset|pando_register)", re.MULTILINE
)
IS_AN_EVAL = re.compile(r"^(eval\(|t\.judge)", re.MULTILINE)
HARNESS = """\
local example = require("example_harness")
local require, agent, bus, slack =
  example.require, example.modules.agent, example.modules.bus, example.modules.slack
"""
WITH_A_CARD = """\
bus.on("slack.example", function(event) slack.confirm(event, "Sure?") end)
bus.on("slack.example", function(event)
  slack.form(event, { title = "Pods", fields = { { name = "pods", type = "number" } } })
end)
test("runs", function(t) t.send("slack.example")
"""


def examples():
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))):
        text, files = page.read_text(), []
        for block in BLOCK.finditer(text):
            line, code = text.count("\n", 0, block.start()) + 1, textwrap.dedent(block[2])
            yield f"{page.stem}_{line}", code, list(files)
            if re.match(r"-- handlers/\w+\.lua", code):
                files.append(code)


def as_test_file(bot, code, earlier_files):
    if re.search(r"^test\(", code, re.MULTILINE):
        return "".join(f"do\n{file}end\n" for file in earlier_files) + code
    if re.search(r"^(local \w+ = |assert\()?t\.", code, re.MULTILINE):
        return f"{WITH_A_CARD}{code}end)"
    turn = "{}"
    if named := re.match(r"-- (handlers/(agents|lib)/(.+)\.lua)", code):
        bot.write(named[1], code)
        arguments = ", ".join(f'{name} = "api"' for name in re.findall(r"\bargs\.(\w+)", code))
        turn = f'{{ agent = "{named[3]}", args = {{ {arguments} }} }}' if named[2] == "agents" else turn
        code = "" if named[2] == "agents" else f'require("{named[3]}")\n'
    elif not DEFINES.search(code):
        code = f"example.bodies[1] = function(event)\n{code}end\n"
    return f'{HARNESS}do\n{code}end\ntest("runs", function(t) example.run(t, {turn}) end)'


async def test_every_example_in_the_docs_runs(bot):
    bot.write(
        "handlers/lib/example_harness.lua", Path(__file__).with_name("example_harness.lua").read_bytes()
    )
    bot.write("handlers/knowledge/disk.md", "# Disk full\n\nWhen the api runs out of disk, rotate the logs.")
    shutil.copytree(ROOT / "handlers/lib/incident", bot.folder / "handlers/lib/incident")
    names = []
    for name, code, earlier_files in examples():
        if IS_AN_EVAL.search(code):
            continue
        if re.search(r"^test\(", code, re.MULTILINE):  # the docs' tests count on the starter's answers
            earlier_files.append((ROOT / "handlers" / "thread_reply.lua").read_text())
        names.append(f"handlers/tests/{name}_test.lua")
        bot.write(names[-1], as_test_file(bot, code, earlier_files))
    result = await bot.moonbus("test", "--verbose", check=False)
    assert result.code == 0, "".join(re.findall(r".*\n  FAIL.*\n.*\n", result.stdout)) + result.stderr
    assert len(names) > 60
    assert set(names) <= set(result.lines)
    assert not re.search("a hook failed|a filter failed|never fire", result.stdout)


async def test_every_eval_in_the_docs_runs(bot, model):
    bot.ship("thread_reply.lua")
    model.default = lambda seen: '{"reason": "It does.", "verdict": "pass"}' if seen.schema else "It is down."
    found = {name: code for name, code, _ in examples() if IS_AN_EVAL.search(code)}
    for name, code in found.items():
        bot.write(
            f"handlers/evals/{name}_eval.lua",
            code if "eval(" in code else f'eval("", function(t) {code} end)',
        )
    assert len((await bot.moonbus("eval", "--json")).json()) == len(found) > 2
