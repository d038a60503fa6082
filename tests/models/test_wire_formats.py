"""One model step over each wire format, against a server that is as strict as the real ones."""

import asyncio
import json
import re
from unittest.mock import Mock

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.model import WIRES, Answer, Fault, Hold, ModelServer, call, overflow, quota
from tests.support.model_anthropic import Messages
from tests.support.model_openai import Chat, Responses
from tests.support.model_steps import LOOKUP, failure_of, results, user
from worker.agent.models import Models, compatible, messages
from worker.agent.models.step import Endpoint, ModelFailure, Request
from worker.bus.queue.lease import LeaseLost
from worker.core import fence
from worker.core.config.settings import Settings

pytestmark = pytest.mark.slow

VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
LOOSE_CALL = {"name": "lookup", "arguments": {"id": "7"}}
LONG = "A sentence that takes a good many pieces to stream. " * 4


async def test_an_answer_comes_with_its_usage_and_cached_tokens_count(ask, server):
    server.script(Answer("héllo 🌙", input_tokens=100, cached_tokens=60, output_tokens=7))
    step = await ask(max_tokens=500)
    assert step["message"] == {"role": "assistant", "text": "héllo 🌙"}
    assert (step["stop_reason"], step["input_tokens"], step["output_tokens"]) == ("end_turn", 100, 7)
    [seen] = server.requests
    assert (seen.system, seen.prompt, seen.max_tokens, seen.api_key) == ("Be brief.", "hi", 500, "a-test-key")
    assert seen.tools["lookup"] == {"description": LOOKUP.description, "schema": LOOKUP.schema}


@pytest.mark.parametrize("model", ["openai-chat:qwen3", "openai:gpt-4.1", "anthropic:claude-haiku-4-5"])
@pytest.mark.parametrize("option", ["temperature", "top_p"])
async def test_sampling_options_reach_the_models_that_take_them(models, server, model, option):
    server.script("ok")
    await models.ask(Endpoint(model, server.url), Request("", [user("hi")], [], **{option: 0.3}))
    assert getattr(server.requests[0], option) == 0.3


async def test_thinking_goes_back_signed_within_a_tool_loop_and_not_after_it(ask, server):
    calls = [("lookup", {"id": "1"}), ("lookup", {"id": "2"})]
    server.script(Answer("Looking.", calls, thinking="Two of them."), "Both found.", "Welcome.")
    first = await ask()
    assert first["stop_reason"] == "tool_calls"
    assert [(c["name"], c["arguments"]) for c in first["message"]["calls"]] == calls
    turn = [user("hi"), first["message"], *results(first)]
    second = await ask(*turn)  # the server refuses this without the signature
    assert server.requests[1].messages[1]["text"] == "Looking."
    await ask(*turn, second["message"], user("thanks"))
    assert "Two of them." not in json.dumps(server.requests[2].body)


async def test_another_provider_can_take_over_in_the_middle_of_a_tool_loop(ask, server):
    server.script(Answer(calls=[("lookup", {})], thinking="Hmm."))
    server.default = "done"
    first = await ask()
    for wire, name in WIRES.items():
        step = await ask(
            user("hi"), first["message"], *results(first), to=Endpoint(f"{wire}:{name}", server.url)
        )
        assert step["message"]["text"] == "done"


async def test_an_invented_name_or_broken_arguments_do_not_spoil_the_conversation(ask, server):
    server.script(Answer(calls=[("functions.look up", '{"id": ')]), "Sorry.")
    first = await ask()
    assert first["message"]["calls"][0]["arguments"] == '{"id": '
    assert (await ask(user("hi"), first["message"], *results(first)))["message"]["text"] == "Sorry."


async def test_a_call_cut_off_by_the_token_limit_is_not_made(ask, server):
    server.script(Answer("Let me", [("lookup", {"id": "1"})], stop="max_tokens"))
    step = await ask(max_tokens=5)
    assert (step["stop_reason"], step["message"]) == ("max_tokens", {"role": "assistant", "text": "Let me"})


async def test_an_empty_answer_is_an_answer(ask, server):
    server.script("")
    assert (await ask())["message"]["text"] == ""


@pytest.mark.parametrize("thinking", ["so <|channel>thought " + LONG, "a 1 f 0 " * 80])
async def test_degenerate_reasoning_ends_the_step(ask, server, thinking):
    server.script(Answer(calls=[("lookup", {})], thinking=thinking))
    step = await ask()
    assert (step["stop_reason"], step["message"].get("calls")) == ("degenerate_reasoning_stream", None)


async def test_faults_are_told_apart_and_never_retried_here(ask, server):
    cases = [
        (Fault(500), "model", True, None),
        (Fault(529, "Overloaded"), "model", True, None),
        (Fault(429, "Slow down.", retry_after=7), "rate_limited", True, 7),
        (quota(), "quota", False, None),
        (overflow(), "context_overflow", False, None),
        (Fault(401, "Bad key a-test-key."), "model", False, None),
        (Fault(404, "No such model."), "model", False, None),
        (Answer(stop="refusal"), "refused", False, None),
    ]
    for entry, *expected in cases:
        server.script(entry)
        failure = await failure_of(ask())
        assert [failure.code, failure.passing, failure.retry_after] == expected, failure.message
        assert "a-test-key" not in failure.message
    assert len(server.requests) == len(cases)


@pytest.mark.parametrize("how", ["cut", "drop", "error"])
async def test_half_an_answer_is_a_passing_fault(ask, server, how):
    server.script(Answer(LONG, breaks=how))
    assert (await failure_of(ask())).passing


@pytest.mark.parametrize("junk", [None, 7, "text", [7], [{"message": 7, "type": "message"}]])
async def test_an_answer_that_trips_the_sdk_is_a_passing_fault(ask, server, monkeypatch, junk):
    broken = dict.fromkeys(("choices", "output", "content", "usage", "message", "response"), junk)
    for wire, kind in ((Chat, ""), (Responses, "response.created"), (Messages, "message_start")):
        monkeypatch.setattr(wire, "whole", lambda *_: broken)
        monkeypatch.setattr(wire, "events", lambda *_, kind=kind: [(kind, broken | {"type": kind})])
    server.script("replaced above")
    assert (await failure_of(ask())).passing


@pytest.mark.parametrize("kind", [TypeError, AttributeError, KeyError, ValueError])
async def test_a_bug_in_on_text_is_not_blamed_on_the_server(models, endpoint, server, kind):
    server.script(LONG)
    with pytest.raises(kind, match="ours"):
        await models.ask(endpoint, Request("", [user("hi")], []), Mock(side_effect=kind("ours")))


@pytest.mark.parametrize(
    ("owner", "name"), [(messages, "outgoing"), (messages, "incoming"), (aiohttp.ClientSession, "request")]
)
async def test_a_bug_in_converting_or_sending_is_not_blamed_on_the_server(
    ask, server, monkeypatch, owner, name
):
    monkeypatch.setattr(owner, name, Mock(side_effect=TypeError("ours")))
    server.script("ok")
    with pytest.raises(TypeError, match="ours"):
        await ask()


async def test_a_bug_in_repairing_an_answer_is_not_blamed_on_the_server(models, server, monkeypatch):
    monkeypatch.setattr(compatible, "_repair", Mock(side_effect=KeyError("ours")))
    server.script("ok")
    with pytest.raises(KeyError, match="ours"):
        await models.ask(Endpoint("any", server.url), Request("", [user("hi")], []))


async def test_a_request_that_trips_the_sdk_before_it_is_sent_is_our_bug(ask):
    with pytest.raises(TypeError):
        await ask(max_tokens=object())


async def test_text_is_passed_on_while_the_model_still_writes(models, endpoint, server):
    hold, texts, some = Hold(), [], asyncio.Event()
    server.script(Answer(LONG, pause=hold))
    request = Request("", [user("hi")], [])
    asking = asyncio.create_task(models.ask(endpoint, request, lambda text: (texts.append(text), some.set())))
    await asyncio.wait_for(some.wait(), 60)
    hold.release()
    assert (await asking)["message"]["text"] == texts[-1] == LONG
    assert all(LONG.startswith(text) for text in texts)


async def test_a_schema_is_enforced_where_possible_and_asked_for_elsewhere(ask, server):
    server.default = 'Here it is:\n```json\n{"ok": true}\n```'
    await ask(schema=VERDICT, tools=())
    assert server.requests[0].schema["required"] == ["ok"]
    server.enforces_schemas = False
    for _ in range(2):
        assert (await ask(schema=VERDICT, tools=()))["message"]["text"] == '{"ok": true}'
    assert [bool(seen.schema) for seen in server.requests] == [True, True, False, False]
    assert '"required":["ok"]' in server.requests[-1].system


@pytest.mark.parametrize(
    "wrapping", ["{}", "```{}```", "Sure: ```JSON {} ``` Anything else?", "```\n{}\n```"]
)
async def test_json_is_taken_out_of_a_code_block_and_keeps_its_own(ask, server, wrapping):
    answer = '{"ok": true, "why": "run ```ls``` first"}'
    server.enforces_schemas, server.default = False, wrapping.format(answer)
    assert (await ask(schema=VERDICT, tools=()))["message"]["text"] == answer


async def test_anthropic_is_told_to_cache_the_prompt_and_the_conversation(models, server):
    server.script("ok")
    await models.ask(Endpoint("anthropic:claude-sonnet-5-5", server.url), Request("Rules.", [user("hi")], []))
    body = server.requests[0].body
    assert "cache_control" in body["system"][-1]
    assert "cache_control" in body["messages"][-1]["content"][-1]


async def test_a_compatible_server_may_leave_out_all_but_the_answer(models, server, monkeypatch):
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "", "type": "function", "function": LOOSE_CALL}] * 2,
    }
    monkeypatch.setattr(Chat, "whole", lambda *_: {"choices": [{"message": message}]})
    server.script("replaced above")
    step = await models.ask(Endpoint("any", server.url), Request("", [user("hi")], [LOOKUP]))
    one, other = step["message"]["calls"]
    assert one["arguments"] == other["arguments"] == {"id": "7"}
    assert one["id"] != other["id"]
    assert step["input_tokens"] > 0


async def test_more_than_a_hundred_requests_wait_at_once(models, server):
    hold = server.default = Hold()
    endpoint, request = Endpoint("any", server.url), Request("", [user("hi")], [])
    asking = asyncio.gather(*(models.ask(endpoint, request) for _ in range(150)))
    await server.received(150)
    hold.release()
    assert len(await asking) == 150


async def test_a_server_that_hangs_is_a_passing_timeout(server):
    models = Models(Settings(MOONBUS_MODEL_TIMEOUT_SECONDS=0.2))
    server.script(Hold())
    failure = await failure_of(models.ask(Endpoint("any", server.url), Request("", [user("hi")], [])))
    await models.close()
    assert (failure.code, failure.passing) == ("timeout", True)


async def test_a_server_that_is_down_is_a_passing_fault_that_names_it(models):
    async with ModelServer() as gone:
        pass
    failure = await failure_of(models.ask(Endpoint("any", gone.url), Request("", [user("hi")], [])))
    assert failure.passing
    assert gone.url.removeprefix("http://") in failure.message


TEXTS = st.sampled_from(["", " \n", "text", "\ud83d", "\0"])
CALLS = st.lists(
    st.tuples(st.sampled_from(["lookup", "a.b", ""]), st.sampled_from([{}, "", "[1]"])), max_size=2
)
STEPS = st.lists(st.tuples(st.booleans(), TEXTS, CALLS), max_size=4)


async def test_any_well_paired_history_is_accepted(models, endpoint, server):
    histories = []

    @settings(derandomize=True, max_examples=25, database=None, deadline=None)
    @given(STEPS)
    def collect(steps):
        history = []
        for spoken_to, text, made in steps:
            # The same ids in every step, as some servers give them.
            calls = [{"id": f"fn.x:{n}", "name": name, "arguments": a} for n, (name, a) in enumerate(made)]
            step = {"message": {"role": "assistant", "text": text, "calls": calls}}
            history += [user(text)] * spoken_to + [step["message"], *results(step, text)]
        histories.append([*history, user("and now?")])

    collect()
    server.default = call("lookup")
    for history in histories:
        assert (await models.ask(endpoint, Request(" ", history, [LOOKUP])))["stop_reason"] == "tool_calls"


@pytest.mark.parametrize("good_looks", [0, 1, 2], ids=["connecting", "headers", "body"])
async def test_no_request_leaves_once_the_lease_is_lost(server, models, endpoint, good_looks):
    looks = iter(range(good_looks))

    async def look():
        if next(looks, None) is None:
            raise LeaseLost

    outer = fence.guard.set(look)
    with pytest.raises((LeaseLost, ModelFailure)):
        await models.ask(endpoint, Request("", [user("fenced")], []))
    fence.guard.reset(outer)
    server.script("ok")
    await models.ask(endpoint, Request("", [user("next")], []))
    assert [seen.prompt for seen in server.requests] == ["next"]


@pytest.mark.parametrize(
    ("prefix", "path"),
    [
        ("openai-chat", "/openai/deployments/prod"),
        ("openai-chat", "/openai/deployments/prod/chat/completions"),
        ("openai-chat", "/"),
        ("openai", "/openai/responses"),
        ("openai", ""),
    ],
)
@pytest.mark.parametrize("from_environment", [False, True])
async def test_an_azure_url_works_with_its_api_version(
    models, server, monkeypatch, prefix, path, from_environment
):
    url = f"{server.url}{path}?api-version=2025-04-01-preview"
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", "a-test-key")
    server.script("hello")
    endpoint = Endpoint(f"{prefix}:prod", None if from_environment else url)
    await models.ask(endpoint, Request("", [user("hi")], []))
    expected = "/openai/responses" if prefix == "openai" else "/openai/deployments/prod/chat/completions"
    assert server.requests[0].path == f"{expected}?api-version=2025-04-01-preview"
    assert server.requests[0].headers["api-key"] == "a-test-key"


@pytest.mark.parametrize("wire", WIRES)
async def test_the_query_of_any_base_url_goes_with_each_request(models, server, wire):
    server.script("hello")
    await models.ask(Endpoint(f"{wire}:any", f"{server.url}/?team=a%2Fb"), Request("", [user("hi")], []))
    assert re.fullmatch(r"/v1/[a-z/]+\?(.*&)?team=a(/|%2F)b(&.*)?", server.requests[0].path)
