"""Makes a sample of what the checked-out release leaves in Redis, by driving a real gateway and worker.

    python -m tests.compatibility.make_sample tests/golden/release-2

The folder needs `moonbus.toml`, `sample.lua` and `triage.lua`; start from those of the last release.
This adds a copy of the shipped handlers, `state.json` and `slack.json`. A sample is never made again.
"""

import asyncio
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.compatibility import snapshot
from tests.compatibility.world import BOB, CAROL, PLAYS, answer, open_world, place_of
from tests.support import slack_events
from tests.support.bot import ROOT, eventually
from tests.support.model import Hold
from tests.support.redis_server import VOLATILE, RedisServer
from tests.support.slack_events import message, reply

PARKED_ON_A_CARD = ("hooked", "scripted", "delegating", "parent", "expiring")


class Maker:
    def __init__(self, world):
        self.world, self.bot, self.slack = world, world.bot, world.slack
        self.threads = {}
        """The ts of each thread's root, by the name under which the test looks for it."""
        self.acknowledged = None
        """A payload that was handled, for the test to deliver again."""

    async def say(self, payload, *, wait=True):
        await self.world.say(payload)
        if wait:
            await self.bot.idle()
        return payload

    async def begin(self, name, payload, **options):
        self.threads[name] = payload["event"]["ts"]
        return await self.say(payload, **options)

    async def mention_under(self, root, text, **options):
        return await self.say(slack_events.mention(text, thread_ts=root["event"]["ts"]), **options)

    async def use_the_shipped_bot(self):
        root = self.acknowledged = await self.begin("conversation", slack_events.mention("[logs] why?"))
        await self.say(reply(root, f"<@{CAROL}> it began at noon", user=BOB))

        root = await self.begin("streamed", slack_events.mention("[greeting] hello"))
        await self.say(reply(root, f"<@{CAROL}> the API is slow", user=BOB))
        await self.mention_under(root, "[streamed] please fix it")
        await self.begin("withdrawn", slack_events.mention("[withdrawn] please fix it"))
        await self.begin("costly", slack_events.mention("[costly] think hard", user=CAROL))

        url = self.slack.response_url()
        await self.world.deliver(slack_events.command("/bot deploy api 1.2", response_url=url))
        await self.bot.idle()
        self.threads["deploy"] = self.slack.posts[-1].ts

    async def open_an_incident(self):
        before = len(self.slack.posts)
        await self.world.alert("firing")
        await self.bot.idle()
        root = self.threads["incident"] = self.slack.posts[before].ts
        await self.say(message("impact: uploads fail", thread_ts=root))
        await self.say(message("cause: old backups filled the disk", thread_ts=root, user=BOB))
        await self.slack.until(lambda: "old backups" in self.slack.posts[-1].text)
        await self.bot.idle()

    async def use_the_extra_handlers(self):
        for name in (*PARKED_ON_A_CARD, "sleeping", "failing"):
            await self.begin(name, message(f"[{name}] go on"))
        for number in range(1, 5):
            await self.begin("forgetful", message(f"[forgetful] remark {number}" + " and so on" * 100))
        await self.bot.send("sample.fill")
        await self.bot.idle()

    async def kill_in_mid_step(self, worker):
        hold = Hold()
        self.world.model.default = lambda seen: hold if place_of(seen) == ("crashed", 1) else answer(seen)
        await self.begin("crashed", slack_events.mention("[crashed] is it DNS?"), wait=False)
        await hold.reached()
        await worker.kill()

    async def queue_events(self):
        root = await self.begin("queued", slack_events.mention("[queued] one"), wait=False)
        await self.mention_under(root, "[queued] two", wait=False)
        await self.world.gateway.stop()
        await self.bot.send("sample.note", {"text": "from the inbox"})

    async def play(self):
        self.bot.env["SAMPLE_MENDED"] = "no"
        self.world.gateway = await self.bot.start("gateway")
        worker = await self.bot.start("worker", SAMPLE_HOOKS="no")
        await self.use_the_shipped_bot()
        await self.open_an_incident()
        await worker.stop()

        worker = await self.bot.start("worker")
        await self.use_the_extra_handlers()
        await eventually(lambda: self.bot.redis.keys(self.bot.key("cron:*")))
        await self.kill_in_mid_step(worker)
        await self.queue_events()

        assert [letter["error"][-14:] for letter in await self.bot.dead()] == ["not mended yet"]
        assert {play for play in PLAYS if not self.world.model.asked(play)} == {"page", "queued"}
        assert await self.bot.redis.hget(self.bot.key("conversation:forgetful"), "summary")
        assert not self.world.model.rejected and not self.slack.refused

    def scrubbed(self, content):
        """As JSON that says nothing about this machine."""
        text = json.dumps(content, indent=1, ensure_ascii=False)
        text = text.replace(self.slack.address, snapshot.SLACK_ADDRESS)
        text = re.sub(re.escape(socket.gethostname()) + r"-\d+-(?=[0-9a-f]{8})", "host-1-", text)
        for private in (self.bot.folder.parent, ROOT, sys.prefix, "127.0.0.1", self.bot.namespace):
            assert str(private) not in text, f"the sample would contain {private}"
        return text + "\n"


async def make(sample, scratch):
    shutil.copytree(ROOT / "handlers", sample / "handlers", dirs_exist_ok=True)
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    async with (
        RedisServer(scratch / "redis", *VOLATILE) as server,
        open_world(sample, scratch / "project", server, quiet=True) as world,
    ):
        maker = Maker(world)
        await maker.play()
        state = {"commit": commit, "made_at": time.time(), "keys": await snapshot.dump(world.bot)}
        slack = {"threads": maker.threads, "acknowledged": maker.acknowledged, "messages": world.slack.dump()}
        (sample / "state.json").write_text(maker.scrubbed(state), encoding="utf-8")
        (sample / "slack.json").write_text(maker.scrubbed(slack), encoding="utf-8")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    if (folder / "state.json").exists():
        sys.exit(f"{folder} has a sample already. Give a later release a folder of its own.")
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(make(folder, Path(temporary)))
