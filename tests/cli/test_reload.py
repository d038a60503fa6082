"""New handlers take over without a restart, and broken ones never do."""

import signal

import pytest

from tests.support.bot import eventually

VERSION = 'bus.on("job", function(event) visit(event.text) store.push("ran", {}) end)'


@pytest.mark.parametrize("command", ["dev", "worker"])
async def test_a_reload_spares_live_runs_and_a_failed_one_keeps_the_old_set(bot, service, command):
    service.handlers(bot, VERSION.format('"old"'))
    gate = service.hold("slow")
    process = await bot.start(command)
    await bot.send("job", text="slow")
    await service.visited("slow")

    async def save(lua, outcome):
        before = process.output.count(outcome)
        service.handlers(bot, lua)
        if command == "worker":
            process.signal(signal.SIGHUP)
        await eventually(lambda: process.output.count(outcome) > before)

    await save(VERSION.format('"new"'), "reloaded the handlers")
    await save("\n\nlocal x\nif then", "old handlers keep running: handlers/main.lua:2:")
    await bot.send("job", text="quick")
    await eventually(lambda: bot.stored("ran"))
    gate.set()
    await bot.idle()
    assert await bot.stored("ran") == ["new", "old"]
    assert await process.stop() == 0
