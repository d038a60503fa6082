"""What docs/guides/backup-and-restore.md says a restore keeps, repeats and loses."""

import asyncio
import secrets
import shutil

import pytest

from tests.support.bot import eventually
from tests.support.redis_server import VOLATILE, RedisServer
from tests.support.slack_events import USER, command
from tests.support.slack_office import open_office

pytestmark = pytest.mark.slow

HANDLERS = """
slack.command("/bot confirm", function(event, args)
  if slack.confirm(event, args[1] .. "?") then change(args[1]) end
end)
slack.command("/bot wait", function(event, args)
  change("before " .. args[1])
  bus.wait(args[1])
  change("after " .. args[1])
  slack.reply(event, args[1] .. " is over")
end)
bus.on("go", function(event) bus.signal(event.name) end)
"""


async def restore(backup, folder):
    """The guide's second step. Redis can then be started on `folder` as usual."""
    folder.mkdir()
    shutil.copy(backup, folder / "dump.rdb")
    async with RedisServer(folder, *VOLATILE) as server:
        await server.client.config_set("appendonly", "yes")

        async def is_written():
            state = await server.client.info("persistence")
            return not state["aof_rewrite_in_progress"] and not state["aof_rewrite_scheduled"]

        await eventually(is_written)


async def test_a_restore_repeats_only_what_unfinished_runs_did_after_the_backup(own_redis, service, tmp_path):
    async with open_office(tmp_path / "project", own_redis) as office:
        bot, slack = office.bot, office.slack
        service.handlers(bot, HANDLERS)
        await office.restart()

        async def say(line):
            await office.send(command(line, response_url=slack.response_url(secrets.token_hex(4))))
            await bot.idle()

        async def go(name):
            await bot.send("go", name=name)
            await bot.idle()

        def posts(text):
            return [post for post in slack.posts if post.text.startswith(text)]

        for line in ("wait finished", "wait resumed", "wait cancelled", "confirm open", "confirm approved"):
            await say(f"/bot {line}")
        await go("finished")
        backup = tmp_path / "backup.rdb"
        dump = await asyncio.create_subprocess_exec("redis-cli", "-u", own_redis.url, "--rdb", backup)
        assert await dump.wait() == 0

        await go("resumed")
        await go("cancelled")
        await office.press(posts("approved?")[0], "Approve", USER)
        await say("/bot confirm late")
        await office.process.kill()
        own_redis.kill()

        await restore(backup, tmp_path / "restored")
        own_redis.folder = tmp_path / "restored"
        await own_redis.start()
        parked = (await bot.moonbus("runs", "list", "--state", "parked", "--json")).json()
        runs = {run["waits"][0]["subject"]: run["id"] for run in parked}
        assert set(runs) == {"resumed", "cancelled", "open?", "approved?"}
        await bot.moonbus("runs", "cancel", runs["cancelled"])
        office.process = await bot.start("dev")
        for name in ("finished", "resumed", "cancelled"):
            await go(name)
        for name in ("open", "late"):
            await office.press(posts(f"{name}?")[0], "Approve", USER)
        await bot.idle()

        once = ["before finished", "before resumed", "before cancelled", "after finished", "after cancelled"]
        assert sorted(service.visits) == sorted([*once, "approved", "open", *["after resumed"] * 2])
        assert len(service.keys["after resumed"]) == 1
        assert (len(posts("finished is over")), len(posts("resumed is over"))) == (1, 2)
        assert not posts("approved?")[0].buttons
        assert slack.whispers[-1].text == "That request is no longer open."
