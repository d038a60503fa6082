"""Events from other programs, and the limits on how many may wait."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bot import eventually
from worker.bus.job import Job, Malformed

KEEPING = 'bus.on("note", function(event) store.push("seen", event) end)'


async def test_entries_become_events_in_order_and_malformed_ones_dead_letters(bot):
    bot.write("handlers/main.lua", KEEPING)
    inbox = bot.key("inbox")
    exact = '{"ts":"1602251441.001700","big":9007199254740993,"list":[],"half":"\\ud83d"}'
    await bot.redis.xadd(inbox, {"type": "note", "thread": "t", "id": "a", "data": exact})
    await bot.redis.xadd(inbox, {"type": "note", "thread": "t", "id": "a", "text": "a repeat"})
    broken = await bot.redis.xadd(inbox, {"type": "note", "thread": "t", "data": "{oops"})
    await bot.redis.xadd(inbox, {"thread": "t"})
    await bot.redis.xadd(inbox, {"type": "note", "thread": "t", "data": "[" * 500 + "]" * 500})
    await bot.redis.xadd(inbox, {"type": "note", "thread": "t", "text": "x" * 2_100_000})
    await bot.redis.xadd(inbox, {"type": "note", "thread": "t", "text": b"caf\xe9"})
    for _ in range(2):
        await bot.redis.xadd(inbox, {"type": "unheard", "thread": b"caf\xe9"})
    await bot.redis.xadd(bot.key("events"), {"type": "note", "wrong": "stream"})
    assert "deleted" not in (await bot.burst()).stderr

    first, last = await bot.stored("seen")
    assert first["data"] == {"ts": "1602251441.001700", "big": 9007199254740993, "list": [], "half": "\ufffd"}
    assert (first["id"], first["thread"], last["text"]) == ("a", "t", "caf\ufffd")
    letters = (await bot.moonbus("dead", "list", "--json")).json()
    errors = "\n".join(letter["error"] for letter in letters)
    for cause in (
        f'{broken}: "data" is not JSON',
        'no "type"',
        "deeper than",
        "the limit is",
        "to the inbox",
    ):
        assert cause in errors
    assert any("{oops" in letter["record"] for letter in letters)


async def test_a_full_backlog_refuses_senders_and_leaves_the_inbox_waiting(bot, service):
    service.handlers(
        bot,
        """
        bus.on("hold", function(event)
          for _, thread in ipairs({ "t", "t", "t", "a", "b", "c" }) do
            store.push("outcomes", select(2, bus.emit("hold.more", {}, { thread = thread })) or "taken")
          end
          visit("held")
        end)
        bus.on("hold.more", function() visit("held") store.incr("handled") end)
        """,
    )
    gate = service.hold("held")
    bot.env |= {"MOONBUS_MAX_BACKLOG": 5, "MOONBUS_MAX_THREAD_BACKLOG": 2}
    await bot.start("worker")
    await bot.send("hold", thread="t")
    await eventually(lambda: len(service.visits) == 3)
    thread_full = "the thread's backlog is full (MOONBUS_MAX_THREAD_BACKLOG)"
    full = "the backlog is full (MOONBUS_MAX_BACKLOG)"
    assert await bot.stored("outcomes") == ["taken", "taken", thread_full, "taken", "taken", full]

    await bot.send("hold.more")
    refused = await bot.moonbus("emit", "hold.more", check=False)
    assert (refused.code, refused.stderr) == (1, f"moonbus: not published: {full}\n")
    assert await bot.redis.xlen(bot.key("inbox")) == 1
    gate.set()
    await bot.idle()
    assert await bot.stored("handled") == 5


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.dictionaries(st.sampled_from(["type", "thread", "id", "data", "text", "time"]), st.text(max_size=8))
)
def test_any_entry_is_malformed_or_an_event_that_survives_being_stored(fields):
    try:
        job = Job.decode("j", json.dumps({"v": 1, "entry": "1-0", "inbox": fields}))
    except Malformed as error:
        assert "inbox entry 1-0" in str(error)
    else:
        assert Job.decode("j", job.encode()).event.as_table() == job.event.as_table()
