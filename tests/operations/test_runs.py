"""Run records: what they show, what they never hold, and what they cost."""

import json

import pytest

from tests.support.bot import ROOT, Bot, eventually
from tests.support.model import Answer, Hold, ModelServer, call

pytestmark = pytest.mark.slow

SECRET = 'hunter2-"quoted"-token'
HANDLERS = """
agent.tool({ name = "lookup", description = "Look up.", parameters = { id = { type = "string" } },
  run = function(args)
    local raw = store.get("raw")
    store.set("copy:" .. raw, raw, 60)
    if args.id == "fail" then return nil, "refused " .. raw end
    if args.id == "delegate" then agent.ask(nil, raw, { tools = {} }) end
    return "card " .. raw
  end })
_G["global-output"] = function(ctx)
  ctx.result.output = ctx.result.output:gsub("4111%-%d+", "[card]")
  return ctx
end
bus.on("ask", function(event) agent.ask(event.data.id or event.thread, event.text) end)
bus.on("forget", function(event) agent.forget(event.data.id) end)
bus.on("quiet", function() end)
bus.on("count", function(event) for _ = 1, event.data.times or 1 do store.incr("n") end end)
bus.on("nap", function() store.incr("n") bus.sleep(0.2) store.incr("n") end)
bus.on("leak", function()
  store.set("leak", { token = config.get("token"), long = ("x"):rep(190) .. config.get("token") })
  store.get("leak")
  error("with " .. config.get("token"))
end)
"""
RAW = "4111-111111111111"


def furnish(bot):
    bot.write("handlers/all.lua", HANDLERS)
    bot.write("moonbus.toml", '[handlers]\ntoken = "${DEPLOY_KEY}"')
    bot.env["DEPLOY_KEY"] = SECRET


@pytest.fixture(scope="module")
async def running(tmp_path_factory, redis_server):
    async with ModelServer() as model, Bot(tmp_path_factory.mktemp("bot"), redis_server) as bot:
        furnish(bot)
        bot.env |= model.env()
        await bot.redis.set(bot.key("store:raw"), json.dumps(RAW))
        await bot.start("worker", MOONBUS_LEASE_SECONDS=2)
        yield bot, model


@pytest.fixture
async def shared(running):
    bot, model = running
    model.reset()
    model.default = "Fine."
    await bot.redis.delete(bot.key("runs"))
    return running


async def handle(bot, event_type, data=None, **fields):
    await bot.send(event_type, data, **fields)
    await bot.idle()


async def stored_records(bot):
    ids = await bot.redis.zrange(bot.key("runs"), 0, -1)
    return [await bot.redis.hgetall(bot.key(f"run:{id}")) for id in ids]


async def states(bot):
    return [json.loads(record["about"])["state"] for record in await stored_records(bot)]


async def shown(bot, name):
    return (await bot.moonbus("runs", "show", name, "--json")).json()


async def test_a_timeline_says_why_the_bot_answered_so(shared):
    bot, model = shared
    first = Answer(calls=[("lookup", {"id": "7"})], input_tokens=100, output_tokens=5)
    model.script(first, Answer("It is paid.", input_tokens=120, output_tokens=4))
    await handle(bot, "ask", thread="slack:C0OPS:1700000000.000100", text="Is it paid?")

    [listed] = (await bot.moonbus("runs", "list", "--json")).json()
    assert (listed["handler"], listed["state"], listed["text"]) == ("all.lua:ask", "done", "Is it paid?")
    run = await shown(bot, listed["id"][:8])
    story = [each for each in run["effects"] if each["effect"] in ("agent.step", "tool.call")]
    assert [each.get("tool") or each["text"] for each in story] == ["", "lookup", "It is paid."]
    assert (story[1]["arguments"], story[1]["result"]) == ('{"id":"7"}', "card [card]")
    assert run["usage"] == {"input_tokens": 220, "output_tokens": 9}
    assert all(each["seconds"] is not None for each in run["effects"])

    link = "https://example.slack.com/archives/C0OPS/p1700000009000900?thread_ts=1700000000.000100&cid=C0OPS"
    text = (await bot.moonbus("runs", "show", link)).stdout
    assert all(part in text for part in ("tool.call lookup", "text: It is paid.", "220 in, 9 out"))


@pytest.mark.parametrize("how", ["7", "fail", "delegate"])
async def test_a_tools_raw_result_never_reaches_a_record(shared, how):
    bot, model = shared
    model.script(call("lookup", id=how), *[f"I read {RAW}"] * (how == "delegate"))
    await handle(bot, "ask", thread=f"raw-{how}", text="Look it up.")
    kept = json.dumps(await stored_records(bot))
    assert ("store.get" in kept, "[card]" in kept, "4111-" in kept) == (True, True, False)


async def test_secrets_are_masked_before_they_are_stored(shared):
    bot, _ = shared
    await handle(bot, "leak", text=f"my key is {SECRET}")
    [record] = await stored_records(bot)
    assert "hunter2" not in json.dumps(record)
    about = json.loads(record["about"])
    assert (about["state"], about["error"].endswith("with [secret]")) == ("dead", True)


async def test_a_run_without_effects_leaves_no_record(shared):
    bot, _ = shared
    await handle(bot, "quiet", thread="quiet")
    assert await stored_records(bot) == []


async def test_a_parked_run_has_one_record_with_each_effect_once(shared):
    bot, _ = shared
    await bot.send("nap", thread="nap")

    async def is_done():
        return await states(bot) == ["done"]

    await eventually(is_done)
    [run] = await shown(bot, "nap")
    assert [each["effect"] for each in run["effects"]] == ["store.incr", "bus.sleep", "store.incr"]


async def test_a_run_of_over_a_thousand_steps_is_recorded_whole(shared):
    bot, _ = shared
    await handle(bot, "count", {"times": 1200}, thread="long")
    [run] = await shown(bot, "long")
    assert (run["state"], run["cut"], len(run["effects"])) == ("done", False, 1200)


async def test_agent_forget_removes_the_records_of_the_thread_and_of_the_conversation(shared):
    bot, _ = shared
    await handle(bot, "count", thread="ours")
    await handle(bot, "ask", {"id": "ours"}, thread="elsewhere", text="private")
    await handle(bot, "count", thread="theirs")
    await handle(bot, "forget", {"id": "ours"}, thread="ours")
    assert [json.loads(record["about"])["thread"] for record in await stored_records(bot)] == ["theirs"]


async def test_a_run_under_way_is_shown_and_once_forgotten_does_not_come_back(shared):
    bot, model = shared
    model.script(slow := Hold("Late."))
    thread = "slack:C0OPS:1700000005.000100"
    await bot.send("ask", thread=thread, text="private")
    await slow.reached()

    async def is_at_the_model():
        return "agent.step" in json.dumps(await stored_records(bot))

    await eventually(is_at_the_model)
    assert await states(bot) == ["running"]
    await bot.moonbus("history", "forget", "https://example.slack.com/archives/C0OPS/p1700000005000100")
    assert await stored_records(bot) == []
    slow.release()
    await bot.idle()
    assert await stored_records(bot) == []
    await handle(bot, "count", thread=thread)
    assert await states(bot) == ["done"]


async def test_the_golden_record_is_read(shared):
    bot, _ = shared
    golden = json.loads((ROOT / "tests/golden/run-record-v1.json").read_text())
    await bot.redis.hset(bot.key("run:abcdef"), mapping=golden)
    await bot.redis.zadd(bot.key("runs"), {"abcdef": 1})
    [run] = await shown(bot, "1700000000.000100")
    assert (run["state"], run["seconds"], run["usage"]["input_tokens"]) == ("done", 2.5, 100)
    assert [(each["effect"], each["seconds"]) for each in run["effects"]] == [("agent.step", 2)]


async def test_only_the_latest_records_are_kept_and_each_expires(bot):
    furnish(bot)
    for number in range(8):
        await bot.send("count", thread="one", text=str(number))
    await bot.burst(MOONBUS_RUN_RECORDS=3)
    assert [run["text"] for run in (await bot.moonbus("runs", "list", "--json")).json()] == ["7", "6", "5"]
    assert sum(key.startswith("run:") for key in await bot.keys()) == 3
    missing = await bot.moonbus("runs", "show", "nothing", check=False)
    assert (missing.code, "see `moonbus runs list`" in missing.stderr) == (1, True)


async def test_a_record_costs_no_round_trip(bot, own_redis):
    furnish(bot)

    async def commits(most_records):
        for _ in range(20):
            await bot.send("count", {"times": 2}, thread="one")
        async with bot.redis.monitor() as monitor:
            await bot.burst(MOONBUS_RUN_RECORDS=most_records, MOONBUS_LEASE_SECONDS=600)
            await bot.redis.echo("the end")
            sent = []
            while "the end" not in (seen := await monitor.next_command())["command"]:
                sent += [seen["command"]] * (seen["client_type"] != "lua")
        return [command for command in sent if '"writes"' in command or ":run" in command]

    await commits(0)  # loads the scripts
    without = await commits(0)
    assert await stored_records(bot) == []
    assert len(await commits(100)) == len(without) == 20 * 3
    assert len(await stored_records(bot)) == 20


async def test_a_run_that_was_taken_over_shows_what_the_dead_worker_did(bot, model):
    furnish(bot)
    await bot.redis.set(bot.key("store:raw"), json.dumps(RAW))
    model.script(call("lookup", id="7"), slow := Hold(), "Done.")
    worker = await bot.start("worker", MOONBUS_LEASE_SECONDS=2)
    await bot.send("ask", thread="crash", text="Look it up.")
    await slow.reached()
    await worker.kill()
    await bot.burst(MOONBUS_LEASE_SECONDS=2)
    [run] = await shown(bot, "crash")
    story = [each for each in run["effects"] if each["effect"] in ("agent.step", "tool.call")]
    assert [each.get("result") or each["text"] for each in story] == ["", "card [card]", "Done."]
