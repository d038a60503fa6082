"""New handlers take over without a restart, and broken ones never do."""

import signal

import pytest

from tests.support.bot import eventually

VERSION = 'bus.on("job", function(event) assert(visit(event.text)) store.push("ran", {}) end)'


@pytest.mark.parametrize("command", ["dev", "worker"])
async def test_a_reload_spares_live_runs_and_a_failed_one_keeps_the_old_set(bot, service, command):
    service.handlers(bot, VERSION.format('"old"'))
    gate = service.hold("slow")
    process = await bot.start(command)
    await bot.send("job", text="slow")
    await service.visited("slow")

    async def save(outcome, write):
        before = process.output.count(outcome)
        write()
        if command == "worker":
            process.signal(signal.SIGHUP)
        await eventually(lambda: process.output.count(outcome) > before)

    await save("reloaded the handlers", lambda: service.handlers(bot, VERSION.format('"new"')))
    await save("keep running: handlers/main.lua:2:", lambda: service.handlers(bot, "\n\nlocal x\nif then"))
    bot.write("handlers/main.lua", 'agent.tool { name = "read_result", run = print }')  # fails late in a load
    await save("is reserved", lambda: bot.write("moonbus.toml", "[http]\nallow = []\n"))
    await bot.send("job", text="quick")
    await eventually(lambda: bot.stored("ran"))
    gate.set()
    await bot.idle()
    assert await bot.stored("ran") == ["new", "old"]
    assert await process.stop() == 0
