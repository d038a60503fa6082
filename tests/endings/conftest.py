"""One gateway and one worker between the stand-ins, shared by the tests of how runs end."""

import signal
from pathlib import Path

import pytest

from tests.support.bot import Bot, eventually
from tests.support.model import ModelServer
from tests.support.slack import SlackServer
from tests.support.slack_events import SIGNING_SECRET, mention
from tests.support.slack_office import Office

HANDLERS = Path(__file__).with_name("handlers.lua").read_text()
CONFIG = "[profiles.default]\ntools = { orchestration = true }\n"


class Desk(Office):
    """Its `process` is the gateway."""

    worker = None
    editions = 0
    is_changed = False
    """Whether the handlers are other than those of handlers.lua."""

    async def start_worker(self):
        self.worker = await self.bot.start("worker")

    async def deploy(self, old="", new="", *, revoke=False):
        """The handlers with one change, as a new release. With `revoke`, parked runs go on with it too."""
        self.editions, self.is_changed = self.editions + 1, old != new
        self.bot.write("handlers/main.lua", f"{HANDLERS.replace(old, new, 1)}-- edition {self.editions}")
        current = self.bot.key("releases:current")
        before = await self.bot.redis.get(current)
        self.worker.signal(signal.SIGHUP)

        async def has_switched():
            return await self.bot.redis.get(current) != before

        await eventually(has_switched)
        if revoke:
            await self.bot.moonbus("releases", "revoke", before)

    async def mend(self):
        await self.deploy("assert(false,", "assert(true,")

    async def break_parked_runs(self):
        """Their replay then meets another effect than their journal has."""
        await self.deploy("local chosen =", 'store.get("new") local chosen =', revoke=True)

    async def ask(self, text, under=None):
        """Mention the bot, and wait until nothing more happens."""
        thread = {"thread_ts": under["event"]["ts"]} if under else {}
        payload = await self.send(mention(text, **thread))
        await self.idle()
        return payload

    async def runs(self, *options):
        return (await self.bot.moonbus("runs", "list", "--json", *options)).json()

    async def states(self):
        """Of the runs of the first handler of messages."""
        return [run["state"] for run in await self.runs() if run["handler"] == "main.lua:slack.mention"]

    async def cancel_the(self, state):
        (run,) = await self.runs("--state", state)
        return await self.bot.moonbus("runs", "cancel", run["id"][:8])

    async def letter(self):
        (letter,) = await eventually(self.bot.dead)
        return letter["id"]


@pytest.fixture(scope="package")
async def shared_desk(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("desk")
    async with SlackServer() as slack, ModelServer() as model, Bot(folder, redis_server) as bot:
        bot.env |= slack.env() | model.env()
        bot.env |= {"SLACK_SIGNING_SECRET": SIGNING_SECRET, "MOONBUS_LEASE_SECONDS": 3}
        bot.write("moonbus.toml", CONFIG)
        bot.write("handlers/main.lua", HANDLERS)
        desk = Desk(bot, slack, model, await bot.start("gateway"))
        await desk.start_worker()
        yield desk


@pytest.fixture
async def desk(shared_desk):
    """Fails the test if a key is left behind once its dead letters are dropped."""
    desk, bot = shared_desk, shared_desk.bot
    desk.slack.reset()
    desk.model.reset()
    await bot.redis.delete(*map(bot.key, ("runs", "slack:updates", "store:restarts", "store:guarded")))
    if not desk.worker.running:
        await desk.start_worker()
    if desk.is_changed:
        await desk.deploy()
    yield desk
    await bot.idle()
    if await bot.dead():
        await bot.moonbus("dead", "drop", "--all")
    assert (await bot.parked(), await bot.leaked_keys(), desk.slack.refused) == (0, [], [])
