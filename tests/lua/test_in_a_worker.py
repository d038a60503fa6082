"""The sandbox and the http module as a user meets them: in a worker process, on the real journal."""

import pytest

from tests.support.bot import eventually

RUNAWAYS = {
    "while true do pcall(function() while true do end end) end": "without a pause",
    "table.move({}, 1, 1e12, 2)": "without a pause",
    "local _ = ('a'):rep(1e5):find('(a*)(a*)%1%2b')": "without a pause",
    "local mt = {} local t = setmetatable({}, mt) mt.__call = t t()": "without a pause",
    "local function f() return 1 + f() end f()": "stack overflow",
    "local t = {} while true do t[#t + 1] = ('x'):rep(4e6) end": "a run may use 64 MB",
    "io.open('.env')": "global 'io'",
    "string.upper = nil": "read-only",
}


@pytest.mark.slow
async def test_each_runaway_is_a_dead_letter_and_costs_its_neighbour_nothing(bot, service):
    bot.write("handlers/bad.lua", "\n".join(f'bus.on("bad", function() {lua} end)' for lua in RUNAWAYS))
    service.handlers(bot, 'bus.on("good", function() store.set("said", visit("slow").json.name) end)')
    release = service.hold("slow")
    worker = await bot.start("worker")
    await bot.send("good")
    await service.visited("slow")
    await bot.send("bad")

    async def all_dead():
        return len(await bot.dead()) == len(RUNAWAYS)

    await eventually(all_dead)
    release.set()
    await bot.idle()
    for line, (letter, words) in enumerate(zip(await bot.dead(), RUNAWAYS.values(), strict=True), 1):
        assert letter["error"].startswith(f"handlers/bad.lua:{line}: ")
        assert words in letter["error"]
    assert (await bot.stored("said"), service.visits) == ("slow", ["slow"])
    assert "lease was lost" not in worker.output
    assert await worker.stop() == 0


@pytest.mark.slow
async def test_after_a_kill_only_a_call_that_may_be_repeated_is(bot, service):
    service.handlers(
        bot,
        f"""
        local function put(name)
          local url = "http://{service.address}/" .. name
          return http.request({{ method = "PUT", url = url, idempotent = true }})
        end
        for name, call in pairs({{ get = visit, post = change, put = put }}) do
          bus.on(name, function()
            change("before-" .. name)
            local response, _, code = call("held-" .. name)
            store.set(name, code or response.status)
          end)
        end
        """,
    )
    release = service.hold("held")
    first = await bot.start("worker", MOONBUS_LEASE_SECONDS=2)
    for name in ("get", "post", "put"):
        await bot.send(name)
        await service.visited(f"held-{name}")
    await first.kill()
    release.set()
    await bot.burst(MOONBUS_LEASE_SECONDS=2)
    assert [await bot.stored(name) for name in ("get", "post", "put")] == [200, "outcome_unknown", 200]
    assert [service.visits.count(f"held-{name}") for name in ("get", "post", "put")] == [2, 1, 2]
    assert sum(name.startswith("before") for name in service.visits) == 3
    assert len(service.keys["held-put"]) == 1
