import re

import pytest

from tests.support.bot import ROOT
from worker.cli.authoring.check import check
from worker.core.config.file import TABLES, Config
from worker.core.telemetry import logs
from worker.lua.outline import Outline


@pytest.fixture
def checked(bot, monkeypatch, capsys):
    """The exit status and the lines of a check, in this process."""

    def run(files):
        for name, content in files.items():
            bot.write(name, content.encode())
        monkeypatch.chdir(bot.folder)
        monkeypatch.setattr("os.environ", bot.environment())
        monkeypatch.setattr(logs, "configure", lambda *_, **__: None)
        return check(), [line for line in capsys.readouterr().out.splitlines() if "[warning" not in line]

    return run


async def test_every_fault_is_listed_with_its_line_and_the_nearest_name(bot):
    bot.write("handlers/a.lua", b"\nlocal = 1")
    bot.write("handlers/b.lua", 'bus.on("slack.mentoin", function(event)\n  slack.replay(event, "x")\nend)')
    bot.write("handlers/c.lua", b'\n\nlocal stor = require("stor")')
    bot.write(
        "moonbus.toml", '[http]\nalow = []\n\n[slack]\n# users\nuser = []\n[handlers]\nx = "${NOT_SET_1}"'
    )
    result = await bot.moonbus("check", check=False, REDIS_URL="redis://127.0.0.1:1")
    assert result.code == 1
    assert result.lines == [
        "handlers/a.lua:2: <name> expected near '='",
        'handlers/b.lua:1: bus.on: unknown event type "slack.mentoin" (did you mean "slack.mention"?)',
        'handlers/b.lua:2: unknown function "slack.replay" (did you mean "slack.reply"?)',
        'handlers/c.lua:3: require: no module "stor" (did you mean "store"?)',
        'moonbus.toml:2: http.alow: unknown key (did you mean "allow"?)',
        'moonbus.toml:6: slack.user: unknown key (did you mean "users"?)',
        "moonbus.toml:8: the variable NOT_SET_1 is not set; set it in the environment or in .env",
        "7 faults",
    ]


def in_a_handler(line):
    return {
        "handlers/a.lua": f'agent.tool{{name = "lookup", run = print}} bus.on("x", function(e)\n{line}\nend)'
    }


def filtered(conditions, event_type="slack.mention"):
    return {"handlers/a.lua": f'local filter = {{ {conditions} }}\nbus.on("{event_type}", filter, print)'}


@pytest.mark.parametrize(
    ("files", "place", "words"),
    [
        (in_a_handler("agent.ask(e.id, f(1, 2), { max_token = 5 })"), "handlers/a.lua:2", '"max_tokens"?'),
        (in_a_handler('agent.ask(nil, "", { tools = { "lookpu" } })'), "handlers/a.lua:2", '"lookup"?'),
        (in_a_handler('agent.ask(nil, "", { profile = "defualt" })'), "handlers/a.lua:2", '"default"?'),
        (in_a_handler('agent.ask(nil, "", { agent = "triage" })'), "handlers/a.lua:2", "scripted agent"),
        (in_a_handler('http.request { url = "", timout = 1 }'), "handlers/a.lua:2", '"timeout"?'),
        (in_a_handler('slak.reply(e, "x")'), "handlers/a.lua:2", '"slack"?'),
        (in_a_handler("local name = 1 print(nmae:upper())"), "handlers/a.lua:2", '"name"?'),
        (in_a_handler("for _ in ipair(e) do end"), "handlers/a.lua:2", '"ipairs"?'),
        ({"handlers/lib/a.lua": "return function()\nstor.get 'k' end"}, "handlers/lib/a.lua:2", '"store"?'),
        (filtered('chanel = "C1"'), "handlers/a.lua:2", '"channel"?'),
        (filtered('["action.idd"] = "ack"', "slack.*"), "handlers/a.lua:2", '"id"?'),
        (filtered('["alert.severty"] = "page"', "alert.firing"), "handlers/a.lua:2", '"severity"?'),
        (filtered(r'match = "^(ack|silence) \\d+"'), "handlers/a.lua:2", 'no "|"'),
        (filtered(r"match = [[^deploy (\w+)]]"), "handlers/a.lua:2", '"%d"'),
        (filtered('match = "(?i)^help"'), "handlers/a.lua:2", '"[Aa]"'),
        ({"handlers/a.lua": 'bus.on("app_mention", print)'}, "handlers/a.lua:1", '"slack.mention"?'),
        ({"handlers/a.lua": 'bus.on("slak.mention", print)'}, "handlers/a.lua:1", '"slack.mention"?'),
        ({"handlers/a.lua": 'bus.cron("0 25 * * *", print)'}, "handlers/a.lua:1", "not a schedule"),
        ({"handlers/a.lua": 'bus.cron("@daily", { tzz = "" }, print)'}, "handlers/a.lua:1", '"tz"?'),
        (
            {"handlers/a.lua": 'bus.cron("@daily", { tz = "europe/berlim" }, print)'},
            "handlers/a.lua:1",
            '"Europe/Berlin"?',
        ),
        ({"handlers/tests/a_test.lua": "test("}, "handlers/tests/a_test.lua:1", "near <eof>"),
        ({"moonbus.toml": "\n[slak]\nusers = []"}, "moonbus.toml:2", '"slack"?'),
        ({"moonbus.toml": '\nmodle = "x"'}, "moonbus.toml:2", '"model"?'),
        ({"moonbus.toml": "\nport = 0"}, "moonbus.toml:2", "greater than"),
        ({"moonbus.toml": "[http]\nallow = ]"}, "moonbus.toml:2", "Invalid value"),
        ({"moonbus.toml": '[slack]\nchannels = ["#ops"]'}, "moonbus.toml:2", "not a channel id"),
        ({"moonbus.toml": '[profiles.a]\n[profiles.b]\nskills = ["x"]'}, "moonbus.toml:3", "unknown skill"),
        ({"moonbus.toml": "[http]\nallow =\xa0[]"}, "moonbus.toml:2", "no-break space"),
        ({"moonbus.toml": "```toml\n[http]\n```"}, "moonbus.toml:1", "code fence"),
        ({"moonbus.toml": "[slack]\n[Slack]"}, "moonbus.toml:1", "given twice"),
        ({"handlers/a.lua": "```lua\nprint(1)\n```"}, "handlers/a.lua:1", "code fence"),
        ({"handlers/a.lua": "-- “x”\nlocal\xa0a"}, "handlers/a.lua:2", "no-break space"),
        ({"handlers/a.lua": "local a\u200b = 1"}, "handlers/a.lua:1", "invisible character"),
        ({"handlers/a.lua": "local größe = 1"}, "handlers/a.lua:1", "only ASCII"),
        ({".env": "A=1\n\n\nnonsense here"}, ".env:4", "NAME=value"),
    ],
)
def test_a_fault_is_reported_once(checked, files, place, words):
    code, lines = checked(files)
    (fault,) = (line for line in lines if line != "1 fault")
    assert code == 1
    assert fault.startswith(f"{place}: ")
    assert words in fault


@pytest.mark.parametrize(
    ("files", "place", "words"),
    [
        ({"handlers/a.lua": "\nfunction hook_user_promt() end"}, "handlers/a.lua:2", '"hook_user_prompt"?'),
        (in_a_handler('io.open("f")'), "handlers/a.lua:2", 'unknown name "io"'),
        (in_a_handler('os.getenv("HOME")'), "handlers/a.lua:2", "the sandbox does not have it"),
        (in_a_handler("local count = 1 print(cuont)"), "handlers/a.lua:2", '"count"?'),
        (in_a_handler('_G["slak"] = slack slak.reply(e, "x")'), "handlers/a.lua:2", '"slack"?'),
        (filtered('chanel = "C1"', "our.own"), "handlers/a.lua:2", '"channel"?'),
        (filtered("is_dn = false"), "handlers/a.lua:2", '"is_dm"?'),
        (filtered('ref = "main"', "github.push"), "handlers/a.lua:2", '["data.ref"]'),
        (filtered('match = "^yes|no$"'), "handlers/a.lua:2", 'no "|"'),
        (filtered('match = "INC%-%d{3}"'), "handlers/a.lua:2", "no counts"),
        (filtered('match = "^go( now)?"'), "handlers/a.lua:2", "never a group"),
        (filtered(r"match = [[C:\d+]]"), "handlers/a.lua:2", '"%d"'),
        ({"handlers/a.lua": 'bus.on("gihub.push", print)'}, "handlers/a.lua:1", '"github.push"?'),
        (
            in_a_handler('bus.emit("job.done") end) bus.on("job.dome", function()'),
            "handlers/a.lua:2",
            "emits",
        ),
        (
            in_a_handler('config.get("greting")') | {"moonbus.toml": "[handlers]\ngreeting = 1"},
            "handlers/a.lua:2",
            '"greeting"?',
        ),
        ({"moonbus.toml": '\n[embedding]\nkey = "${THEIRS}"'}, "moonbus.toml:2", "it is ignored"),
        ({".env": "\nSLACK_BOT_TOKN=1"}, ".env:2", '"SLACK_BOT_TOKEN"?'),
    ],
)
def test_what_may_be_meant_is_only_a_warning(checked, files, place, words):
    code, (warning, verdict) = checked(files)
    assert (code, verdict[:3]) == (0, "ok:")
    assert warning.startswith(f"{place}: warning: ")
    assert words in warning


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
async def test_a_project_saved_on_windows_works_like_any_other(bot, checked, encoding):
    files = {
        "handlers/A.LUA": 'assert(config.get("greeting") == "Grüß dich, Zoë") \nbus.on("x", print)\n',
        "handlers/skills/triage.md": "Triage.\n",
        "moonbus.toml": '[Handlers] \ngreeting = "Grüß dich, ${WHO}"\n[profiles.a]\nskills = [" triage"]\n',
        ".env": " who = “Zoë” \n",
    }
    for name, text in files.items():
        bot.write(name, text.replace("\n", "\r\n").encode(encoding))
    assert checked({}) == (0, ["ok: 1 handler, 0 schedules, 0 tools in handlers"])


def test_sound_code_gets_no_complaint(checked):
    source = """
        local config = { load = print }
        local function f(text) return text.frob() end -- slack.replay(event)
        bus.on("deploy.finished", function(event)
          config.load("store.gte()", [[ store.gte() ]], event.store.gte())
          slack.reply(event, f(function() local a, b = 1, 2 end), { blocks = { { type = "divider" } } })
          slack.reply({ channel = "C1", ts = "1.2" }, "", { [f()] = 1 })
          slack.whisper({ channel = "C1", user = "U1", response_url = "" }, "x")
        end)
        bus.on("alert.*", print) bus.on("github.push", print) bus.on("*", print) bus.on("cron.failed", print)
    """
    own_tool = 'agent.tool { name = "x", run = print } test("", function() agent.new { tools = { "x" } } end)'
    assert checked({"handlers/a.lua": source, "handlers/tests/a_test.lua": own_tool}) == (
        0,
        ["ok: 5 handlers, 0 schedules, 0 tools in handlers"],
    )


def test_unusual_names_fields_and_patterns_that_work_get_no_complaint(checked):
    source = """
        stor, helpers = {}, {}
        function helpers:run(...) return self.x, stor.y, later(...) end
        function later() for slak, tex in pairs({}) do goto agen ::agen:: slak.a(tex.b) end end
        local a <const>, buss <close> = 1, nil
        first, helpers.second = 1, 2
        if io then io.write(first.x, buss.x, a) end
        pando_register_tool({ name = "x" })
        bus.on("slack.mention", { bot_id = false, ["data.subtype"] = "x", ["files.1.name"] = "a" }, print)
        bus.on("alert.*", { ["alert.labels.severty"] = "x" }, print)
        bus.on("our.own", { service = "api" }, print)
        local patterns = { "^(%w+)|(%w+)$", "<(.-)|(.-)>", "%(yes%|no%)", "[(a|b)?]", "%b()?", "^(?%w+)" }
        for _, match in ipairs(patterns) do
          bus.on("slack.message", { match = match }, print)
        end
    """
    assert checked({"handlers/a.lua": source}) == (0, ["ok: 9 handlers, 0 schedules, 1 tool in handlers"])


def test_the_shipped_handlers_and_those_of_earlier_versions_get_no_complaint(checked, bot):
    for folder in (ROOT / "handlers", *(ROOT / "tests/golden").glob("release-*/handlers")):
        bot.env["MOONBUS_HANDLERS"] = folder
        assert [line for line in checked({})[1] if "unknown name" in line or "bus.on" in line] == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["gateway", "worker", "chat"])
async def test_a_misspelt_slack_table_keeps_the_bot_from_starting(bot, command):
    bot.write("moonbus.toml", '[salck]\nusers = ["U1"]')
    result = await bot.moonbus(command, check=False, SLACK_SIGNING_SECRET="secret")
    assert result.code == 1
    assert 'unknown table [salck] (did you mean "slack"?)' in result.stderr


def test_the_tables_of_other_programs_still_load(tmp_path):
    foreign = ["db", "chunking", "retrieval", "embedding", "server", "registries", "lua", "lsp", "acp", "tui"]
    foreign += ["providers", "mcpservers", "data", "logs", "webhooks", "shell", "skills"]
    (tmp_path / "c.toml").write_text("".join(f"[{name}]\na = 1\n" for name in foreign))
    assert list(Config.read(tmp_path / "c.toml").values) == foreign


def test_every_table_that_moonbus_reads_is_known_to_be_ours():
    source = "".join(path.read_text() for path in (ROOT / "worker").rglob("*.py"))
    assert {*re.findall(r'config\.section\("(\w+)"', source), "handlers"} == set(TABLES)


def test_an_outline_can_be_made_of_any_file_of_ours():
    paths = [path for folder in ("handlers", "worker") for path in (ROOT / folder).rglob("*.lua")]
    calls = [call for path in paths for call in Outline(path.read_text()).calls({"store", "kit", "redis"})]
    assert {"store.get", "redis.call"} <= {f"{call.module}.{call.function}" for call in calls}
