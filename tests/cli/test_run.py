"""`moonbus run` and `moonbus emit`."""

from tests.support.slack import Fault


async def test_a_script_prints_each_line_once_though_it_is_replayed_and_an_error_exits_1(bot, slack):
    slack.fail("chat.postMessage", Fault(status=503))
    script = 'print("a") print("a") bus.sleep(0.01)\nslack.post("C0OPS", "hello") print("a")\nerror("broken")'
    result = await bot.run(script, check=False)
    assert (result.code, result.lines, len(slack.posts)) == (1, ["a"] * 3, 1)
    assert "script.lua:3: broken" in result.stderr
    assert await bot.dead() == []


async def test_a_script_takes_none_of_the_bots_events_and_emits_to_it(bot):
    bot.write("handlers/main.lua", 'bus.on("x", function(e) store.push("seen", { e.id, e.data.n }) end)')
    for _ in range(2):
        await bot.moonbus(
            "emit", "x", "--thread", "t", "--id", "one", "--data", "-", stdin='\ufeff{"n": 1}\r\n'
        )
    await bot.run('bus.emit("x", { n = 2 }, { thread = "t", id = "two" }) bus.sleep(0.1)')
    assert await bot.stored("seen") is None
    await bot.burst()
    assert await bot.stored("seen") == [["one", 1], ["two", 2]]
