"""`agent.ask`: its options, its response, its tools and its reasons to stop."""

import json

import pytest

from tests.support.model import Answer, Fault, Hold, call, quota
from tests.support.slack_events import CHANNEL

CONFIG = """
[profiles.sturdy]
fallback_model = "spare"
"""
FILES = {
    "tools.lua": """
        agent.tool { name = "get_incident", description = "One incident.", read_only = true,
          parameters = { id = { type = "integer" }, note = { type = "string" } }, required = { "id" },
          run = function(args, call) return { id = args.id, asked_by = call.event.user } end }
        agent.tool { name = "count", run = function(_, call) return store.incr(call.event.id) end }
        agent.tool { name = "refuse", run = function() return nil, "the pager is off" end }
        agent.tool { name = "crash", run = function(args) return args.nothing.here end }
        agent.tool { name = "leak", run = function() return print end }
        agent.tool { name = "nested", timeout = 0.2, run = function()
          return agent.ask(nil, "inner").text
        end }
        agent.tool { name = "nap", timeout = 1, run = function(_, call)
          slack.confirm(slack.post(call.event.channel, "Zzz"), "Awake?",
            { approvers = { "U0BOB" }, timeout = 1.2 })
          return "rested"
        end }
        agent.tool { name = "doze", timeout = 0.5, run = function() bus.sleep(600) end }
        agent.tool { name = "consult", run = function() return agent.ask(nil, "inner").text end }
        agent.tool { name = "dump", run = function() return ("é"):rep(20000) .. "THE END" end }
    """
}
SEVERITY = '{ type = "object", properties = { level = { type = "integer" } }, required = { "level" } }'


async def test_options_reach_the_model_and_the_response_accounts_for_the_turn(rig):
    rig.model.script(
        Answer(calls=[("get_incident", {"id": 7})], input_tokens=10, output_tokens=2),
        Answer("It is resolved.", input_tokens=20, output_tokens=3),
    )
    options = """{ tools = { "get_incident" }, temperature = 0.3, top_p = 1, max_tokens = 1000 / 2,
      system = "Be brief.", model = "other" }"""
    response = await rig.ask(options, user="U1")
    first, second = rig.model.requests
    assert (first.temperature, first.top_p, first.max_tokens) == (0.3, 1, 500)
    assert (first.system, first.model, list(first.tools)) == ("Be brief.", "other", ["get_incident"])
    assert json.loads(second.results[0]) == {"id": 7, "asked_by": "U1"}
    assert (response["text"], response["steps"], response["stop_reason"]) == (
        "It is resolved.",
        2,
        "end_turn",
    )
    assert response["usage"] == {"input_tokens": 30, "output_tokens": 5, "total_tokens": 35}
    assert [(each["name"], each["arguments"]) for each in response["tool_calls"]] == [
        ("get_incident", {"id": 7})
    ]


async def test_absent_tools_are_all_of_them_and_an_empty_list_is_none(rig):
    rig.model.default = "ok"
    await rig.ask("{}")
    await rig.ask("{ tools = {} }")
    assert list(rig.model.requests[0].tools) == await rig.value("agent.tools()") != []
    assert not rig.model.requests[1].tools


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('nil, "x", { max_token = 5 }', 'unknown option "max_token" (did you mean "max_tokens"?)'),
        (
            'nil, "x", { tools = { "get_incidnet" } }',
            'unknown tool "get_incidnet" (did you mean "get_incident"?)',
        ),
        ('nil, "x", { tools = { "shell" } }', 'the tool "shell" is off; turn on its group, local'),
        ('nil, "x", { tools = "count" }', 'option "tools" must be a list'),
        ('nil, "x", { temperature = "hot" }', 'option "temperature" must be a number'),
        ('nil, "x", { profile = "sturdi" }', 'unknown profile "sturdi" (did you mean "sturdy"?)'),
        ('nil, "x", { schema = { type = "objet" } }', 'unknown type "objet" (did you mean "object"?)'),
        ('nil, "x", { stop_when = 3 }', 'option "stop_when" must be a function'),
        ('nil, "x", { reply_to = 3 }', 'option "reply_to" must be a Slack event'),
        ('1712345678.000100, "x"', "a Slack ts is a string"),
        ('"", "x"', "the conversation id must have 1 to 512 characters"),
    ],
)
async def test_misuse_raises_before_any_model_is_asked(rig, arguments, message):
    succeeded, error = await rig.values(f"pcall(agent.ask, {arguments})")
    assert not succeeded and "agent.ask: " in error and message in error
    assert not rig.model.requests


async def test_every_bad_call_goes_back_to_the_model_as_an_error(rig):
    expected = {
        ("get_incident", '{"id": "seven"}'): "id: 'seven' is not of type 'integer'",
        ("get_incident", "{}"): "'id' is a required property",
        ("get_incident", '{"id": '): "must be one JSON object",
        ("get_incidnet", "{}"): 'did you mean "get_incident"',
        ("count", "{}"): 'unknown tool "count"',
        ("refuse", "{}"): "the pager is off",
        ("crash", "{}"): "tools.lua:",
        ("leak", "{}"): "must return plain data",
    }
    rig.model.script(Answer(calls=list(expected)), "sorry")
    response = await rig.ask('{ tools = {"get_incident", "refuse", "crash", "leak"} }')
    for result, part in zip(rig.model.requests[1].results, expected.values(), strict=True):
        assert "Error: " in result and part in result.replace('\\"', '"')
    assert all(each["failed"] for each in response["tool_calls"])


async def test_null_for_an_optional_argument_counts_as_leaving_it_out(rig):
    rig.model.script(call("get_incident", id=1, note=None), "ok")
    assert not (await rig.ask())["tool_calls"][0]["failed"]


async def test_the_calls_of_one_step_run_side_by_side(rig):
    holds = [Hold("a"), Hold("b")]
    rig.model.script(Answer(calls=[("consult", {}), ("consult", {})]), *holds, "both")
    asking = await rig.start('agent.ask(nil, "x")')
    for hold in holds:
        await hold.reached()
    for hold in holds:
        hold.release()
    (response,) = await asking()
    assert sorted(each["result"] for each in response["tool_calls"]) == ["a", "b"]


async def test_a_tool_times_out_at_work_or_asleep_but_not_while_it_waits_for_a_person(rig):
    rig.model.script(call("nested"), Hold(), Answer(calls=[("nap", {}), ("doze", {})]), "ok")
    slow, parked, asleep = (await rig.ask(channel=CHANNEL))["tool_calls"]
    assert "timed out after 0.5 s" in asleep["result"] and len(rig.slack.posts) == 2
    assert "timed out after 0.2 s" in slow["result"]
    assert parked["result"] == "rested"
    assert len(rig.model.requests) == 4  # waking replayed the turn, and asked for nothing twice


async def test_an_oversized_result_is_previewed_and_can_be_paged(rig):
    def page(number):
        return lambda seen: call("read_result", id=seen.texts("tool")[0].split('"')[-2], page=number)

    rig.model.script(call("dump"), page(1), page(2), page(3), "read")
    preview, one, two, beyond = (each["result"] for each in (await rig.ask())["tool_calls"])
    assert len(preview) < 4200 and "pages 1 to 2" in preview
    assert one.partition("\n")[0] + two.partition("\n")[0] == "é" * 20000 + "THE END"
    assert "has pages 1 to 2" in beyond
    assert "read_result" not in rig.model.requests[0].tools
    assert not await rig.keys("results:turn:*")


@pytest.mark.parametrize(
    ("options", "answer", "reason", "steps"),
    [
        ("{ max_steps = 2 }", call("count"), "max_steps", 2),
        (
            '{ stop_when = function(s) return s.step_count == 3 and s.called_tools[3] == "count" end }',
            call("count"),
            "stop_when",
            3,
        ),
        ("{}", call("refuse"), "consecutive_errors", 3),
        ("{}", Answer("half an", stop="max_tokens"), "max_tokens", 1),
        ("{}", Answer(thinking="so <|channel>thought <|channel"), "degenerate_reasoning_stream", 1),
    ],
)
async def test_each_stop_reason_leaves_a_conversation_that_can_go_on(rig, options, answer, reason, steps):
    rig.model.default = answer
    response = await rig.ask(options, id=reason)
    assert (response["stop_reason"], response["steps"]) == (reason, steps)
    rig.model.default = "fine"
    assert (await rig.ask(id=reason))["text"] == "fine"


async def test_an_answer_is_checked_against_the_schema_and_repaired_once(rig):
    rig.model.script('{"level": "high"}', '```json\n{"level": 2}\n```', "no idea", "still none")
    assert (await rig.ask(f"{{ schema = {SEVERITY} }}", id="schema"))["data"] == {"level": 2}
    assert "level: 'high' is not of type 'integer'" in rig.model.requests[1].prompt
    assert len(await rig.value('agent.history("schema")')) == 2
    assert (await rig.failure(f"{{ schema = {SEVERITY} }}"))[1] == "schema"
    assert len(rig.model.requests) == 4


async def test_a_turn_that_takes_too_long_fails_with_timeout(rig):
    rig.model.script(Hold())
    assert await rig.failure("{ timeout = 0.2 }") == ["timed out after 0.2 s", "timeout"]


async def test_a_passing_fault_is_tried_four_times_and_repeats_no_tool(rig):
    busy = Fault(503, retry_after=0)
    rig.model.script(call("count"), busy, busy, busy, "through", busy, busy, busy, busy)
    assert (await rig.ask())["text"] == "through"
    assert rig.model.requests[4].results == ["1"]
    assert "HTTP 503" in (await rig.failure())[0]
    assert len(rig.model.requests) == 9


async def test_a_final_fault_goes_straight_to_the_fallback_for_the_rest_of_the_turn(rig):
    rig.model.script(quota(), call("count"), "spared")
    assert "spare" in (await rig.ask('{ profile = "sturdy" }'))["model"]
    assert [seen.model for seen in rig.model.requests] == ["stand-in", "spare", "spare"]
