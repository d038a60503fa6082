import signal

import pytest

from tests.support.bot import eventually


class Fleet:
    """Versions of one bot, each in a folder of its own, as on the disks of different workers."""

    def __init__(self, bot):
        self.bot = bot

    def version(self, name, extra=""):
        """Its runs note their version before and after a park. No two versions have the same effects."""
        lua = f"""
            bus.on("now", function() store.push("ran", "{name}") end)
            bus.on("nap", function()
              store.incr("began on {name}")
              bus.sleep(3600)
              store.push("woke", "{name}")
            end)
            {extra}
        """
        return self.bot.write(f"{name}/handlers/main.lua", lua).parent

    async def worker(self, name, command="worker", **options):
        return await self.bot.start(command, MOONBUS_HANDLERS=f"{name}/handlers", **options)

    async def reload(self, process):
        before = process.output.count("reloaded the handlers")
        process.signal(signal.SIGHUP)
        await eventually(lambda: process.output.count("reloaded the handlers") > before)

    async def running(self):
        """The version that a new event runs on."""
        await self.bot.send("now")
        await self.bot.idle()
        return (await self.bot.stored("ran"))[-1]

    async def park(self, count=1):
        for _ in range(count):
            await self.bot.send("nap")
        await self.bot.idle()

    async def end_the_naps(self):
        """Answer each `bus.sleep`, as an hour would."""
        redis, key = self.bot.redis, self.bot.key
        for name in await redis.zrange(key("timers"), 0, -1):
            journal = key(f"journal:{name.removeprefix('park:')}")
            for path, entry in (await redis.hgetall(journal)).items():
                if path.endswith("bus.sleep/~wait"):
                    await redis.hset(journal, path, entry.replace('"t":1', '"t":', 1))
            await redis.zadd(key("timers"), {name: 0})

    async def wake(self):
        await self.end_the_naps()

        async def none_is_parked():
            return not await self.bot.parked()

        await eventually(none_is_parked)
        await self.bot.idle()
        return await self.bot.stored("woke")

    async def releases(self):
        return (await self.bot.moonbus("releases", "list", "--json")).json()

    async def current(self):
        return await self.bot.redis.get(self.bot.key("releases:current"))

    async def refusal(self, *arguments, **env):
        result = await self.bot.moonbus(*arguments, check=False, **env)
        assert result.code == 1 and "Traceback" not in result.stderr
        return result.stdout + result.stderr


@pytest.fixture
def fleet(bot):
    return Fleet(bot)
