"""The file and shell tools do their work, and only where they are allowed to."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from worker.agent.tools.local import NAMES, LocalConfig, local_tools
from worker.core.config.settings import Settings
from worker.core.errors import Failure

SECRET = "classified"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    files = {
        "outside.txt": SECRET,
        "bot-other/notes.txt": SECRET,
        "bot/.env": SECRET,
        "bot/logs/.env.production": SECRET,
        "bot/moonbus.toml": SECRET,
        "bot/handlers/main.lua": SECRET,
        "bot/logs/api.log": "one\ntwo ERROR\nthree\n",
        "bot/notes.md": "no error here\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "bot")
    monkeypatch.delenv("MOONBUS_HANDLERS", raising=False)
    for link, target in {"out": "..", "out.txt": "../outside.txt", "env.txt": ".env", "loop": "loop"}.items():
        Path(link).symlink_to(target)


async def use(name, config=None, /, **arguments):
    tools = {tool.name: tool for tool in local_tools(LocalConfig(**config or {}), Settings())}
    return await tools[name].run(arguments, None)


def python(code, **limits):
    config = {"shell_config": {"allowed_commands": [sys.executable], **limits}}
    return use("shell", config, cmd=sys.executable, args=["-c", code, "$HOME; echo *"])


def test_only_writes_and_commands_need_approval():
    tools = local_tools(LocalConfig(), Settings())
    assert {tool.name for tool in tools} == set(NAMES)
    assert {tool.name for tool in tools if tool.approval is not None} == {"file_write", "file_edit", "shell"}


async def test_files_are_read_listed_and_searched_without_the_protected_ones():
    assert await use("file_read", path="logs/api.log", offset=2, limit=1) == "two ERROR\n"
    assert await use("list_dir") == "logs/\nloop\nnotes.md"
    assert await use("glob", pattern="**/*") == "notes.md\nlogs/api.log"
    assert await use("glob", pattern="*.{md,log}") == "notes.md"
    assert await use("grep", pattern="(?i)error", glob="*.log") == "logs/api.log:2:two ERROR"
    assert await use("grep", pattern=SECRET) == "[nothing found]"
    assert await use("glob", pattern="../*") == "[nothing found]"


@pytest.mark.parametrize(
    "path",
    [
        *("../outside.txt", "../bot-other/notes.txt", "out/outside.txt", "out.txt", "loop/../out.txt"),
        *(".env", ".ENV", "env.txt", "logs/.env.production", "moonbus.toml", "logs/../handlers/main.lua"),
        "handlers/new.lua",
    ],
)
async def test_no_tool_leaves_its_folders_or_touches_the_bot_itself(path):
    for name, arguments in {
        "file_read": {},
        "list_dir": {},
        "grep": {"pattern": "."},
        "glob": {"pattern": "*"},
        "file_write": {"content": "x"},
        "file_edit": {"old_string": SECRET, "new_string": "x"},
    }.items():
        with pytest.raises(Failure) as caught:
            await use(name, path=path, **arguments)
        assert caught.value.code == "denied"


async def test_writes_go_only_to_the_write_folders():
    config = {"write_folders": ["drafts"]}
    await use("file_write", config, path="drafts/new/report.md", content="héllo")
    assert await use("file_read", config, path="drafts/new/report.md") == "héllo"
    with pytest.raises(Failure, match=r"may be written \(drafts\)"):
        await use("file_write", config, path="notes.md", content="")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_an_edit_keeps_the_encoding_line_ends_and_mode(encoding, newline):
    file = Path("run.sh")
    file.write_text("café\nold\nend\n", encoding, newline=newline)
    file.chmod(0o750)
    assert await use("file_read", path="run.sh") == "café\nold\nend\n"
    await use("file_edit", path="run.sh", old_string="é\nold", new_string="é\nnew\ner")
    assert file.read_bytes() == "café\nnew\ner\nend\n".replace("\n", newline).encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
async def test_an_edit_keeps_the_byte_order(encoding):
    Path("run.sh").write_text("\ufeffcafé old", encoding)
    await use("file_edit", path="run.sh", old_string="old", new_string="new")
    assert Path("run.sh").read_text(encoding) == "\ufeffcafé new"


@pytest.mark.parametrize(("old", "count"), [("e", 3), ("absent", 0), ("", 0)])
async def test_an_ambiguous_edit_changes_nothing(old, count):
    with pytest.raises(Failure, match=f"occurs {count} times"):
        await use("file_edit", path="notes.md", old_string=old, new_string="x")
    assert Path("notes.md").read_text() == "no error here\n"


async def test_edits_of_one_file_side_by_side_all_count():
    Path("hosts").write_text("".join(f"old{number};" for number in range(20)) + "." * 200_000)
    await asyncio.gather(
        *(use("file_edit", path="hosts", old_string=f"old{number};", new_string="") for number in range(20))
    )
    assert Path("hosts").read_text().rstrip(".") == ""


async def test_a_large_file_is_read_in_parts():
    Path("big.log").write_text("".join(f"line {number:07}\n" for number in range(1, 400_000)))
    text = await use(
        "file_read", {"file_read_config": {"max_output_bytes": 30}}, path="big.log", offset=300_000
    )
    assert text == "line 0300000\nline 0300001\n\n[cut at 30 bytes; go on with offset=300002]"


@pytest.mark.parametrize("path", ["pipe", "image.png", "logs", "absent", "loop", "a\0b", "x" * 5000])
async def test_what_is_not_a_text_file_is_an_error_for_the_model(path):
    os.mkfifo("pipe")
    Path("image.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    with pytest.raises(Failure):
        await use("file_read", path=path)


async def test_grep_gives_up_on_a_pattern_that_takes_for_ever(monkeypatch):
    monkeypatch.setattr("worker.agent.tools.files._GREP_SECONDS", 0.2)
    Path("a.txt").write_text("a" * 200 + "!")
    with pytest.raises(Failure, match="narrow the pattern"):
        await use("grep", pattern="(a|aa)+$")


async def test_no_command_is_allowed_until_it_is_listed():
    with pytest.raises(Failure, match="allowed_commands"):
        await use("shell", cmd="true")
    with pytest.raises(Failure, match="allowed_commands"):
        await use("shell", {"shell_config": {"allowed_commands": ["true"]}}, cmd="./true")


async def test_a_command_gets_its_arguments_as_they_are_and_none_of_our_variables(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", SECRET)
    output = await python("import os, sys; print(sys.argv[1], os.environ.get('SLACK_BOT_TOKEN'))")
    assert output == "$HOME; echo * None\n"


async def test_a_failing_command_shows_its_status_and_stderr():
    with pytest.raises(Failure, match="status 1\nbroken"):
        await python("raise SystemExit('broken')")


async def test_a_command_is_stopped_when_it_writes_too_much_or_takes_too_long():
    assert (await python("while True: print('y' * 99)", max_output_bytes=5)).startswith("yyyyy\n[cut at 5")
    with pytest.raises(Failure) as caught:
        await python("import time; time.sleep(600)", timeout_seconds=0.2)
    assert caught.value.code == "timeout"
