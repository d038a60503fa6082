"""What `moonbus chat` does with events that were not typed into it."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager

import pytest

pytestmark = pytest.mark.slow

HANDLERS = """
    bus.on("slack.mention", function(event) slack.reply(event, "heard " .. event.text) end)
    bus.on("built", function(event)
      bus.sleep(0.05)
      slack.post("C0BUILDS", "built " .. event.text)
    end)
    bus.on("release", function(event)
      local root = slack.post("C0BUILDS", "release")
      slack.reply(root, tostring((slack.confirm(root, "Ship it?", { approvers = "UYOU" }))))
    end)
"""


@pytest.fixture
def project(bot):
    bot.write("handlers/build.lua", HANDLERS)
    bot.env["REDIS_URL"] = None
    return bot


class Chat:
    def __init__(self, process):
        self.process = process

    def say(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    async def reply(self):
        return (await asyncio.wait_for(self.process.stdout.readline(), 60)).decode().strip()

    async def noted(self, words):
        await asyncio.wait_for(self.process.stderr.readuntil(words.encode()), 60)


@asynccontextmanager
async def open_chat(bot):
    """It must end well, with no reply left unread."""
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "worker", "chat", cwd=bot.folder, env=bot.environment(), **streams
    )
    try:
        chat = Chat(process)
        chat.say("hello")
        assert await chat.reply() == "heard hello"
        yield chat
    finally:
        unread, _ = await process.communicate(b"")
    assert (unread, process.returncode) == (b"", 0)


async def test_emitted_events_are_handled_and_their_cards_can_be_answered(project):
    async with open_chat(project) as chat:
        await project.moonbus("emit", "built", "--text", "api")
        assert await chat.reply() == "built api"
        await chat.noted("In C0BUILDS:")
        await project.moonbus("emit", "release")
        await chat.noted("Ship it?")
        chat.say("y")
        assert [await chat.reply(), await chat.reply()] == ["release", "true"]


async def test_dev_beside_the_chat_keeps_its_events_and_gets_none_of_the_chats(project):
    dev = await project.start("dev")
    async with open_chat(project) as chat:
        for name in ("api", "web", "db"):
            await project.moonbus("emit", "built", "--text", name)
            await dev.logged(f"built {name}")
            chat.say(name)
            assert await chat.reply() == f"heard {name}"
    assert "heard" not in dev.output


async def test_the_events_of_a_real_bot_are_left_alone(bot):
    bot.write("handlers/build.lua", HANDLERS)
    await bot.send("built", text="api")
    assert (await bot.moonbus("chat", stdin="hello\n")).lines == ["heard hello"]
    assert await bot.redis.xlen(bot.key("inbox")) == 1
