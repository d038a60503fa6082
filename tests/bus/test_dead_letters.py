"""What fails for good is kept, announced, and can be resumed."""

import pytest

from tests.support.bot import eventually
from tests.support.slack import Fault

pytestmark = pytest.mark.slow

FAILING = """
    bus.on("job", function(event)
      store.incr("charged")
      error("the key is " .. config.get("key"))
    end)
    bus.on("run.failed", function(event)
      store.push("told", { event.data.event.text, event.data.handler, event.data.error })
      error("this one is announced to nobody")
    end)
"""


async def test_a_lua_error_is_a_dead_letter_that_can_be_read_resumed_restarted_and_dropped(bot):
    bot.write("handlers/main.lua", FAILING)
    bot.write("moonbus.toml", '[handlers]\nkey = "${PAYMENTS}"')
    bot.env["PAYMENTS"] = "very-secret-value"
    for text in ("one", "two"):
        await bot.send("job", thread="t", text=text)
    logs = (await bot.burst()).stderr

    error = "handlers/main.lua:3: the key is [secret]"
    assert await bot.stored("told") == [[text, "main.lua:job", error] for text in ("one", "two")]
    letters = (await bot.moonbus("dead", "list", "--json")).json()
    one, two = [letter for letter in letters if letter["type"] == "job"]
    assert (len(letters), one["error"], one["thread"]) == (4, error, "t")
    shown = (await bot.moonbus("dead", "show", one["id"])).stdout
    assert "stack traceback" in shown
    assert "store.incr" in shown
    assert "very-secret-value" not in logs + shown

    bot.write("handlers/main.lua", 'bus.on("job", function(e) store.push("ok", store.incr("charged")) end)')
    await bot.moonbus("dead", "retry", one["id"])
    await bot.moonbus("dead", "retry", "--fresh", two["id"])
    await bot.burst()
    (mismatch,) = [letter for letter in await bot.dead() if letter["handler"] == "main.lua:job"]
    assert "at effect 2: it was config.get and is now store.push" in mismatch["error"]
    assert await bot.stored("ok") == [3]

    await bot.moonbus("dead", "drop", "--all")
    assert await bot.dead() == []


async def test_a_retry_resumes_from_the_journal_and_needs_its_handler(bot):
    bot.write("handlers/main.lua", 'bus.on("job", function() store.incr("n") error("broken") end)')
    await bot.send("job")
    await bot.burst()
    bot.write("handlers/main.lua", "")
    await bot.moonbus("dead", "retry", "--all")
    await bot.burst()
    assert 'the handler "main.lua:job" is missing' in (await bot.dead())[0]["error"]

    bot.write("handlers/main.lua", '\n\nbus.on("job", function() store.set("got", store.incr("n")) end)')
    await bot.moonbus("dead", "retry", "--all")
    await bot.burst()
    assert (await bot.stored("got"), await bot.stored("n"), await bot.dead()) == (1, 1, [])


async def test_a_passing_fault_is_uncatchable_and_backs_off_without_a_slot_or_losing_its_place(bot, slack):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("say", function(event)
          store.incr(event.text)
          store.push("said", (pcall(slack.post, event.thread, event.text)))
        end)
        """,
    )
    slack.interfere = lambda call: Fault(status=503) if call.arguments.get("channel") == "C0DOWN" else None
    worker = await bot.start("worker", MOONBUS_CONCURRENCY=1)
    for thread, text in (("C0DOWN", "first"), ("C0DOWN", "second"), ("C0UP", "other")):
        await bot.send("say", thread=thread, text=text)
    await slack.posted(1)
    await eventually(lambda: worker.output.count("will be tried again") >= 2)

    slack.interfere = lambda call: None
    await bot.idle()
    assert [post.text for post in slack.posts] == ["other", "first", "second"]
    assert (await bot.stored("first"), await bot.stored("said")) == (1, [True] * 3)


async def test_a_fault_that_never_passes_ends_as_a_dead_letter(bot, slack):
    bot.write("handlers/main.lua", 'bus.on("say", function() slack.post("C0OPS", "hello") end)')
    slack.interfere = lambda call: Fault(status=503)
    record = '{"v":1,"hops":0,"event":{"id":"e","type":"say","time":1,"data":{}}}'
    await bot.redis.xadd(bot.key("events"), {"id": "j", "lane": "t", "record": record, "failures": 66})
    await bot.start("worker")
    (letter,) = await eventually(bot.dead)
    assert "given up after 66 retries" in letter["error"]
    assert "HTTP 503" in letter["error"]


async def test_runaway_runs_meet_their_limits(bot):
    bot.write(
        "handlers/main.lua",
        """
        bus.on("ping", function(event)
          local ok, _, code = bus.emit("ping")
          store.push("hops", ok or code)
        end)
        bus.on("hoard", function()
          store.set("big", ("x"):rep(1000000))
          while true do pcall(store.get, "big") end
        end)
        """,
    )
    await bot.send("ping")
    await bot.send("hoard")
    await bot.burst()
    hops = await bot.stored("hops")
    assert (hops.count(True), hops.count("hops")) == (100, 1)
    assert "journal reached its limit" in (await bot.dead())[0]["error"]
