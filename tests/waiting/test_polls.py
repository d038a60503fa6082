"""What a poll keeps, and what it sends."""

import pytest

from tests.support.bot import eventually


@pytest.mark.parametrize("rounds", [5, pytest.param(500, marks=pytest.mark.slow)])
async def test_a_late_round_replays_as_little_as_the_second(bot, rounds):
    bot.write(
        "handlers/main.lua",
        f"""
        local calls = 0
        bus.on("poll", function()
          bus.poll(function(round)
            calls = calls + 1
            store.set("calls", calls)
            bus.lock("l", function() store.get("status") end)
            return round == {rounds} and bus.wait("never")
          end, {{ every = 0.01 }})
        end)
        """,
    )
    await bot.start("worker")
    await bot.send("poll")
    await eventually(lambda: bot.redis.exists(bot.key("waiters:never")), patience=110)
    await bot.idle()
    (journal,) = await bot.redis.keys(bot.key("journal:*"))
    places = {path.split("/")[1] for path in await bot.redis.hkeys(journal)}
    assert places == {f"~checkpoint{rounds}", f"pause{rounds - 1}", f"round{rounds}"}
    assert await bot.stored("calls") == rounds


async def test_each_round_has_an_idempotency_key_of_its_own_which_a_crash_keeps(bot, service):
    service.handlers(
        bot,
        f"""
        bus.on("poll", function()
          bus.poll(function(round)
            http.post("http://{service.address}/" .. round, {{}}, {{ idempotent = true, timeout = 100 }})
            return round == 3
          end, {{ every = 0.01 }})
        end)
        """,
    )
    gate = service.hold("2")
    doomed = await bot.start("worker", MOONBUS_LEASE_SECONDS=1)
    await bot.send("poll")
    await service.visited("2")
    await doomed.kill()
    gate.set()
    await bot.start("worker", MOONBUS_LEASE_SECONDS=1)
    await service.visited("3")
    assert service.visits == ["1", "2", "2", "3"]
    assert [len(keys) for keys in service.keys.values()] == [1, 1, 1]
    assert len(set.union(*service.keys.values())) == 3
