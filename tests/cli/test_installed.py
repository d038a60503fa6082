"""moonbus outside its checkout: as a wheel that is built from its git URL, and under the Procfile."""

import asyncio
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support import slack_events
from tests.support.bot import ROOT, Process, eventually
from tests.support.redis_server import free_port

pytestmark = pytest.mark.slow


async def command(*words, **options):
    done = await asyncio.to_thread(subprocess.run, words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def test_init_and_chat_work_when_installed(tmp_path, bot, model):
    python, project = tmp_path / "venv/bin/python", tmp_path / "new"
    await command(sys.executable, "-m", "venv", tmp_path / "venv")
    await command(python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, f"git+{ROOT.as_uri()}")
    (package,) = tmp_path.glob("*.whl")
    of_the_console = await command("git", "ls-tree", "-r", "--name-only", "HEAD", "worker/console", cwd=ROOT)
    with zipfile.ZipFile(package) as wheel:
        assert set(of_the_console.split()) <= set(wheel.namelist())
    await command(python, "-m", "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", package)

    moonbus, env = python.with_name("moonbus"), bot.environment(PYTHONPATH=None, REDIS_URL=None)
    project.mkdir()
    (project / "moonbus.toml").write_text("# mine")
    await command(moonbus, "init", project, cwd=tmp_path, env=env)
    assert (project / "moonbus.toml").read_text() == "# mine"
    for folder in (project, tmp_path):  # the second has no handlers, so the shipped ones answer
        model.script("Hello from the model.")
        assert await command(moonbus, "chat", input="hi\n", cwd=folder, env=env) == "Hello from the model.\n"


async def test_the_procfile_runs_under_honcho(bot, slack, model):
    bot.ship("thread_reply.lua")
    model.script("All is well.")
    launcher = bot.write("bin/moonbus", f'#!/bin/sh\nexec "{sys.executable}" -m worker "$@"\n')
    launcher.chmod(0o755)
    procfile = bot.write("Procfile", (ROOT / "Procfile").read_text().replace("0.0.0.0", "127.0.0.1"))
    env = bot.environment(
        PATH=f"{launcher.parent}:{os.environ['PATH']}",
        PORT=free_port(),
        MOONBUS_METRICS_PORT=free_port(),
        GATEWAY_METRICS_PORT=free_port(),
        SLACK_SIGNING_SECRET=slack_events.SIGNING_SECRET,
    )
    log_file = bot.folder / "honcho.log"
    with log_file.open("w") as log:
        arguments = [sys.executable, "-m", "honcho", "-f", procfile, "start"]
        child = await asyncio.create_subprocess_exec(
            *arguments, cwd=bot.folder, env=env, stdout=log, stderr=log
        )
    worker = Process(child, log_file, env)
    gateway = Process(child, log_file, env | {"MOONBUS_METRICS_PORT": env["GATEWAY_METRICS_PORT"]})
    try:
        await asyncio.gather(eventually(worker.ready), eventually(gateway.ready))
        await slack_events.SlackSender(gateway.url).send(slack.add(slack_events.mention("how are we?")))
        await slack.until(lambda: [post.text for post in slack.posts] == ["All is well."])
        await bot.idle()
    finally:
        await worker.stop()
