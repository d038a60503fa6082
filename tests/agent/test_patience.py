"""A model that is down, limited, silent or endless: turns wait without a slot, say so, and can be stopped."""

import asyncio
import time

import pytest

from tests.support import slack_events as events
from tests.support.bot import eventually
from tests.support.model import API_KEY, Answer, Fault, Hold, RateLimit, call, quota

pytestmark = pytest.mark.slow

CONFIG = """
[profiles.default]
[profiles.sturdy]
fallback_model = "spare"
[profiles.small]
context = 1000
"""
FILES = {
    "reply.lua": """
        bus.on("slack.mention", function(event)
          agent.ask(event.thread, event.text, { reply_to = event })
        end)
        agent.tool { name = "count", run = function(_, call) return store.incr(call.event.id) end }
        agent.tool { name = "ponder", read_only = true,
          run = function() return assert(agent.ask(nil, "inner", { patience = 600 })).text end }
    """
}
DOWN = Fault(503, "Service unavailable.")


def limited(seconds):
    return Fault(429, "Slow down.", retry_after=seconds)


async def say(rig, payload):
    await rig.deliver(rig.slack.add(payload))
    return payload


async def shows(rig, root, text):
    await rig.slack.until(lambda: any(text in post.text for post in rig.slack.replies_to(root)))


async def handed_back(rig, times=1):
    """Wait until an event has been handed back that many more times."""
    dues = set()

    async def enough():
        timers = await rig.redis.zrange(rig.key("timers"), 0, -1, withscores=True)
        dues.update(due for name, due in timers if name.startswith("backoff:"))
        return len(dues) >= times

    await eventually(enough)


async def journal_paths(rig):
    return sorted([path for key in await rig.keys("journal:*") for path in await rig.redis.hkeys(key)])


@pytest.fixture(autouse=True)
async def no_pace_left(rig):
    yield
    assert not await rig.bot.dead() and not await rig.bot.leaked_keys()
    if keys := await rig.keys("model:*"):
        await rig.redis.delete(*keys)


async def test_200_mentions_at_ten_requests_a_second_are_all_answered_in_under_300_requests(own_rig):
    rig = await own_rig(FILES, CONFIG)
    await rig.bot.start("worker")
    rig.slack.updates_per_minute = 10_000
    rig.model.default, rig.model.limit = "the answer", RateLimit(10)
    for number in range(200):
        await say(rig, events.mention(f"question {number}"))
    await rig.bot.idle(100)
    print(f"{len(rig.model.requests)} requests, {len(rig.slack.calls['chat.update'])} edits")
    assert [post.text for post in rig.slack.posts] == ["the answer"] * 200
    assert len(rig.model.requests) < 300


async def test_an_outage_holds_no_slot_keeps_the_threads_order_and_survives_a_crash(own_rig):
    rig = await own_rig(FILES, CONFIG)
    rig.bot.env["MOONBUS_CONCURRENCY"] = "1"
    rig.model.script(call("count"))
    rig.model.default = DOWN
    root = await say(rig, events.mention("first"))
    await say(rig, events.mention("second", thread_ts=root["event"]["ts"]))
    await shows(rig, root, "waiting")
    await handed_back(rig)
    paths, edits = await journal_paths(rig), len(rig.slack.calls["chat.update"])

    await rig.crash()
    assert await rig.value("1 + 1") == 2  # in the only slot
    await rig.model.received(4)
    await handed_back(rig)

    async def has_not_grown():  # the run of the sum has a journal too, for a moment
        return await journal_paths(rig) == paths

    await eventually(has_not_grown)
    assert len(rig.slack.calls["chat.update"]) == edits

    rig.model.default = lambda seen: f"{seen.prompt} {seen.results}"
    await rig.bot.idle()
    assert [post.text for post in rig.slack.replies_to(root)] == ["first ['1']", "second []"]
    assert not await rig.keys("model:wait:*")


@pytest.mark.parametrize("trouble, notice", [(503, "not answering"), (429, "rate limit")])
async def test_a_waiting_turn_says_why_and_stop_ends_it(rig, trouble, notice):
    rig.model.default = Fault(trouble, retry_after=50)
    root = await say(rig, events.mention("hi"))
    await shows(rig, root, notice)
    await handed_back(rig)
    await say(rig, events.reply(root, "stop"))
    await shows(rig, root, "Stopped")
    assert len(rig.model.requests) == 1
    assert len(rig.slack.calls["chat.update"]) == 2


async def test_a_long_wait_at_a_rate_limit_is_told_although_streaming_has_had_its_share_of_edits(rig):
    updates = rig.key("slack:updates")
    await rig.redis.zadd(updates, dict.fromkeys(map(str, range(45)), time.time()))
    rig.model.default = limited(20)
    root = await say(rig, events.mention("hi"))
    await handed_back(rig)
    assert "rate limit" in rig.slack.replies_to(root)[0].text
    await say(rig, events.reply(root, "stop"))
    await shows(rig, root, "Stopped")
    await rig.redis.delete(updates)


async def test_a_turn_inside_a_tool_reports_its_wait_in_the_outer_message_and_can_be_stopped(rig):
    rig.model.script(call("ponder"), Fault(503, retry_after=50))
    root = await say(rig, events.mention("hi"))
    await shows(rig, root, "not answering")
    await handed_back(rig)
    await say(rig, events.reply(root, "stop"))
    await shows(rig, root, "Stopped")
    assert len(rig.model.requests) == 2


async def test_patience_outlasts_the_four_tries_and_then_ends(rig):
    rig.model.default = Fault(503, retry_after=0)
    message, code = await rig.failure("{ patience = 3 }")
    assert "HTTP 503" in message and code == "model"
    assert len(rig.model.requests) == 5


async def test_the_timeout_of_a_turn_ends_its_wait(rig):
    rig.model.default = Fault(503, retry_after=50)
    assert await rig.failure("{ patience = 600, timeout = 1 }") == ["timed out after 1 s", "timeout"]


async def test_a_429_is_no_failed_try(rig):
    busy = Fault(503, retry_after=0)
    rig.model.script(busy, busy, busy, limited(0), limited(None), "through")
    assert (await rig.ask())["text"] == "through"


async def test_a_used_up_quota_and_a_limit_that_outlasts_the_patience_are_final(rig):
    rig.model.script(quota(), limited(3600))
    assert (await rig.failure("{ patience = 600 }"))[1] == "quota"
    assert not await rig.keys("model:*")
    assert (await rig.failure("{ patience = 600 }"))[1] == "rate_limited"
    assert len(rig.model.requests) == 2


async def test_the_fallback_answers_rather_than_a_long_wait_and_has_a_pace_of_its_own(rig):
    rig.model.default = lambda seen: "spared" if seen.model == "spare" else limited(50)
    for _ in range(2):
        assert (await rig.ask('{ profile = "sturdy" }'))["text"] == "spared"
    assert [seen.model for seen in rig.model.requests] == ["stand-in", "spare", "spare"]


async def test_with_both_models_down_the_first_to_return_answers(rig):
    rig.model.script(*[Fault(503, retry_after=0)] * 4, quota(), "back")
    assert (await rig.ask('{ profile = "sturdy", patience = 3 }'))["text"] == "back"
    assert [seen.model for seen in rig.model.requests] == [*["stand-in"] * 4, "spare", "stand-in"]


async def test_a_branch_that_waits_repeats_nothing_of_its_siblings(rig):
    faults = [limited(1)]
    rig.model.default = lambda seen: faults.pop() if seen.prompt == "b" and faults else seen.prompt
    texts = await rig.run("""
        local function ask(prompt) return function() return agent.ask(nil, prompt).text end end
        local function count() bus.sleep(0.1) return store.incr("once") end
        local done = bus.parallel({ ask("a"), ask("b"), count })
        return done[1].value, done[2].value, done[3].value
    """)
    assert texts == ["a", "b", 1]
    assert sorted(seen.prompt for seen in rig.model.requests) == ["a", "b", "b"]


async def test_a_summary_does_not_use_up_the_patience_of_its_turn(rig):
    busy = Fault(503, retry_after=0)
    rig.model.default = lambda seen: busy if seen.system.startswith("Summarise") else "word " * 700
    for _ in range(2):
        await rig.ask('{ profile = "small", patience = 600 }', id="long")
    assert sum(seen.system.startswith("Summarise") for seen in rig.model.requests) == 4


async def test_replays_count_neither_a_summary_nor_a_wait_again(rig):
    async def counts():
        names = ("moonbus_compactions_total", "moonbus_model_waits_total", "moonbus_agent_turns_total")
        return [await rig.bot.processes[-1].metric(name) for name in names]

    rig.model.script("word " * 700, "a summary", *[Fault(503, retry_after=0.7)] * 2, "through")
    await rig.ask('{ profile = "small" }', id="counted")
    before = await counts()
    await rig.ask('{ profile = "small", patience = 600 }', id="counted")
    assert await counts() == [count + 1 for count in before]


async def test_without_a_limit_a_step_asks_redis_nothing_about_the_pace(rig):
    rig.model.default = "fine"
    await rig.ask()  # which finds out that the pace of an earlier test is over
    commands = []
    async with rig.redis.monitor() as monitor:
        await rig.ask()
        await rig.redis.echo("that was all")
        while "that was all" not in (command := (await monitor.next_command())["command"]):
            commands.append(command)
    assert any("agent.step" in command for command in commands)
    assert not any("model.place" in command or "agent.wait" in command for command in commands)


async def test_another_process_keeps_to_the_pace_which_is_stored_without_the_key(rig):
    rig.model.script(limited(3600))
    await rig.failure()
    keys = await rig.keys("model:*")
    assert keys and API_KEY not in str(keys) and "127.0.0.1" not in str(keys)
    result = await rig.bot.run('print(select(3, agent.ask(nil, "hi")))')
    assert "rate_limited" in result.stdout + result.stderr
    assert len(rig.model.requests) == 1


async def test_the_pace_ends_when_the_limit_has_lifted(rig):
    rig.model.script(limited(0))
    rig.model.default = "fine"
    await rig.ask()
    assert await rig.keys("model:pace:*")

    async def lifted():
        await asyncio.sleep(0.5)
        return await rig.ask() and not await rig.keys("model:*")

    await eventually(lifted, 30)


async def test_a_stream_that_never_ends_is_cut_and_not_asked_again(rig):
    rig.model.default = Answer("and so on " * 2000, chunk=2000, endless=True)
    response = await rig.ask('{ reply_to = "slack:C0GENERAL:1.000001" }')
    assert response["stop_reason"] == "max_tokens" and len(response["text"]) == 202_000
    assert len(rig.model.requests) == 1


async def test_a_stream_that_goes_silent_is_asked_again(bot, model, slack):
    bot.write(
        "handlers/reply.lua",
        'bus.on("go", function() agent.ask(nil, "hi", { reply_to = "slack:C0GENERAL:1.000001" }) end)',
    )
    model.script(Answer("The first half, and the second.", pause=Hold()), "the answer")
    await bot.send("go")
    await bot.burst(MOONBUS_MODEL_SILENCE_SECONDS=1)
    assert [post.text for post in slack.posts] == ["the answer"]


@pytest.mark.parametrize("value", ["-1", "1e9", '"long"'])
async def test_a_wrong_patience_raises(rig, value):
    succeeded, message = await rig.values(f'pcall(agent.ask, nil, "hi", {{ patience = {value} }})')
    assert not succeeded and 'option "patience"' in message


async def test_chat_does_not_wait_out_an_outage(bot, model):
    bot.ship("thread_reply.lua")
    model.default = Fault(503, retry_after=0)
    result = await bot.moonbus("chat", stdin="hi\n", check=False)
    assert "HTTP 503" in result.stdout + result.stderr
    assert len(model.requests) == 4
