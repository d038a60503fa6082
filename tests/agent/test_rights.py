"""`[rights]` and a profile's `channels`, for tools from every source and every way to ask."""

import json
import signal
import sys

import pytest

from tests.support import slack_events as events
from tests.support.bot import ROOT, eventually
from tests.support.model import call

pytestmark = pytest.mark.slow

ALICE, BOB, CAROL = "U0ALICE", "U0BOB", "U0CAROL"
SECRET = 'hunter2"quoted'
ENV = {"DB_PASSWORD": SECRET}
CONFIG = """
[handlers]
password = "${DB_PASSWORD}"

[profiles.default]
tools = { orchestration = true }

[profiles.loose]
tool_approval = { drain = false }

[profiles.payments]
channels = ["C0PAY"]
system_prompt = "You work for payments."
tools = { lua = ["look"] }

[rights."restart*"]
users = ["S0ONCALL", "U0CAROL"]

[rights.restart_db]
channels = ["C0OPS"]

[rights.drain]
approvers = ["S0ONCALL"]

[rights."wipe*"]
approvers = ["S0ONCALL"]

[rights.wipe]
approvers = ["S0DBA"]

[rights.hurried]
approvers = ["S0ONCALL"]
timeout = 0.1
"""
FILES = {
    "tools.lua": """
        for _, name in ipairs({ "look", "restart", "restart_db", "wipe", "hurried" }) do
          agent.tool { name = name, read_only = name == "look" or name == "hurried",
            run = function(_, call) return ("%s ran for %s in %s"):format(name, call.user, call.channel) end }
        end
        agent.tool { name = "drain", approval = true, run = function() return "drained" end }
        agent.tool { name = "restart_slowly", run = function()
          bus.wait("go on")
          return store.incr("restarted")
        end }
        agent.tool { name = "nest", run = function() return agent.ask(nil, "task").text end }
        agent.tool { name = "delegate", run = function() return agent.new({}):submit("task") end }
        bus.on("later", function(event) store.set(event.data.key, agent.ask(nil, "task").text) end)
        function hook_user_prompt(ctx)
          local who = ("%s %s %s"):format(ctx.event.user, type(ctx.event.data), type(ctx.event.bulk))
          return { modified_content = ctx.user_content == "who?" and who or nil }
        end
        _G["lua-input"] = function(ctx)
          store.set("filtered", ctx.event.type .. " " .. tostring(ctx.event.user))
        end
    """
}
PYTHON_TOOL = """
import worker

@worker.tool
def whoami(call: worker.ToolCall):
    return f"{call.user} {call.channel}"
"""


@pytest.fixture
async def rig(rig):
    rig.slack.groups.update(S0ONCALL=[BOB, "U0BOTH"], S0DBA=["U0DBA", "U0BOTH"])
    await rig.redis.delete(*(rig.key(f"audit:{kind}") for kind in ("decision", "refusal", "use")))
    return rig


def calling(tool, **arguments):
    """A model that calls the tool, offered or not, and answers with its result."""
    return lambda seen: seen.results[0] if seen.results else call(tool, **arguments)


def offered(rig):
    return set(rig.model.requests[0].tools)


async def asking(rig, options="{}", user=ALICE):
    """Begin a turn in a thread of its own. Returns a function that waits for its answer."""
    root = rig.slack.add(events.message("root"))["event"]
    where = {"channel": root["channel"], "thread_ts": root["ts"], "user": user}
    outcome = await rig.start(f'agent.ask(nil, "question", {options}).text', **where)

    async def answer():
        return (await outcome())[0]

    return answer


async def open_card(rig, after=None):
    return await rig.slack.until(
        lambda: next((post for post in rig.slack.posts if post.buttons and post is not after), None)
    )


async def click(rig, card, user, label="Approve"):
    button = card.buttons[label]
    await rig.deliver(
        events.click(button["action_id"], button["value"], {**card.raw, "ts": card.ts}, user=user)
    )
    await rig.bot.idle()


async def trail(rig, *names):
    entries = json.loads(await rig.command("audit", "--json"))
    return [tuple(entry[name] for name in names) for entry in reversed(entries)]


async def reload(rig, config):
    (worker,) = (process for process in rig.bot.processes if process.running)
    before = worker.output.count("reloaded the handlers")
    rig.bot.write("moonbus.toml", config)
    worker.signal(signal.SIGHUP)
    await eventually(lambda: worker.output.count("reloaded the handlers") > before)


@pytest.fixture
async def changing(rig):
    yield rig
    await reload(rig, CONFIG)


@pytest.mark.parametrize(
    ("asker", "allowed"),
    [
        ({"user": ALICE, "channel": "C0OPS"}, set()),
        ({"user": BOB, "channel": "C0OPS"}, {"restart", "restart_db"}),
        ({"user": CAROL, "channel": "C0RANDOM"}, {"restart"}),
        ({"user": BOB}, {"restart"}),
        ({"channel": "C0OPS"}, set()),
    ],
)
async def test_a_tool_is_offered_and_run_only_if_every_matching_rule_allows_it(rig, asker, allowed):
    rig.model.default = calling("restart_db")
    text = (await rig.ask(**asker))["text"]
    assert offered(rig) & {"look", "restart", "restart_db"} == {"look", *allowed}
    assert text == f"restart_db ran for {BOB} in C0OPS" if "restart_db" in allowed else "not allowed" in text
    assert set(await rig.value("agent.tools()", **asker)) == offered(rig)


async def test_a_group_that_cannot_be_looked_up_denies_all_but_those_named_beside_it(rig):
    rig.slack.groups.clear()
    rig.model.default = calling("restart")
    assert "could not be looked up" in (await rig.ask(user=BOB))["text"]
    assert "ran for" in (await rig.ask(user=CAROL))["text"]


async def test_many_turns_leave_look_ups_for_calls_which_never_go_by_an_old_answer(rig):
    rig.model.default = "hello"
    await rig.run('for _ = 1, 15 do agent.ask(nil, "hi") end', user=BOB)
    assert len(rig.slack.calls["usergroups.users.list"]) <= 10
    rig.slack.groups["S0ONCALL"] = []
    rig.model.default = calling("restart")
    assert "not allowed" in (await rig.ask(user=BOB))["text"]
    await rig.crash()  # the next test gets a worker that remembers no group


@pytest.mark.parametrize("way", ["nest", "delegate", "spawn_agent"])
async def test_the_rights_of_the_asker_hold_for_the_agents_that_work_for_them(rig, way):
    def model(seen):
        if seen.texts("user")[0] == "task":
            return calling("restart")(seen)
        if seen.results and seen.results[0].startswith('{"id"'):
            return call("wait_for_done", id=json.loads(seen.results[0])["id"])
        return calling(way, prompt="task")(seen)

    rig.model.default = model
    assert "not allowed" in (await rig.ask(user=ALICE))["text"]
    assert (await rig.ask(user=BOB, channel="C0OPS"))["text"] == f"restart ran for {BOB} in C0OPS"
    assert await rig.bot.stored("filtered") == f"test.run {BOB}"


async def test_emitted_and_scheduled_events_have_the_rights_of_whom_they_were_made_for(rig):
    rig.model.default = calling("restart")
    await rig.run("""
        bus.emit("later", { key = "emitted" }, { on_behalf_of = { user = "U0BOB" } })
        bus.emit("later", { key = "nobody" })
        bus.schedule("s", { type = "later", data = { key = "scheduled" }, at = os.time(),
          on_behalf_of = { user = "U0ALICE" } })
    """)
    assert f"ran for {BOB}" in await eventually(lambda: rig.bot.stored("emitted"))
    assert "nobody behind it" in await eventually(lambda: rig.bot.stored("nobody"))
    assert f"does not allow it for {ALICE}" in await eventually(lambda: rig.bot.stored("scheduled"))


async def test_hooks_get_the_event_without_its_largest_tables(rig):
    rig.model.default = "hello"
    await rig.value('agent.ask(nil, "who?")', user=CAROL, bulk=list(range(10_000)))
    assert rig.model.requests[0].prompt.endswith(f"{CAROL} table nil")


@pytest.mark.parametrize("options", ["{}", '{ profile = "loose" }'])
async def test_the_approvers_decide_in_place_of_the_requester(rig, options):
    rig.model.default = calling("drain")
    answer = await asking(rig, options)
    card = await open_card(rig)
    await click(rig, card, ALICE)
    assert card.buttons
    await click(rig, card, BOB)
    assert await answer() == "drained"
    assert await trail(rig, "action", "outcome", "user", "requester", "tool") == [
        ("click", "refused", ALICE, None, None),
        ("approval", "approved", BOB, ALICE, "drain"),
    ]


async def test_reply_to_does_not_let_an_approver_approve_their_own_request(rig):
    rig.model.default = calling("drain")
    root = rig.slack.add(events.message("root"))["event"]
    other = (
        f'{{ type = "slack.mention", user = "{ALICE}", channel = "{root["channel"]}", ts = "{root["ts"]}" }}'
    )
    answer = await asking(rig, f"{{ reply_to = {other} }}", user=BOB)
    card = await open_card(rig)
    await click(rig, card, BOB)
    await click(rig, card, "U0BOTH", "Deny")
    assert "denied by U0BOTH" in await answer()


@pytest.mark.parametrize("people", [[BOB, "U0DBA"], ["U0BOTH"]])
async def test_each_rule_needs_one_of_its_approvers_and_one_person_may_do_for_both(rig, people):
    rig.model.default = calling("wipe")
    answer, card = await asking(rig), None
    for person in people:
        await click(rig, card := await open_card(rig, card), person)
    assert "wipe ran" in await answer()
    assert await trail(rig, "outcome", "user") == [("approved", person) for person in people]


async def test_a_rule_has_its_own_timeout_and_its_tool_is_not_listed_as_harmless(rig):
    rig.model.default = calling("hurried")
    assert "timed out" in await (await asking(rig))()
    assert await rig.value("agent.tools({ read_only = true })") == ["look"]


@pytest.mark.parametrize(
    ("change", "result"),
    [
        ('[rights."dr*"]\nusers = ["U0CAROL"]', "not allowed"),
        ('[profiles.here]\nchannels = ["' + events.CHANNEL + '"]\ntools = { lua = false }', "unknown tool"),
    ],
)
async def test_an_approved_call_is_refused_if_it_was_forbidden_while_it_was_parked(changing, change, result):
    changing.model.default = calling("drain")
    answer = await asking(changing)
    card = await open_card(changing)
    await reload(changing, CONFIG + change)
    await click(changing, card, BOB)
    assert result in await answer()
    await changing.slack.until(lambda: not card.buttons)


async def test_approvers_that_changed_while_a_call_was_parked_are_asked_too(changing):
    changing.model.default = calling("drain")
    answer = await asking(changing)
    card = await open_card(changing)
    await reload(
        changing, CONFIG.replace('drain]\napprovers = ["S0ONCALL"]', 'drain]\napprovers = ["S0DBA"]')
    )
    await click(changing, card, BOB)
    await click(changing, await open_card(changing, card), "U0DBA", "Deny")
    assert "denied by U0DBA" in await answer()


async def test_a_card_that_version_0_2_put_up_is_closed_and_then_the_new_rule_s_approvers_are_asked(changing):
    await reload(changing, "")
    changing.model.default = calling("drain")
    answer = await asking(changing)
    card = await open_card(changing)
    await changing.bot.idle()
    for key in await changing.keys("journal:*"):  # that version kept no terms
        for path in await changing.redis.hkeys(key):
            if path.endswith("/terms"):
                await changing.redis.hdel(key, path)
    await reload(changing, CONFIG)
    await click(changing, card, ALICE)
    await click(changing, await open_card(changing, card), BOB)
    assert await answer() == "drained"
    assert not card.buttons


async def test_a_tool_that_parks_goes_no_further_once_its_asker_has_left_the_group(rig):
    rig.model.default = calling("restart_slowly")
    rig.slack.groups["S0ONCALL"] = [BOB]
    answer = await asking(rig, user=BOB)
    await eventually(rig.bot.parked)
    rig.slack.groups["S0ONCALL"] = []
    await rig.run('bus.signal("go on", true)')
    assert "stopped part of the way" in await answer()
    assert await rig.bot.stored("restarted") is None
    assert await trail(rig, "outcome") == [("allowed",), ("refused",)]


async def test_the_trail_has_each_verdict_once_and_no_secret(rig):
    rig.model.default = calling("restart", dsn=f"db:{SECRET}", api_token="unknown to us", note="x" * 5000)
    for user in (ALICE, CAROL):
        await rig.run('agent.ask(nil, "go") bus.sleep(0.01)', user=user, channel="C0OPS")
    assert await trail(rig, "outcome", "user", "channel", "tool", "via") == [
        ("refused", ALICE, "C0OPS", "restart", "worker"),
        ("allowed", CAROL, "C0OPS", "restart", "worker"),
    ]
    stored = str([await rig.redis.xrange(key) for key in await rig.keys("audit:*")])
    assert "db:[secret]" in stored and "hunter2" not in stored and "unknown to us" not in stored
    assert len(stored) < 4000
    header, row = (await rig.command("audit", "--limit", "1")).splitlines()
    assert header.startswith("TIME") and CAROL in row


async def test_a_flood_of_refusals_pushes_out_only_older_refusals(rig):
    golden = json.loads((ROOT / "tests/golden/audit-v1.json").read_text())
    async with rig.redis.pipeline(transaction=False) as pipeline:
        pipeline.xadd(rig.key("audit:decision"), golden["decision"]).expire(rig.key("audit:decision"), 60)
        for _ in range(10_000):
            pipeline.xadd(rig.key("audit:refusal"), golden["refusal"])
        await pipeline.execute()
    rig.model.default = calling("restart")
    await rig.ask(user=ALICE)
    entries = json.loads(await rig.command("audit", "--json", "--limit", "20000"))
    assert (len(entries), entries[0]["user"], entries[-1]["outcome"]) == (10_001, ALICE, "approved")


async def test_a_channel_s_profile_is_the_default_of_every_turn_there(rig):
    rig.model.default = "hello"
    await rig.ask(channel="C0PAY")
    await rig.value('agent.new({}):submit("task")', channel="C0PAY")
    await rig.ask('{ thread = "slack:C0PAY:1.000001" }')
    await rig.ask('{ profile = "default" }', channel="C0PAY")
    await rig.ask(channel="C0OPS")
    assert ["nest" in seen.tools for seen in rig.model.requests] == [False, False, False, True, True]
    assert "You work for payments." in rig.model.requests[0].system


async def test_rules_reach_python_local_and_mcp_tools_also_under_a_changed_name(own_rig, tmp_path):
    example = str(ROOT / "tests/tools/mcp_example.py")
    server = f"command = {json.dumps(sys.executable)}\nargs = [{json.dumps(example)}]"
    (tmp_path / "ops.py").write_text(PYTHON_TOOL)
    ruled = ("whoami", "list_dir", "process_id")
    rules = "".join(f'[rights.{name}]\nusers = ["{BOB}"]\n' for name in ruled)
    config = '[tools]\npython = ["ops"]\n[profiles.default]\ntools = { local = true }\n'
    rig = await own_rig({}, f"{config}[mcp.first]\n{server}\n[mcp.second]\n{server}\n{rules}")
    rig.model.default = calling("whoami")
    assert (await rig.ask(user=BOB, channel="C0OPS"))["text"] == f"{BOB} C0OPS"
    for_bob = offered(rig)
    rig.model.reset()
    rig.model.default = calling("process_id")
    assert "not allowed" in (await rig.ask(user=ALICE))["text"]
    assert for_bob - offered(rig) == {*ruled, "second_process_id"}
