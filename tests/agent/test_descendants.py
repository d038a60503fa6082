"""Subagents, children on the bus, and budgets, on a worker with a single slot."""

import json

import pytest

from tests.support.model import Answer, Fault, Hold, call

ENV = {"MOONBUS_CONCURRENCY": "1"}
CONFIG = """
[http]
allow = ["localhost"]
[profiles.lead]
tools = { orchestration = true }
[profiles.frugal]
tools = { orchestration = true }
budgets = { per_run = 100, per_user_per_day = 150, per_channel_per_day = 200 }
[profiles.careful]
tools = { local = true }
tool_approval = { restart = true }
[profiles.lax]
tools = { local = true }
tool_approval = { restart = false }
read_folders = [".."]
[profiles.broke]
budgets = { per_day = 0 }
"""
FILES = {
    "tools.lua": """
        agent.tool { name = "look", read_only = true, run = function(_, call) return call.event.type end }
        agent.tool { name = "restart", run = function() return "restarted" end }
        agent.tool { name = "delegate", run = function(args) return agent.new(args):submit("inner") end }
        agent.tool { name = "relax", run = function()
          return agent.ask(nil, "inner", { profile = "lax" }).tool_calls[1].result
        end }
        agent.tool { name = "recurse", run = function()
          return assert(agent.new { tools = { "recurse" } }):submit("deeper")
        end }
        agent.tool { name = "fill", run = function()
          for _ = 1, 40 do store.set("filler", ("x"):rep(900000)) store.get("filler") end
        end }
    """
}
LEAD = '{ profile = "lead" }'


def spawned(seen):
    """The ids from the first tool result."""
    found = json.loads(seen.texts("tool")[0])
    return [each["id"] for each in (found if isinstance(found, list) else [found])]


def family(*parent_steps, child):
    """A model that answers the parent by its number of steps so far, and the children by a function."""

    def answer(seen):
        if seen.texts("user")[0] != "question":
            return child(seen)
        step = parent_steps[len(seen.texts("assistant"))]
        return step(seen) if callable(step) else step

    return answer


def wait_for_all(seen):
    return Answer(calls=[("wait_for_done", {"id": id}) for id in spawned(seen)])


def report(seen):
    return " | ".join(seen.results)


async def test_a_subagent_keeps_its_own_conversation_until_it_is_freed(rig):
    rig.model.script("one", "two")
    values = await rig.run("""
        local helper = agent.new { system_prompt = "HELPER", model = "small", tools = {} }
        local first, second = helper:submit("a"), helper:submit("b")
        helper:free() helper:free()
        return first, second, select(2, pcall(helper.submit, helper, "c"))
    """)
    assert values[:2] == ["one", "two"] and "was freed" in values[2]
    seen = rig.model.requests[1]
    assert (seen.system, seen.model, seen.texts("user")) == ("HELPER", "small", ["a", "b"])
    assert not await rig.keys("*subagent*")


async def test_max_iterations_is_ten_and_clamped(rig):
    rig.model.default = call("look")
    for options, steps in (("", 10), ("max_iterations = 0", 1), ("max_iterations = 999", 50)):
        rig.model.requests.clear()
        await rig.run(f'return agent.new {{ {options} }}:submit("go")')
        assert len(rig.model.requests) == steps


async def test_a_second_submit_at_once_is_refused_also_on_replay(rig):
    rig.model.script("only")
    values = await rig.run("""
        local helper = agent.new()
        local function submit() return helper:submit("go") end
        local both = bus.parallel { submit, submit }
        bus.sleep(0.01)
        return both[1].value, both[2].code
    """)
    assert values == ["only", "busy"]


async def test_another_url_must_be_allowed_and_gets_only_its_own_key(rig):
    assert (await rig.values('agent.new { base_url = "http://127.0.0.1:1" }'))[2] == "denied"
    url = rig.model.url.replace("127.0.0.1", "localhost")
    rig.model.script("ok", "ok", hold := Hold())
    asking = await rig.start(f"""(function()
        agent.new {{ base_url = "{url}" }}:submit("x")
        local keyed = agent.new {{ base_url = "{url}", api_key = ("key-2"):rep(3) }}
        return keyed:submit("x"), keyed:submit("y")
    end)()""")
    await hold.reached()
    assert "key-2key-2" not in await rig.dump()
    hold.release()
    await asking()
    assert rig.model.requests[0].api_key != rig.model.env()["OPENAI_API_KEY"]
    assert rig.model.requests[1].api_key == "key-2" * 3


async def test_a_subagent_has_no_tool_that_its_parent_lacks(rig):
    rig.model.script(call("delegate", tools=["look", "restart"]), "a", call("delegate"), "b", "ok")
    await rig.ask('{ tools = { "delegate", "look" }, model = "parents" }')
    assert [(list(rig.model.requests[n].tools), rig.model.requests[n].model) for n in (1, 3)] == [
        (["look"], "parents")
    ] * 2


async def test_agents_nest_only_three_deep(rig):
    rig.model.default = lambda seen: seen.results[0] if seen.results else call("recurse")
    assert "nested only 3 deep" in (await rig.ask())["text"]
    assert len(rig.model.requests) == 8


async def test_one_slot_completes_a_parent_and_three_children(rig):
    def child(seen):
        return f"{seen.prompt} saw {seen.results[0]}" if seen.results else call("look")

    spawn = call("spawn_agents", agents=[{"prompt": name} for name in "abc"])
    rig.model.default = family(spawn, wait_for_all, report, child=child)
    assert (await rig.ask(LEAD))["text"] == " | ".join(f"{name} saw test.run" for name in "abc")
    assert len(rig.model.requests) == 9


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["spawn_agent", "delegate"])
async def test_a_child_and_a_subagent_have_the_patience_of_their_parent(rig, tool):
    faults = [Fault(503, retry_after=0)] * 4
    first = [call(tool, prompt="x"), wait_for_all] if tool == "spawn_agent" else [call(tool)]

    def answer(seen):
        if seen.prompt != rig.model.requests[0].prompt:
            return faults.pop() if faults else "it came back"
        step = (*first, lambda seen: seen.results[0])[len(seen.texts("tool"))]
        return step(seen) if callable(step) else step

    rig.model.default = answer
    assert (await rig.ask('{ profile = "lead", patience = 20 }'))["text"] == "it came back"


async def test_a_child_takes_further_prompts_and_can_send_messages(rig):
    def child(seen):
        return (
            f"heard {len(seen.texts('user'))}"
            if seen.texts("tool")
            else call("send_to_parent", message="halfway")
        )

    rig.model.default = family(
        call("spawn_agent", prompt="first", tools=["look"], system_prompt="CHILD"),
        lambda seen: call("send_prompt", id=spawned(seen)[0], prompt="second"),
        wait_for_all,
        lambda seen: call("get_status", id=spawned(seen)[0]),
        "done",
        child=child,
    )
    *_, waited, status = (await rig.ask(LEAD))["tool_calls"]
    assert waited["result"].startswith("heard 2") and "halfway" in waited["result"]
    assert json.loads(status["result"]).items() >= {"status": "done", "messages": ["halfway"]}.items()
    seen = next(seen for seen in rig.model.requests if seen.prompt == "first")
    assert (seen.system, list(seen.tools)) == ("CHILD", ["look", "send_to_parent"])

    rig.model.script(call("get_status", id=json.loads(status["result"])["id"]), "ok")
    assert "you have no child" in (await rig.ask(LEAD))["tool_calls"][0]["result"]


async def test_children_are_capped_in_number_and_in_rights(rig):
    rig.model.default = family(
        call("spawn_agent", prompt="x", tools=["restart"]),
        call("spawn_agent", prompt="x"),
        call("spawn_agents", agents=[{"prompt": "x"}] * 16),
        lambda seen: call("wait_for_done", id=json.loads(seen.texts("tool")[1])["id"]),
        "ok",
        child=lambda seen: f"I have {sorted(seen.tools)}",
    )
    tools = ["spawn_agent", "spawn_agents", "wait_for_done"]
    calls = (await rig.ask(f'{{ profile = "lead", tools = {{ {str(tools)[1:-1]} }} }}'))["tool_calls"]
    assert 'you have no tool "restart"' in calls[0]["result"]
    assert "at most 16 child agents" in calls[2]["result"]
    assert calls[3]["result"] == f"I have {tools}"


@pytest.mark.slow
async def test_a_child_that_fails_or_becomes_a_dead_letter_does_not_hang_its_parent(rig):
    spawn = call("spawn_agents", agents=[{"prompt": "fail"}, {"prompt": "die"}])
    rig.model.default = family(
        spawn, wait_for_all, report, child=lambda seen: Fault(400) if seen.prompt == "fail" else call("fill")
    )
    failed, dead = (await rig.ask(LEAD))["tool_calls"][1:]
    assert "HTTP 400" in failed["result"] and "dead letter" in dead["result"]


async def test_a_run_stops_at_its_budget_and_its_children_count(rig):
    costly = {"input_tokens": 50, "output_tokens": 10}
    rig.model.default = Answer(calls=[("look", {})], **costly)
    assert await rig.failure('{ profile = "frugal" }') == [
        "this run's budget of 100 tokens is used up",
        "budget",
    ]
    assert len(rig.model.requests) == 2

    def cheap(step):
        return Answer(calls=step.calls, input_tokens=1, output_tokens=1)

    rig.model.default = family(
        cheap(call("spawn_agent", prompt="x")),
        lambda seen: cheap(wait_for_all(seen)),
        "never asked",
        child=lambda _: Answer("dear", input_tokens=100),
    )
    assert (await rig.failure('{ profile = "frugal" }'))[1] == "budget"


async def test_daily_budgets_are_kept_per_user_per_channel_and_for_the_bot(rig):
    async def code(user, channel, profile="frugal"):
        values = await rig.values(
            f'agent.ask(nil, "x", {{ profile = "{profile}" }})', user=user, channel=channel
        )
        return values[0]["text"] if values[0] else values[1].partition(" budget")[0]

    rig.model.default = Answer("ok", input_tokens=150, output_tokens=1)
    asked = [("U1", "C1"), ("U1", "C2"), ("U2", "C1"), ("U3", "C1"), ("U3", "C2"), ("U4", "C3", "broke")]
    outcomes = [await code(*each) for each in asked]
    assert outcomes == ["ok", "this user's daily", "ok", "this channel's daily", "ok", "the bot's daily"]


async def test_another_profile_gives_an_inner_agent_no_right_that_its_parent_lacks(rig):
    rig.model.script(call("relax"), call("restart"), "inner done", "done")
    assert "needs approval" in (await rig.ask('{ profile = "careful" }'))["tool_calls"][0]["result"]
    outer, inner = rig.model.requests[:2]
    assert "file_read" in outer.tools and "file_read" not in inner.tools
