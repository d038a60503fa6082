"""`store.scan` reads an index, so the database's other keys cost it nothing."""

import pytest

from tests.support.bot import eventually

pytestmark = pytest.mark.slow

FILL = "for n = 1, ARGV[2] do redis.call('SET', ARGV[1] .. n, 1) end"


@pytest.fixture
async def crowded(own_redis, bot):
    """A bot whose Redis is too large for one step of SCAN."""
    await bot.redis.eval(FILL, 0, "other:", 20_000)
    return bot


async def scan(bot, prefix="", before=""):
    return (await bot.run(f'{before} print(table.concat(store.scan("{prefix}"), " "))')).stdout.split()


async def store_keys(bot):
    return [key for key in await bot.keys() if key.startswith("store")]


async def test_scans_after_the_first_do_not_walk_the_database(crowded):
    crowded.write(
        "handlers/scan.lua",
        """
        bus.on("first", function() store.scan() end)
        bus.on("later", function()
          store.set("a*", 1) store.add("aé", 1, 60) store.incr("ac") store.push("ad", 1, { ttl = 60 })
          store.set("gone", 1) store.delete("gone") store.set("b", 1, 60) store.set("b", 1)
          store.set("found", { store.scan("a"), store.scan("a*"), store.scan(), store.scan("z") })
        end)
        """,
    )
    await crowded.send("first")
    await crowded.burst()
    await crowded.redis.config_resetstat()
    await crowded.send("later")
    await crowded.burst()

    some = ["a*", "ac", "ad", "aé"]
    assert await crowded.stored("found") == [some, ["a*"], [*some, "b"], []]
    assert "cmdstat_scan" not in await crowded.redis.info("commandstats")


async def test_keys_from_before_the_index_are_found_even_on_a_full_redis(crowded):
    await crowded.redis.eval(FILL, 0, crowded.key("store:old:"), 3000)
    await crowded.redis.rpush(crowded.key("store:old:list"), 1)
    await crowded.redis.set(crowded.key("store:old:brief"), 1, ex=600)
    crowded.write(
        "handlers/scan.lua",
        """
        bus.on("count", function()
          store.set("begun", true)
          while not store.get("full") do end
          store.set("old:new", 1)
          store.set("count", #store.scan("old:"))
        end)
        """,
    )
    await crowded.start("worker")
    await crowded.send("count")
    await eventually(lambda: crowded.stored("begun"))
    async with crowded.redis.pipeline() as together:
        await together.set(crowded.key("store:full"), "true").config_set("maxmemory", 1).execute()
    assert await eventually(lambda: crowded.stored("count")) == 3003
    await crowded.redis.config_set("maxmemory", 0)
    await crowded.idle()


async def test_what_an_old_worker_wrote_meanwhile_is_found_after_the_documented_step(crowded):
    assert await scan(crowded, before='store.set("deleted", 1) store.set("kept", 1, 600)') == [
        "deleted",
        "kept",
    ]
    await crowded.redis.delete(crowded.key("store:deleted"))
    await crowded.redis.set(crowded.key("store:kept"), 2)
    await crowded.redis.set(crowded.key("store:added"), 1)

    await crowded.redis.delete(crowded.key("store-indexed"))
    assert await scan(crowded) == ["added", "kept"]
    assert await store_keys(crowded) == ["store", "store-indexed", "store:added", "store:kept"]


async def test_the_limit_counts_only_keys_that_exist(crowded):
    await crowded.redis.eval(FILL, 0, crowded.key("store:k"), 10_050)
    assert "more than 10,000 keys match" in (await crowded.run("print(pcall(store.scan))")).stdout
    await crowded.redis.delete(*(crowded.key(f"store:k{n}") for n in range(1, 51)))
    assert (await crowded.run("print(#store.scan())")).lines == ["10000"]


async def test_expired_keys_leave_the_index_and_an_empty_store_leaves_no_key(bot):
    await bot.run('store.set("long", 1, 600) for n = 1, 100 do store.set("brief" .. n, 1, 0.5) end')

    async def long_expired():
        seconds, _ = await bot.redis.time()
        return not await bot.redis.zcount(bot.key("store-expiries"), seconds * 1000, (seconds + 60) * 1000)

    await eventually(long_expired)
    await bot.run('for n = 1, 5 do store.set("lasting", n) end')
    assert await bot.redis.zrange(bot.key("store-expiring"), 0, -1) == ["long"]

    await bot.run('store.set("last", 1, 0.2) store.delete("long") store.delete("lasting")')

    async def is_empty():
        return not await store_keys(bot)

    await eventually(is_empty)
