"""`moonbus chat` on a pseudo-terminal."""

import asyncio
import os
import pty
import signal
import sys
import termios
import tty

import pytest

from tests.support.bot import eventually
from tests.support.model import Answer, Hold

pytestmark = pytest.mark.slow


@pytest.fixture
async def terminal():
    """Its two ends, and everything that was written to it."""
    keyboard, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 100))
    screen, loop = bytearray(), asyncio.get_running_loop()
    loop.add_reader(keyboard, lambda: screen.extend(os.read(keyboard, 65536)))
    yield keyboard, device, screen
    loop.remove_reader(keyboard)
    os.close(keyboard)
    os.close(device)


async def test_an_answer_streams_undisturbed_by_typing_and_an_interrupt_stops_it(bot, model, terminal):
    keyboard, device, screen = terminal
    bot.ship("thread_reply.lua")
    bot.write("handlers/a.lua", 'bus.on("slack.mention", function(event) print("saw " .. event.text) end)')
    model.script(Answer("The beginning of it, but never the end.", pause=Hold()), "The second answer.")
    streams = {"stdin": device, "stdout": device, "stderr": device}
    env = bot.environment(TERM="xterm", PROMPT_TOOLKIT_NO_CPR="1")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "worker", "chat", cwd=bot.folder, env=env, **streams
    )

    async def shown(words):
        await eventually(lambda: words.encode() in screen)
        del screen[: screen.index(words.encode()) + len(words)]

    try:
        await shown("you>")
        os.write(keyboard, b"one\r")
        await shown("saw one")
        await shown("The beginning")
        assert not termios.tcgetattr(device)[tty.LFLAG] & termios.ECHO
        os.write(keyboard, b"typed ahead\r")
        process.send_signal(signal.SIGINT)
        await shown("Stopped.")
        await shown("The second answer.")
        await shown("you>")
        os.write(keyboard, b"\x04")
        assert await asyncio.wait_for(process.wait(), 60) == 0
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    assert model.requests[1].prompt.endswith("\ntyped ahead")
    assert termios.tcgetattr(device)[tty.LFLAG] & termios.ECHO
