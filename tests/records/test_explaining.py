"""Any message of the bot's leads to its run, whose record stays and tells work from waiting."""

import json

import pytest

from tests.support.bot import ROOT, eventually
from tests.support.model import Fault, Hold, call
from tests.support.slack_events import command, direct_message, mention, message, new_ts, reply, thread_of
from worker.core.errors import SetupError
from worker.operations import conversations, dead_groups, dead_letters, names, run_search, runs
from worker.operations.errors import Missing

pytestmark = pytest.mark.slow


def link_to(ts, root=None, channel="C0OPS"):
    link = f"https://example.slack.com/archives/{channel}/p{ts.replace('.', '')}"
    return f"{link}?thread_ts={root}&cid={channel}" if root else link


async def found(bus, **query):
    return (await run_search.search(bus, **query))["rows"]


async def test_the_link_of_any_message_leads_to_the_run_that_posted_it(bureau):
    await bureau.handle("announce", {"channel": "#ops"})
    await bureau.say(command("/bot ping"))
    await bureau.handle("call")
    root, look, pong, by_hand = (post for post in bureau.slack.posts if not post.raw.get("files"))
    [shown] = (await bureau.bot.moonbus("runs", "show", link_to(look.ts, root.ts), "--json")).json()
    assert shown["handler"] == "main.lua:look"

    await bureau.say(mention("why?", thread_ts=root.ts))
    posters = {
        link_to(root.ts): "announce",
        link_to(look.ts): "look",
        link_to(look.ts, root.ts): "look",
        link_to(new_ts(), root.ts): "look",  # as the message with the upload would be
        link_to(pong.ts): "slack.command",
        link_to(by_hand.ts): "call",
    }
    for link, event_type in posters.items():
        assert (await runs.named(bureau.bus, link))[0]["type"] == event_type
        assert [run["type"] for run in await found(bureau.bus, text=link) if run["posted"]] == [event_type]
    assert [run["type"] for run in await runs.named(bureau.bus, link_to(root.ts))] == [
        "announce",
        "slack.mention",
    ]


async def test_chatter_leaves_a_record_only_if_something_came_of_it(bureau):
    bot = bureau.bot
    asked = await bureau.say(mention("is it up?"))
    before = await bot.redis.zcard(bot.key("runs"))
    talk = await bureau.say(message("lunch?"))
    for payload in (reply(talk, "yes"), reply(asked, "<@U0BOB> look")):
        await bureau.say(payload)
    assert await bot.redis.zcard(bot.key("runs")) == before

    for text in ("note this", "break"):
        await bureau.say(reply(talk, text))
    kept = await runs.named(bureau.bus, thread_of(talk))
    assert [(run["text"], run["state"]) for run in kept] == [("note this", "done"), ("break", "dead")]
    assert [effect["effect"] for effect in kept[0]["effects"]] == ["store.get", "slack.user", "store.incr"]


async def test_a_step_shows_its_prompt_tools_tries_and_the_time_that_it_waited(bureau):
    bureau.model.script(Fault(500, retry_after=0.2), call("lookup", password="hunter2"), "Found.")
    await bureau.handle("ask", {"system": "Be brief."}, thread="steps", text="Where?")
    [run] = await runs.named(bureau.bus, "steps")
    first, second = (each for each in run["effects"] if each["effect"] == "agent.step")
    assert (first["prompt"], first["calls"], first["tries"], first["depth"]) == ("Where?", "lookup", 2, 1)
    assert "lookup" in second["tools"]
    assert (first["waited"] > 0.1, second["waited"]) == (True, 0)
    assert (second["attempt"], second["release"]) == (1, run["release"])
    assert run["waiting_seconds"] > first["waited"]
    assert (run["conversation"], run["tokens"]) == ("steps", sum(run["usage"].values()))
    assert ("Be brief." in json.dumps(run), "hunter2" in json.dumps(run)) == (True, False)


async def test_a_park_is_a_pause_between_two_attempts(bureau):
    await bureau.bot.send("nap", {"seconds": 0.3}, thread="nap")
    [row] = await eventually(lambda: found(bureau.bus, text="nap", state="done"))
    run = await runs.whole(bureau.bus, row["id"])
    assert [attempt["state"] for attempt in run["attempts"]] == ["parked", "done"]
    assert [(each["attempt"], each["waiting"]) for each in run["effects"]] == [
        (1, False),
        (1, True),
        (2, False),
    ]
    assert "parked" in [pause["reason"] for pause in run["pauses"]]
    assert run["waiting_seconds"] == pytest.approx(
        sum(pause["seconds"] for pause in run["pauses"]), abs=0.001
    )


async def test_what_was_said_in_private_is_marked_and_found_only_on_request(bureau):
    bus, slack = bureau.bus, bureau.slack
    slack.channel_names["board"] = "C0BOARD"
    slack.private_channels.add("C0BOARD")
    places = {
        "C0OPS": mention("Zebra Ärger"),
        "D0ALICE": direct_message("zebra ärger"),
        "C0BOARD": mention("zebra ärger", channel="C0BOARD"),
        "C0UNKNOWN": mention("zebra ärger", channel="C0UNKNOWN"),
    }
    for payload in places.values():
        await bureau.say(payload)
    expected = {channel: channel != "C0OPS" for channel in places}
    assert {
        run["channel"]: run["private"] for run in await found(bus, text="ZEBRA ÄRGER", private=True)
    } == expected
    assert [run["channel"] for run in await found(bus, text="ärger")] == ["C0OPS"]
    listed = (await conversations.page(bus, limit=4))["rows"]
    assert {row["channel"]: row["private"] for row in listed} == expected
    assert await names.of(bus, [*places, "U0ALICE"]) == {"C0OPS": "ops", "U0ALICE": "Alice"}

    await bureau.handle("announce", {"channel": "C0BOARD"})
    assert [run["private"] for run in await found(bus, type="look", limit=1)] == [True]


async def test_a_channel_that_turns_private_hides_its_past(bureau):
    await bureau.say(message("break", channel="C0TURNS"))
    [run] = await found(bureau.bus, channel="C0TURNS", text="broke")
    await bureau.say(message("now among us", channel="C0TURNS", channel_type="group"))
    assert await found(bureau.bus, channel="C0TURNS", text="broke") == []
    letter = await dead_letters.whole(bureau.bus, run["dead_letter"])
    assert (letter["private"], (await dead_groups.get(bureau.bus, letter["group"]))["private"]) == (
        True,
        True,
    )


async def test_a_conversation_comes_with_its_facts_and_is_gone_once_forgotten(bureau):
    bureau.model.script(call("remember", fact="Ada runs payments."), "Noted.")
    asked = await bureau.say(mention("remember that"))
    whole = await conversations.whole(bureau.bus, link_to(asked["event"]["ts"]))
    assert [each["role"] for each in whole["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert [(fact["fact"], fact["private"]) for fact in whole["facts"]] == [("Ada runs payments.", False)]
    assert await conversations.forget(bureau.bus, whole["id"], via="console")
    assert whole["id"] not in [row["id"] for row in (await conversations.page(bureau.bus))["rows"]]
    with pytest.raises(Missing):
        await conversations.whole(bureau.bus, whole["id"])


@pytest.mark.parametrize(
    "query",
    [{"state": "parkd"}, {"after": "9:"}, {"after": "0:nan x"}, {"after": "1:x"}, {"text": "x" * 601}],
)
async def test_a_wrong_search_is_refused(bus, query):
    with pytest.raises(SetupError):
        await run_search.search(bus, **query)


async def test_the_golden_record_with_attempts_is_read(bot, bus):
    id, golden = "a" * 20, json.loads((ROOT / "tests/golden/run-record-attempts-v1.json").read_text())
    await bot.redis.hset(bot.key(f"run:{id}"), mapping=golden)
    await bot.redis.expire(bot.key(f"run:{id}"), 600)
    run = await runs.whole(bus, id)
    assert [(each["reason"], each["seconds"]) for each in run["pauses"]] == [
        ("queue", 1),
        ("parked", 58),
        ("queue", 2),
    ]
    assert (run["work_seconds"], run["waiting_seconds"], run["private"]) == (1.5, 61.5, True)


async def test_a_flood_of_routine_runs_stays_within_the_budget_and_pushes_out_no_answer(
    furnished, bus, model
):
    bot, model.default = furnished, "Fine."
    await bot.send("ask", thread="one")
    await bot.send("count", {"times": 400}, thread="one")
    for _ in range(300):
        await bot.send("count", thread="one")
    await bot.send("count", {"times": 400}, thread="one")
    await bot.burst(MOONBUS_RUN_RECORD_BYTES="200kB", MOONBUS_RUN_RECORD_DAYS=30)
    answer, *routine, long = await runs.named(bus, "one")
    assert (answer["type"], 30 < len(routine) < 300) == ("ask", True)
    assert (long["cut"], long["state"], any(run["cut"] for run in routine)) == (True, "done", False)
    keys = await bot.redis.keys(bot.key("run*"))
    assert sum([await bot.redis.memory_usage(key, samples=0) for key in keys]) < 220_000
    assert await bot.redis.ttl(bot.key(f"run:{answer['id']}")) > 29 * 86400


async def test_an_attempt_whose_worker_was_killed_shows_as_lost(furnished, bus, model):
    furnished.env["MOONBUS_LEASE_SECONDS"] = 2
    model.script(call("lookup"), slow := Hold(), "Done.")
    worker = await furnished.start("worker")
    await furnished.send("ask", thread="crash")
    await slow.reached()
    await worker.kill()
    await furnished.burst()
    [run] = await runs.named(bus, "crash")
    assert [attempt["state"] for attempt in run["attempts"]] == ["lost", "done"]
    assert run["pauses"][-1]["reason"] == "takeover"
