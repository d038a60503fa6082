"""Redis as teams run it. These tests make servers of their own, and set a small bot to work on them."""

import pytest

from tests.support import webhooks
from tests.support.bot import eventually

HANDLERS = """
    bus.on("webhook.job", function(event)
      local n = event.data.n
      store.incr("count")
      store.set("seen:" .. n, true)
      change("began-" .. n)
      visit("work-" .. n)
      store.push("done", { n, #store.scan("seen:") })
    end)
"""


class Jobs:
    """Numbered events on one thread, through a gateway and a worker."""

    def __init__(self, service):
        self.service = service

    async def start(self, bot):
        self.bot = bot
        self.service.handlers(bot, HANDLERS)
        bot.env |= webhooks.CREDENTIALS
        self.gateway = await bot.start("gateway")
        self.worker = await bot.start("worker")

    async def offer(self, n):
        answer = await webhooks.send(self.gateway.url, "job?thread=t", {"n": n}, {"Idempotency-Key": str(n)})
        return answer.status

    async def send(self, n):
        """Try again after a 503, as a sender does."""

        async def is_taken():
            return await self.offer(n) == 200

        await eventually(is_taken)

    async def hold_one_and_queue_one(self, first=1):
        """Returns the event that lets the held run go on."""
        gate = self.service.hold(f"work-{first}")
        await self.send(first)
        await self.send(first + 1)
        await self.service.visited(f"work-{first}")
        return gate

    async def assert_done_once(self, count):
        numbers = range(1, count + 1)
        await self.service.visited(f"work-{count}")
        await self.bot.idle()
        assert self.service.visits == [f"{step}-{n}" for n in numbers for step in ("began", "work")]
        assert await self.bot.stored("done") == [[n, n] for n in numbers]
        assert (await self.bot.stored("count"), await self.bot.dead()) == (count, [])
        await eventually(self.gateway.ready)
        await eventually(self.worker.ready)


@pytest.fixture
def jobs(service):
    return Jobs(service)
