"""Conversations in Redis: what is kept, what is forgotten, and what a long one costs."""

import json
import time
from pathlib import Path

import pytest

from tests.support.model import Fault, Hold, call

CONFIG = """
[profiles.small]
context = 1000
compaction_prompt = "Summarise."
"""
FILES = {
    "tools.lua": """
        agent.tool { name = "restart", run = function() return "restarted" end }
        agent.tool { name = "logs", read_only = true, run = function() return ("log "):rep(200) end }
        agent.tool { name = "big", read_only = true, run = function() return ("log "):rep(3000) end }
    """
}
GOLDEN = json.loads((Path(__file__).parent.parent / "golden" / "conversation.json").read_text())


def turns(id, count, options='{ profile = "small" }'):
    prompt = '"turn " .. n .. (" word"):rep(40)'
    return f'(function() for n = 1, {count} do assert(agent.ask("{id}", {prompt}, {options})) end end)()'


def summaries(rig):
    return [seen for seen in rig.model.requests if seen.system.startswith("Summarise")]


def chatty(seen):
    if seen.system.startswith("Summarise"):
        return "THE SUMMARY"
    return "answered" if seen.results else call("logs")


async def test_a_ts_names_one_conversation_per_channel_and_nil_names_none(rig):
    rig.model.default = "ok"
    ts = "1602251441.001700"
    for id, channel in ((ts, "C1"), (f"slack:C1:{ts}", "C1"), (ts, "C2"), (None, "C1"), (None, "C1")):
        await rig.ask(id=id, channel=channel)
    assert [len(seen.messages) for seen in rig.model.requests] == [1, 3, 1, 1, 1]
    assert 89 * 86400 < await rig.redis.ttl(rig.key(f"history:slack:C1:{ts}")) <= 90 * 86400


async def test_history_lists_whole_turns_and_forget_leaves_nothing(rig):
    rig.model.script(call("restart"), "done")
    await rig.ask(id="listed")
    listed = [(each["role"], each["text"]) for each in await rig.value('agent.history("listed")')]
    assert listed == [("user", "question"), ("assistant", ""), ("tool", "restarted"), ("assistant", "done")]
    assert await rig.values('agent.forget("listed"), agent.forget("listed"), #agent.history("listed")') == [
        None,
        None,
        0,
    ]
    assert not await rig.keys("*listed*")


async def test_a_turn_that_was_running_during_forget_is_not_stored(rig):
    rig.model.script(hold := Hold("the old secret"), "afresh")
    asking = await rig.start('agent.ask("raced", "old")')
    await hold.reached()
    await rig.values('agent.forget("raced"), agent.ask("raced", "new")')
    hold.release()
    await asking()
    assert [each["text"] for each in await rig.value('agent.history("raced")')] == ["new", "afresh"]


async def test_a_failed_turn_is_stored_only_if_it_changed_something(rig):
    rig.model.script(call("logs"), Fault(400), call("restart"), Fault(400), "ok")
    await rig.failure(id="failed")
    assert not await rig.value('agent.history("failed")')
    await rig.failure(id="failed")
    await rig.ask(id="failed")
    assert rig.model.requests[-1].texts("tool") == ["restarted"]


async def test_older_turns_are_summarised_once_and_requests_stay_within_the_threshold(rig):
    rig.model.default = chatty
    await rig.values(turns("long", 12))
    asked = [seen for seen in rig.model.requests if seen not in summaries(rig)]
    assert sum("turn 1 " in seen.prompt for seen in summaries(rig)) == 1
    assert all("THE SUMMARY" in seen.prompt for seen in summaries(rig)[1:])
    assert "THE SUMMARY" in asked[-1].messages[0]["text"] and asked[-1].system == asked[0].system
    assert max(sum(len(each["text"]) for each in seen.messages) for seen in asked) <= 3000
    assert (await rig.value('agent.history("long")'))[0] == {"role": "summary", "text": "THE SUMMARY"}


async def test_without_a_summary_old_results_are_cut_first_and_nothing_is_lost(rig):
    rig.model.default = lambda seen: Fault(400) if seen.system.startswith("Summarise") else chatty(seen)
    await rig.values(turns("unsummarised", 4))
    last = rig.model.requests[-1]
    assert len(last.texts("user")) == 4 and "was cut" in last.texts("tool")[0]
    assert last.results == ["log " * 200]
    assert sum(each["text"] == "log " * 200 for each in await rig.value('agent.history("unsummarised")')) == 4


async def test_a_context_overflow_compacts_and_tries_again(rig):
    rig.model.default = chatty
    await rig.values(turns("overflowing", 8, "{}"))
    rig.model.window = rig.model.requests[-1].size // 4 - 100
    assert (await rig.ask(id="overflowing"))["text"] == "answered"
    assert len(summaries(rig)) == 1


async def test_an_overflow_within_one_turn_cuts_its_results_and_a_huge_prompt_fails_at_once(rig):
    rig.model.window = 2000
    rig.model.script(call("big"), "managed")
    assert (await rig.ask())["text"] == "managed"
    assert (await rig.values('agent.ask(nil, ("word "):rep(9000))'))[2] == "context_overflow"
    assert len(rig.model.requests) == 4


async def test_the_stored_format_of_version_one_is_read(rig):
    await rig.redis.rpush(rig.key("history:golden"), *map(json.dumps, GOLDEN["history"]))
    await rig.redis.hset(rig.key("conversation:golden"), mapping=GOLDEN["conversation"])
    await rig.redis.hset(rig.key("results:golden"), mapping=GOLDEN["results"])
    rig.model.script(call("read_result", id="result-0123456789"), "ok")
    await rig.ask(id="golden")
    last = rig.model.requests[-1]
    assert "The API was slow." in last.texts("user")[0] and "Restarted." in last.texts("assistant")
    assert last.results[0].startswith("the whole log")
    await rig.values('agent.forget("golden")')


@pytest.mark.slow
async def test_the_history_commands_show_and_forget(rig):
    rig.model.script("[red]hi[/red]")
    await rig.ask(id="operated")
    assert "[red]hi[/red]" in await rig.command("history", "show", "operated")
    assert json.loads(await rig.command("history", "show", "operated", "--json"))[0]["text"] == "question"
    await rig.command("history", "forget", "operated")
    assert not await rig.keys("*operated*")


async def redis_traffic(rig):
    stats = await rig.redis.info("stats")
    return stats["total_net_input_bytes"] + stats["total_net_output_bytes"]


async def test_a_turn_starts_from_the_history_that_redis_has_now(rig):
    rig.model.script("x" * 70_000, "second", "third", "fourth")
    for _ in range(3):
        await rig.ask(id="held")
    assert rig.model.requests[-1].texts("assistant") == ["x" * 70_000, "second"]

    first = await rig.redis.lindex(rig.key("history:held"), 0)  # as if a failover had lost writes
    await rig.redis.lset(rig.key("history:held"), 0, first.replace("x" * 70_000, "changed"))
    await rig.ask(id="held")
    assert rig.model.requests[-1].texts("assistant") == ["changed", "second", "third"]


@pytest.mark.slow
async def test_compaction_bounds_the_cost_of_turn_1000(rig):
    async def hundred_turns():
        rig.model.requests.clear()
        before, began = await redis_traffic(rig), time.monotonic()
        await rig.run('for n = 1, 100 do assert(agent.ask("endless", ("q"):rep(1000))) end')
        sizes = [seen.size for seen in rig.model.requests]
        polling = idle_rate * (time.monotonic() - began)
        return round((await redis_traffic(rig) - before - polling) / 100), max(sizes)

    # Idle workers, and this test as it waits for a result, poll: that is no cost of a turn.
    before, began = await redis_traffic(rig), time.monotonic()
    await rig.run("bus.sleep(3)")
    idle_rate = (await redis_traffic(rig) - before) / (time.monotonic() - began)
    rig.model.default = "a" * 1000
    (traffic, request), *_, (late_traffic, late_request) = [await hundred_turns() for _ in range(10)]
    print(
        f"\nRedis bytes a turn {traffic}, then {late_traffic}; largest request {request}, then {late_request}"
    )
    assert late_traffic <= traffic * 1.5
    assert late_request <= request * 1.05


@pytest.mark.slow
async def test_a_late_turn_that_parks_passes_the_replay_check_of_moonbus_test(bot):
    bot.write(
        "handlers/talk.lua",
        """
        agent.tool { name = "wait", run = function() bus.sleep(60) return "waited" end }
        function hook_session_restore(ctx) store.set("seen", ctx.message_count) end
        bus.on("talk", function()
          for _ = 1, 3 do assert(agent.ask("talk", "go")) end
        end)
        """,
    )
    bot.write(
        "handlers/tests/talk_test.lua",
        """
        test("three turns", function(t)
          t.model("one", "two", { tool = "wait" }, "three")
          t.send("talk", {})
          t.advance(60)
          t.equal({ store.get("seen"), #agent.history("talk") }, { 4, 8 })
        end)
        """,
    )
    assert "1 passed" in (await bot.moonbus("test")).stdout
