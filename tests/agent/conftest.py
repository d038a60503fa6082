"""One worker per test module, made of its FILES, CONFIG and ENV. It runs the Lua that a test sends."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import pytest

from tests.support import slack_events
from tests.support.bot import Bot, eventually
from tests.support.model import ModelServer
from tests.support.slack import SlackServer
from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.event import Event
from worker.slack.identity import Identity
from worker.slack.inbound.events import read_events
from worker.slack.inbound.interactions import read_action

RUNNER = """
bus.on("test.run", function(event)
  local values = table.pack(pcall(assert(load(event.data.source))))
  for index = 1, values.n do
    if values[index] == nil then values[index] = json.null end
  end
  store.set("result:" .. event.id, table.move(values, 1, values.n, 1, {}))
end)
"""
IDENTITY = Identity(slack_events.BOT_USER, slack_events.APP, slack_events.BOT_ID)
_ids = count()


class Rig:
    def __init__(self, bot, model, slack, worker):
        self.bot, self.model, self.slack, self._worker = bot, model, slack, worker
        self.folder, self.redis, self.key = bot.folder, bot.redis, bot.key
        self._bus = Bus(bot.redis, Settings(MOONBUS_NAMESPACE=bot.namespace))

    async def start(self, expressions, **fields):
        """Begin to evaluate Lua. Returns a function that waits for the values."""
        return await self._send(f"return {expressions}", **fields)

    async def run(self, source, **fields):
        return await (await self._send(source, **fields))()

    async def values(self, expressions, **fields):
        return await self.run(f"return {expressions}", **fields)

    async def value(self, expression, **fields):
        return (await self.values(expression, **fields))[0]

    async def ask(self, options="{}", id=None, **fields):
        return await self.value(f"assert({_asking(id, options)})", **fields)

    async def failure(self, options="{}", id=None, **fields):
        """The message and the code."""
        response, *failure = await self.values(_asking(id, options), **fields)
        assert response is None
        return failure

    async def deliver(self, payload):
        """Publish a Slack payload as the gateway would."""
        is_click = payload["type"] == "block_actions"
        event = (read_action(payload) if is_click else read_events(payload, IDENTITY)[0]).event
        await self._bus.publish(event)

    async def publish(self, event):
        """Only once, however often it is called with an event of this id."""
        await self._bus.publish(event, event.id)

    async def crash(self):
        await self._worker.kill()
        self._worker = await self.bot.start("worker")

    async def command(self, *arguments):
        return (await self.bot.moonbus(*arguments)).stdout

    async def keys(self, pattern):
        return await self.redis.keys(self.key(pattern))

    async def dump(self):
        """What the journals and conversations hold."""
        hashes = [await self.redis.hgetall(key) for key in await self.keys("journal:*")]
        return str([hashes, [await self.redis.lrange(key, 0, -1) for key in await self.keys("history:*")]])

    async def _send(self, source, thread=None, **fields):
        event = Event("test.run", thread, {"source": source}, fields, f"run{next(_ids)}")
        await self._bus.publish(event)

        async def outcome():
            succeeded, *values = await eventually(lambda: self.bot.stored(f"result:{event.id}"))
            assert succeeded, values
            return values

        return outcome


def _asking(id, options):
    return f'agent.ask({json.dumps(id) if id else "nil"}, "question", {options})'


@asynccontextmanager
async def running(redis_server, folder, files, config, env):

    async with ModelServer() as model, SlackServer() as slack, Bot(folder, redis_server) as bot:
        bot.env.update(model.env() | slack.env() | env)
        bot.write("moonbus.toml", config)
        for name, text in {"runner.lua": RUNNER, **files}.items():
            bot.write(f"handlers/{name}", text)
        yield Rig(bot, model, slack, await bot.start("worker"))
        assert not await bot.leaked_keys()


@pytest.fixture(scope="module")
async def shared_rig(request, tmp_path_factory, redis_server):
    module = request.module
    env = getattr(module, "ENV", {})
    async with running(redis_server, tmp_path_factory.mktemp("bot"), module.FILES, module.CONFIG, env) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    shared_rig.model.reset()
    shared_rig.slack.reset()
    yield shared_rig
    assert not shared_rig.model.rejected, "a real provider would have refused these requests"


@pytest.fixture
async def own_rig(tmp_path, redis_server):
    """For a test that needs other files or another config than the rest of its module."""
    async with AsyncExitStack() as stack:
        yield lambda files, config: stack.enter_async_context(
            running(redis_server, tmp_path, files, config, {})
        )
