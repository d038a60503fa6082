"""A release that is broken, too large, altered or wrongly signed is refused, and the current one stays."""

import json

import pytest

from tests.support.bot import ROOT, eventually

pytestmark = pytest.mark.slow

KEY, OTHER_KEY = {"MOONBUS_SECRET_KEY": "the-key-of-the-bot"}, {"MOONBUS_SECRET_KEY": "somebody-elses-key"}
NEEDS_A_SETTING = 'assert(config.get("region"), "no region is set")'


async def test_deploy_refuses_what_is_faulty_and_says_why(bot, fleet):
    fleet.version("good")
    await bot.moonbus("deploy", "good/handlers")
    before = await fleet.releases()

    fleet.version("syntax", "if then")
    fleet.version("failing")
    bot.write("failing/handlers/tests/a_test.lua", 'test("it holds", function() error("it does not") end)')
    fleet.version("large", 'for n = 1, 17 do config.read(n .. ".txt") end')
    for number in range(1, 18):
        bot.write(f"large/handlers/{number}.txt", b"x" * (1_000_000 + number))
    bot.write("empty/notes.md", "")
    reasons = {
        "syntax": "handlers/main.lua:7:",
        "failing": "FAIL it holds",
        "large": "the limit is 16,777,216; its largest file is 17.txt",
        "empty": "has no .lua file",
        "absent": "is not a folder",
    }
    for folder, reason in reasons.items():
        assert reason in await fleet.refusal("deploy", folder)
    assert reasons["large"] in await fleet.refusal("worker", MOONBUS_HANDLERS="large/handlers")
    assert 'there is no release "nonsense"' in await fleet.refusal("rollback", "nonsense")
    assert await fleet.releases() == before


async def test_a_release_that_no_worker_can_load_is_taken_back(bot, fleet):
    fleet.version("a"), fleet.version("b", NEEDS_A_SETTING)
    bot.write("ci.toml", 'handlers.region = "eu"')
    worker = await fleet.worker("a")
    refusal = await fleet.refusal("deploy", "b", MOONBUS_CONFIG="ci.toml")
    assert "no region is set" in refusal and "stays current" in refusal
    assert await fleet.running() == "a"
    assert not any(each["pinned"] for each in await fleet.releases())
    await eventually(worker.ready)


async def test_a_worker_that_cannot_load_the_current_release_leaves_its_jobs_to_others(bot, fleet):
    fleet.version("a"), fleet.version("b", NEEDS_A_SETTING)
    bot.write("new.toml", 'handlers.region = "eu"')
    old = await fleet.worker("a")
    await fleet.worker("b", MOONBUS_CONFIG="new.toml")
    assert [await fleet.running() for _ in range(10)] == ["b"] * 10
    await old.logged("so its jobs are left to other workers: handlers/main.lua:7: no region is set")
    status, reason = await old.get("/readyz")
    assert status == 503 and "no region is set" in reason

    bot.write("moonbus.toml", 'handlers.region = "eu"')
    await fleet.reload(old)
    await eventually(old.ready)


async def test_a_release_that_was_altered_in_redis_is_never_run(bot, fleet):
    fleet.version("a"), fleet.version("b")
    await bot.send("nap")
    await bot.burst(MOONBUS_HANDLERS="a/handlers")
    key = bot.key(f"release:{(altered := await fleet.current())}")
    await bot.redis.hset(key, "files", (await bot.redis.hget(key, "files")).replace("woke", "hijacked"))
    worker = await fleet.worker("b")
    assert "it was altered in Redis" in await fleet.refusal("rollback", altered)
    await fleet.end_the_naps()
    await worker.logged("it was altered in Redis")

    await bot.redis.set(bot.key("releases:pinned"), altered)
    await bot.send("now")
    assert await eventually(lambda: bot.stored("ran")) == ["b"]
    await fleet.worker("a")  # it has the true files, and stores them again
    assert await eventually(lambda: bot.stored("woke")) == ["a"]
    assert (await bot.stored("hijacked"), await bot.dead()) == (None, [])


@pytest.mark.parametrize("key", [{}, OTHER_KEY], ids=["unsigned", "another key"])
async def test_only_what_was_signed_with_the_workers_key_becomes_current(bot, fleet, key):
    for name in "abc":
        fleet.version(name)
    await fleet.worker("a", **KEY)
    assert "is not signed with the MOONBUS_SECRET_KEY" in await fleet.refusal("deploy", "b", **key)
    stranger = await fleet.worker("c", wait=False, **key)
    await stranger.logged("release ")
    assert await fleet.running() == "a"
    await stranger.stop()
    await bot.moonbus("deploy", "b", **KEY)
    assert await fleet.running() == "b"


async def test_a_forged_signature_gets_no_lua_run(bot, fleet):
    fleet.version("a"), fleet.version("forged")
    await bot.burst(MOONBUS_HANDLERS="forged/handlers")
    forged = await fleet.current()
    worker = await fleet.worker("a", **KEY)
    genuine = await bot.redis.hgetall(bot.key(f"release:{await fleet.current()}"))
    signature = {name: value for name, value in genuine.items() if name.startswith("signature:")}
    await bot.redis.hset(bot.key(f"release:{forged}"), mapping=signature)
    await bot.redis.mset({bot.key("releases:pinned"): forged, bot.key("releases:current"): forged})
    await bot.send("now")
    assert await eventually(lambda: bot.stored("ran")) == ["a"]
    await worker.logged("its signature is wrong")
    assert KEY["MOONBUS_SECRET_KEY"] not in str(genuine)


async def test_the_key_can_be_changed_in_a_rolling_restart(bot, fleet):
    fleet.version("a"), fleet.version("b")
    old = await fleet.worker("a", **KEY)
    await bot.moonbus("deploy", "b", **KEY)
    await fleet.park()
    await bot.moonbus("deploy", "b", **OTHER_KEY)
    await fleet.worker("a", **OTHER_KEY)
    await old.stop()
    assert (await fleet.running(), await fleet.wake()) == ("b", ["b"])


async def test_a_signed_release_of_format_1_and_its_parked_run_are_read(bot, fleet):
    for command, key, *arguments in json.loads((ROOT / "tests/golden/releases-v1.json").read_text()):
        await bot.redis.execute_command(command, bot.key(key), *arguments)
    fleet.version("today")
    await fleet.worker("today", **KEY)
    assert (await fleet.running(), await fleet.wake()) == ("golden", ["golden"])
