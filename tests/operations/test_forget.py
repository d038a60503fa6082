"""`moonbus forget --user` and `history list`. The test across all features is in a file of its own."""

import json

import pytest

from tests.compatibility import snapshot
from tests.support import slack_events as events
from tests.support.bot import ROOT, eventually
from tests.support.model import call

pytestmark = pytest.mark.slow

ALICE, BOB = "U0ALICE", "U0BOB"
HANDLERS = """
agent.tool { name = "dump", run = function(args) return args.line:rep(5000) end }
agent.tool { name = "risky", approval = { approvers = "U0ALICE" }, run = function() return "ran" end }
bus.on("ask", function(event)
  agent.ask(event.data.id, event.data.text, { profile = "parent", reply_to = event.data.reply_to })
end)
bus.on("break", function() error("broken") end)
"""


async def forget(bot, user=BOB, **env):
    report = (await bot.moonbus("forget", "--user", user, "--json", **env)).json()
    return report["removed"], {(each["kind"], each["id"]) for each in report["left"]}


async def keys_holding(bot, text):
    return [key for key, content in (await snapshot.dump(bot)).items() if text in key + json.dumps(content)]


async def store_old_conversation(bot, id, *prompts, **about):
    """As version 0.2.0 stored it: with no asker and no quotes. A prompt is its ts and its text."""
    for ts, text in prompts:
        messages = [{"role": "user", "text": text}, {"role": "assistant", "text": "Noted."}]
        await bot.redis.rpush(bot.key(f"history:{id}"), json.dumps({"v": 1, "messages": messages, "ts": ts}))
    await bot.redis.hset(bot.key(f"conversation:{id}"), mapping={"v": 1, "epoch": "e", **about})
    for key in ("history", "conversation"):
        await bot.redis.expire(bot.key(f"{key}:{id}"), 600)


async def prompts_of(bot, id):
    turns = await bot.redis.lrange(bot.key(f"history:{id}"), 0, -1)
    return [json.loads(turn)["messages"][0]["text"] for turn in turns]


async def test_their_turns_go_with_what_those_made_and_unfinished_work_is_reported(bot, model, slack):
    def answer(seen):
        if seen.results:
            return "Done."
        tools = {
            "bobs-question": call("dump", line="bobs-dump "),
            "delegate": call("spawn_agent", prompt="bobs-task"),
        }
        return (tools | {"restart": call("risky")}).get(seen.prompt.rpartition("\n")[2], "Hello.")

    model.default = answer
    bot.write("handlers/main.lua", HANDLERS)
    bot.write("moonbus.toml", "[profiles.parent]\ntools = { orchestration = true }")
    for user, text in ((ALICE, "first"), (BOB, "bobs-question"), (BOB, "delegate"), (ALICE, "last")):
        await bot.send("ask", {"id": "shared", "text": text}, user=user, thread="t")
    root = slack.add(events.message("root"))
    await bot.send("ask", {"text": "restart", "reply_to": events.thread_of(root)}, user=BOB)
    await bot.send("break", user=BOB)
    await bot.send("break", user=f"{BOB}BY")
    await bot.burst()
    await bot.send("waiting", user=BOB)
    (parked,) = (await bot.moonbus("runs", "list", "--state", "parked", "--json")).json()
    (letter,) = (each["id"] for each in await bot.dead() if f'"{BOB}"' in each["job"]["record"])

    removed, left = await forget(bot)
    assert (removed["turns"], removed["child agents"], removed["run records"]) == (3, 1, 4)
    assert left == {("parked run", parked["id"]), ("dead letter", letter), ("queue", "1 of its events")}
    assert await keys_holding(bot, "bobs-") == []
    (listed,) = (await bot.moonbus("history", "list", "--json")).json()
    assert (listed["id"], listed["turns"], listed["users"], listed["title"]) == (
        "shared",
        2,
        [ALICE],
        "first",
    )

    again = (await bot.moonbus("forget", "--user", BOB)).stdout
    assert "Nothing of U0BOB" in again and f"dead letter {letter}" in again and "moonbus dead drop" in again
    await bot.send("ask", {"id": "shared", "text": "more"}, user=ALICE)
    await bot.burst()
    assert model.requests[-1].texts("user") == ["first", "last", "more"]


async def test_slack_tells_whose_old_turns_are_and_what_it_cannot_tell_is_reported(bot, slack):
    root = slack.add(events.mention("why is it slow?", user=ALICE))
    said = [(BOB, "my pin is 4711-bob"), (BOB, "bob asks"), (ALICE, "and now?")]
    _, asked, last = (slack.add(events.reply(root, text, user=user))["event"]["ts"] for user, text in said)
    thread, news = (
        events.thread_of(root),
        "[Messages in the Slack thread]\nBob: my pin is 4711-bob\n\nand now?",
    )
    await store_old_conversation(
        bot, thread, (root["event"]["ts"], "why is it slow?"), (asked, "bob asks"), (last, news)
    )
    await store_old_conversation(bot, "summarised", summary="Somebody asked.", dropped=3)

    removed, left = await forget(bot, SLACK_BOT_TOKEN=None)
    assert (removed["turns"], left) == (0, {("conversation", thread), ("summary", "summarised")})
    removed, left = await forget(bot)
    assert (removed["turns"], removed["quoted messages"], left) == (1, 1, {("summary", "summarised")})
    assert await prompts_of(bot, thread) == [
        "why is it slow?",
        news.replace("Bob: my pin is 4711-bob", "(This message was deleted.)"),
    ]


async def test_what_release_1_stored_is_found_by_its_cached_threads_and_run_records(bot):
    state = json.loads((ROOT / "tests/golden/release-1/state.json").read_text())
    await snapshot.load(bot, state["keys"], state["made_at"])
    before = (await bot.moonbus("history", "list", "--json")).json()
    removed, left = await forget(bot, ALICE)
    after = (await bot.moonbus("history", "list", "--json")).json()
    assert (
        removed["turns"] == sum(each["turns"] for each in before) - sum(each["turns"] for each in after) > 0
    )
    assert {"parked run", "summary"} <= {kind for kind, _ in left}
    runs = (await bot.moonbus("runs", "list", "--state", "done", "--json")).json()
    assert runs and ALICE not in {run["user"] for run in runs}
    await bot.redis.unlink(*map(bot.key, await bot.keys()))


async def test_handlers_say_what_is_a_person_s_by_how_they_name_it(bot):
    await bot.run("""
        for _, key in ipairs({ "user:U0BOB", "user:U0BOB:tz", "user:U0BOBBY:tz", "greeted:U0BOB" }) do
          store.set(key, true)
        end
        store.push("oncall", "ask\\nU0BOB")
        local later = os.time() + 3600
        bus.schedule("user:U0BOB:digest", { type = "digest", at = later })
        bus.schedule("nudge", { type = "nudge", at = later, on_behalf_of = { user = "U0BOB" } })
        bus.schedule("rota", { type = "rota", at = later, data = { next = "U0BOB" } })
    """)
    removed, left = await forget(bot)
    assert (removed["store keys"], removed["schedules"]) == (2, 2)
    assert {each for each in left if each[0] != "run record"} == {
        ("store key", "greeted:U0BOB"),
        ("store key", "oncall"),
        ("schedule", "rota"),
    }
    assert await bot.stored("user:U0BOBBY:tz") is True


async def test_a_run_that_is_under_way_leaves_no_record(bot):
    bot.write("handlers/main.lua", 'bus.on("slow", function() bus.wait("go") store.set("done", true) end)')
    await bot.start("worker")
    await bot.send("slow", user=BOB)
    await eventually(bot.parked)
    await forget(bot)
    await bot.run('bus.signal("go", true)')
    await eventually(lambda: bot.stored("done"))
    await bot.idle()
    assert await keys_holding(bot, BOB) == []


async def test_what_is_no_id_is_refused(bot):
    result = await bot.moonbus("forget", "--user", "", check=False)
    assert result.code == 1 and "is not the id of a user" in result.stderr
