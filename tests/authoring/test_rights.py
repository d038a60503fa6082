"""Rules as their author meets them: in `check`, `doctor`, `test` and `chat`."""

import json
import sys

import pytest

from tests.support.bot import ROOT
from tests.support.model import call
from worker.agent.config.profiles import Profiles
from worker.agent.config.rights import Rights
from worker.core.config.file import Config
from worker.core.errors import SetupError
from worker.core.folder import Folder

pytestmark = pytest.mark.slow

TOOL = 'agent.tool { name = "restart", run = function(_, call) return "restarted for " .. call.user end }'
SERVER = f"""
[mcp.example]
command = {json.dumps(sys.executable)}
args = [{json.dumps(str(ROOT / "tests/tools/mcp_example.py"))}]
"""


def rules(*patterns):
    return "".join(f'[rights."{pattern}"]\nusers = ["S0ONCALL"]\n' for pattern in patterns)


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ('[rights.a]\nuser = ["U1"]', 'rights.a.user: unknown key (did you mean "users"?)'),
        ('[rights.a]\nusers = ["@oncall"]', '"@oncall" is not a user or group id'),
        ('[rights.a]\nchannels = ["#ops"]', '"#ops" is not a channel id'),
        ("[rights.a]\napprovers = []", "rights.a.approvers: "),
        ('[rights.a]\nusers = ["U1"]\nallow_self = true', "allow_self needs approvers"),
        ("[rights.a]", "a rule needs users, channels or approvers"),
        ('[right.a]\nusers = ["U1"]', 'did you mean "rights"'),
        ('[profiles.a]\nchannels = ["C1"]\n[profiles.b]\nchannels = ["C1"]', 'already has the profile "a"'),
    ],
)
def test_a_rule_that_would_not_do_what_it_says_is_refused(tmp_path, table, fault):
    (path := tmp_path / "moonbus.toml").write_text(table)
    with pytest.raises(SetupError) as raised:
        config = Config.read(path)
        Rights(config)
        Profiles(config, Folder(tmp_path), "openai:any")
    assert fault in str(raised.value)


async def test_check_reports_a_rule_that_matches_no_tool(bot):
    bot.write("handlers/tool.lua", TOOL)
    bot.write("moonbus.toml", rules("re*", "restrat*"))
    result = await bot.moonbus("check", check=False)
    assert (result.code, result.lines[0]) == (
        1,
        'moonbus.toml:3: rights.restrat*: this rule matches no tool (did you mean "restart"?)',
    )


async def test_check_asks_the_mcp_servers_and_only_warns_if_one_does_not_answer(bot):
    bot.write("moonbus.toml", rules("process_*", "proces_id") + SERVER)
    result = await bot.moonbus("check", check=False)
    assert (result.code, len(result.lines)) == (1, 2) and 'did you mean "process_id"' in result.stdout
    bot.write("moonbus.toml", rules("proces_id") + '[mcp.down]\ncommand = "./no-such-server"')
    assert "warning: rights.proces_id" in (await bot.moonbus("check")).stdout


async def test_doctor_reports_idle_rules_and_groups_that_cannot_be_looked_up(bot, slack, model):
    model.default, slack.groups["S0ONCALL"] = "OK", ["U0BOB"]
    bot.write("moonbus.toml", rules("process_id", "pods_*") + 'approvers = ["S0GONE"]' + SERVER)
    findings = (await bot.moonbus("doctor", "--json", check=False)).json()
    idle, gone, fine = (each for each in findings if each["check"].startswith("rights"))
    assert [each["status"] for each in (idle, gone, fine)] == ["fail", "fail", "ok"]
    assert "rights.pods_*: this rule matches no tool" in idle["message"]
    assert "no_such_subteam" in gone["message"]


async def test_the_lua_tests_of_the_docs_pass_under_the_rules_of_the_docs(bot):
    page = (ROOT / "docs/rights.md").read_text()
    bot.ship("thread_reply.lua")
    bot.write("moonbus.toml", page.partition("```toml\n")[2].partition("```")[0])
    bot.write("handlers/tests/rights_test.lua", page.partition("```lua rights\n")[2].partition("```")[0])
    assert "2 passed" in (await bot.moonbus("test")).stdout


async def test_in_the_terminal_one_can_be_anybody_anywhere_and_the_trail_says_so(bot, model):
    bot.ship("thread_reply.lua")
    bot.write("handlers/tool.lua", TOOL)
    bot.write("moonbus.toml", rules("restart") + 'channels = ["C0OPS"]')
    model.default = lambda seen: seen.results[0] if seen.results else call("restart")
    result = await bot.moonbus("chat", stdin="go\n/as U0BOB S0ONCALL\n/in C0OPS\ngo\n")
    assert "not allowed" in result.lines[0] and result.lines[-1] == "restarted for U0BOB"
    assert "/in CHANNEL" in result.stderr
    assert [entry["via"] for entry in (await bot.moonbus("audit", "--json")).json()] == ["terminal"] * 2
