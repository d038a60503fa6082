"""`moonbus summarize` on Slack exports, and `moonbus demo`."""

import json
import shutil
import unicodedata
import zipfile

import pytest

from tests.support.model import Fault
from worker.agent.models.address import SMALL_MODEL
from worker.cli.incidents import slack_export
from worker.cli.incidents.slack_export import read_channel
from worker.core.errors import SetupError

pytestmark = pytest.mark.slow

ROOT_TS = "1740798000.000100"
DAY = [
    {"ts": "1740797000.000100", "subtype": "channel_join", "user": "U2", "text": "fact: has joined"},
    {"ts": ROOT_TS, "thread_ts": ROOT_TS, "reply_count": 2, "user": "U1", "text": "impact: café &amp; <@U2>"},
    {"ts": "1740798060.000100", "user": "U2", "text": "fact: unrelated"},
    {
        "ts": "1740798070.000100",
        "subtype": "file_comment",
        "comment": {"user": "U2"},
        "text": "fact: a spike",
    },
]
NEXT_DAY = [
    {
        "ts": "1740884400.000200",
        "thread_ts": ROOT_TS,
        "user": "U3",
        "user_profile": {"real_name": "Cy"},
        "text": "action: rolled back",
    }
]
EXPORT = {
    "channels.json": [{"id": "C0OPS", "name": "ops"}],
    "users.json": [{"id": "U1", "profile": {"display_name": "Ada"}}, {"id": "U2", "name": "ben"}],
    "ops/2025-03-01.json": DAY,
    "ops/2025-03-02.json": NEXT_DAY,
    "ops/canvas_in_the_conversation.json": {"not": "messages"},
    "random/2025-03-01.json": [{"ts": ROOT_TS, "user": "U1", "text": "fact: lunch"}],
}


@pytest.fixture
def export(bot):
    with zipfile.ZipFile(bot.folder / "export.zip", "w") as archive:
        for name, content in EXPORT.items():
            bot.write(f"export/{name}", json.dumps(content))
            archive.writestr(f"Acme export/{name}", json.dumps(content))
            archive.writestr("__MACOSX/" + name.replace("/", "/._"), b"\0\5")
    return bot.folder / "export"


async def test_a_zip_becomes_markdown_with_links_and_leaves_nothing_behind(bot, model, export, scribe):
    model.default = scribe
    result = await bot.moonbus("summarize", "export.zip", "--channel", "#Ops", "--workspace", "acme")
    link = "https://acme.slack.com/archives/C0OPS/p"
    assert f"- café & @ben [Mar 01 03:00]({link}1740798000000100)" in result.lines
    assert f"- rolled back [03:00]({link}1740884400000200?thread_ts={ROOT_TS}&cid=C0OPS)" in result.lines
    assert "joined" not in result.stdout and "lunch" not in result.stdout and "5/5" in result.stderr
    assert '"from":"Ada"' in model.requests[0].prompt and '"from":"Cy"' in model.requests[0].prompt
    assert '"from":"ben","id":"m3","text":"fact: a spike"' in model.requests[0].prompt
    assert not await bot.redis.keys("{moonbus-rehearsal-*") and not await bot.keys()


@pytest.mark.parametrize("wire", ["anthropic", "openai"])
async def test_it_needs_no_redis_url_and_can_narrow_to_a_thread(bot, model, export, scribe, wire):
    bot.env |= model.env(wire)
    model.default = scribe
    shutil.rmtree(bot.folder / "handlers")
    link = f"https://acme.slack.com/archives/C0OPS/p1740884400000200?thread_ts={ROOT_TS}&cid=C0OPS"
    arguments = ("export/ops", "--thread", link, "--report", "postmortem")
    result = await bot.moonbus("summarize", *arguments, REDIS_URL=None)
    assert result.lines[0] == "# Postmortem" and "rolled back" in result.stdout
    assert "unrelated" not in result.stdout and not (bot.folder / ".moonbus").exists()


async def test_a_failing_model_gives_exit_code_1_and_says_what_is_missing(bot, model, export):
    model.default = Fault(401, "The key is wrong.")
    result = await bot.moonbus("summarize", "export/ops/2025-03-02.json", check=False)
    assert result.code == 1 and "are not included" in result.stdout and "incomplete" in result.stderr


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--since=2025-03-03", "no messages that fit"),
        ("--until=03/02/2025", "--until must be like"),
        ("--thread=abc", "--thread must be a link"),
        ("--report=poem", "one of summary"),
    ],
)
async def test_a_wrong_option_is_explained(bot, export, option, complaint):
    result = await bot.moonbus("summarize", "export/ops", option, check=False)
    assert result.code == 1 and complaint in result.stderr


def test_a_zip_its_folder_and_a_channels_folder_read_alike(export):
    channel = read_channel(export / "ops")
    assert channel == read_channel(export, "ops") == read_channel(export.with_suffix(".zip"), "ops")
    assert read_channel(export / "ops/2025-03-02.json").messages == channel.messages[-1:]
    assert read_channel(export / "random/2025-03-01.json", "C0123ABCD").id == "C0123ABCD"


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(DAY, ensure_ascii=False).encode("utf-16"),
        json.dumps(DAY, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode("cp1252"),
        json.dumps({"ok": True, "messages": DAY[::-1]}).encode("utf-8-sig"),
        json.dumps([*DAY, *DAY, {"ts": "1740798099.000100", "subtype": "message_deleted"}]).encode(),
        json.dumps([each | {"ts": float(each["ts"])} for each in DAY]).encode(),
    ],
)
def test_a_day_reads_the_same_however_it_was_saved(export, content):
    expected = read_channel(export / "ops/2025-03-01.json")
    (export / "ops/saved.txt").write_bytes(content)
    assert read_channel(export / "ops/saved.txt") == expected


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("export.zip", None, "has several channels; choose with --channel from: ops, random"),
        ("absent.json", None, "No such file"),
        ("handlers", None, "no Slack export"),
        ("export/users.json", None, 'message 1 needs a "ts"'),
        ("cut.zip", "PK\3\4", "not a zip file"),
        ("day.json", '[{"ts": ', "day.json: not JSON"),
        ("day.json", "7", "expected a list"),
    ],
)
def test_what_is_no_export_is_refused_with_the_reason(bot, export, name, content, complaint):
    with pytest.raises(SetupError, match=complaint):
        read_channel(bot.write(name, content) if content else bot.folder / name)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_zip_whose_utf8_names_lack_the_flag_has_its_channel(tmp_path, form):
    name, path = unicodedata.normalize(form, "障害対応ログ").encode(), tmp_path / "export.zip"
    placeholder = "x" * len(name)  # zipfile would set the flag for the real name
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("channels.json", json.dumps([{"id": "C0JP", "name": "障害対応ログ"}]))
        archive.writestr(f"{placeholder}/2025-03-01.json", json.dumps(DAY))
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), name))
    channel = read_channel(path, "障害対応ログ")
    assert (channel.id, len(channel.messages)) == ("C0JP", len(DAY))


def test_a_zip_that_unpacks_beyond_the_limit_is_refused(export, monkeypatch):
    monkeypatch.setattr(slack_export, "MAX_BYTES", 100)
    with pytest.raises(SetupError, match="come to over"):
        read_channel(export.with_suffix(".zip"), "ops")


async def test_the_demo_plays_from_alert_to_postmortem(bot, model):
    claim = {"kind": "cause", "text": "A release leaks connections", "sources": ["m6"]}
    model.script("Roll back first.", json.dumps({"claims": [claim]}), '{"claims": []}')
    bot.write("moonbus.toml", '[profiles.default]\nskills = ["absent"]\n[mcp.time]\ncommand = "absent"')
    shown = (await bot.moonbus("demo", COLUMNS=200)).stdout
    in_order = ("Firing", "Checkout errors", "deployed 4f2a9c1", "Roll back first", "Ada:", "Live summary")
    positions = [shown.index(part) for part in (*in_order, "Not summarised", "Resolved", "Postmortem:")]
    assert positions == sorted(positions) and len(model.requests) == 3


async def test_the_demo_warns_of_the_toy_model_before_it_loads_it(bot, tmp_path):
    nowhere = {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    result = await bot.moonbus("demo", check=False, MOONBUS_MODEL=f"local:{SMALL_MODEL}", **nowhere)
    said = [result.stderr.index(part) for part in ("summarise badly", "SmolLM3-3B", "Downloading")]
    assert said == sorted(said) and not result.stdout
