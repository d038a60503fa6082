"""Each provider gets back the reasoning that it needs, and none that it would refuse."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.model import Answer, Fault
from tests.support.model_steps import LOOKUP, results, user
from worker.agent.history.transcript import without_thinking
from worker.agent.models.step import Endpoint, Request

THOUGHTFUL = Answer("Looking.", [("lookup", {})], thinking="Hmm.")
CHANGES = {
    "tools": lambda request: replace(request, tools=[LOOKUP, replace(LOOKUP, name="read_result")]),
    "system": lambda request: replace(request, system="Be kind."),
    "history": lambda request: replace(request, messages=[user("A summary. hi"), *request.messages[1:]]),
}


@pytest.fixture
def talk(models, server):
    """Runs a tool loop that began on `model`, and returns the request for its next step."""

    async def talk(model, *answers):
        request = Request("", [user("hi")], [LOOKUP])
        for answer in answers:
            server.script(answer)
            step = json.loads(json.dumps(await models.ask(Endpoint(model, server.url), request)))
            request.messages.extend([step["message"], *(results(step) if answer.calls else [])])
        server.default = "done"
        return request

    return talk


def next_turn(request):
    return replace(request, messages=[*without_thinking(request.messages), user("and now?")])


def answers_in(seen, field):
    sent = seen.body.get("messages") or seen.body["input"]
    return [each.get(field) for each in sent if each.get("role") == "assistant"]


@pytest.mark.parametrize("change", CHANGES)
async def test_reasoning_that_is_bound_to_its_prefix_costs_no_refusal(talk, models, server, change):
    model = "anthropic:claude-sonnet-5-5"
    request = CHANGES[change](await talk(model, THOUGHTFUL, THOUGHTFUL))
    await models.ask(Endpoint(model, server.url), request)
    assert len(server.requests) == 3 and not server.rejected
    assert server.requests[2].messages[1]["signatures"]
    assert "thinking" not in server.requests[0].body


async def test_a_model_that_binds_under_another_name_refuses_only_once(talk, models, server):
    model = "anthropic:team/claude-sonnet-5-5-eu"
    request = CHANGES["tools"](await talk(model, THOUGHTFUL))
    for _ in range(3):
        await models.ask(Endpoint(model, server.url), request)
    assert "bound to a different conversation" in server.rejected.pop()


async def test_through_a_proxy_that_cannot_ask_for_the_drop_no_reasoning_is_sent(talk, models, server):
    model = "anthropic:claude-sonnet-5-5"
    request = CHANGES["tools"](await talk(model, THOUGHTFUL))
    unknown = Fault(400, "thinking.block_binding: Extra inputs are not permitted")
    server.default = lambda seen: unknown if "thinking" in seen.body else "done"
    for _ in range(2):
        await models.ask(Endpoint(model, server.url), request)
    assert [bool(seen.messages[1]["signatures"]) for seen in server.requests[1:]] == [True, False, False]


async def test_reasoning_signed_for_another_account_is_left_out_of_that_request_alone(talk, models, server):
    model = "anthropic:claude-sonnet-5-5"
    request = await talk(model, THOUGHTFUL)
    server.script(Fault(400, "messages.1.content.0: Invalid `signature` in `thinking` block"))
    for _ in range(2):
        await models.ask(Endpoint(model, server.url), request)
    assert [bool(seen.messages[1]["signatures"]) for seen in server.requests[1:]] == [True, False, True]


async def test_deepseek_gets_its_reasoning_back_in_later_turns_and_no_other_model_does(talk, models, server):
    request = next_turn(await talk("deepseek-v4-pro", THOUGHTFUL, Answer("Found.", thinking="So.")))
    await models.ask(Endpoint("deepseek-v4-pro", server.url), request)
    assert answers_in(server.requests[-1], "reasoning_content") == ["Hmm.", "So."]
    for other in "qwen3", "openai:gpt-5.6-terra", "anthropic:claude-sonnet-4-6":
        await models.ask(Endpoint(other, server.url), request)
        assert "Hmm." not in json.dumps(server.requests[-1].body)


async def test_deepseek_can_take_over_a_conversation_that_has_no_reasoning(talk, models, server):
    request = next_turn(await talk("qwen3", THOUGHTFUL, Answer("Found.")))
    for _ in range(2):
        await models.ask(Endpoint("deepseek-v4-pro", server.url), request)
    assert answers_in(server.requests[-1], "reasoning_content") == ["", ""]
    assert "must be passed back" in server.rejected.pop()


async def test_a_server_that_refuses_the_field_that_it_wrote_gets_it_no_more(talk, models, server):
    request = await talk("kimi-k2", THOUGHTFUL)
    server.script(Fault(400, "This must be satisfied: property 'reasoning_content' is unsupported"))
    await models.ask(Endpoint("kimi-k2", server.url), request)
    assert answers_in(server.requests[-1], "reasoning_content") == [None]


@pytest.mark.parametrize("on_text", [None, len])
async def test_openai_gets_the_phase_of_its_texts_back(models, server, on_text):
    endpoint, request = Endpoint("openai:gpt-5.6-terra", server.url), Request("", [user("hi")], [LOOKUP])
    server.script(replace(THOUGHTFUL, phase="commentary"), Answer("Found.", phase="final_answer"), "Welcome.")
    first = await models.ask(endpoint, request, on_text)
    request.messages.extend([first["message"], *results(first)])
    request.messages.append((await models.ask(endpoint, request, on_text))["message"])
    await models.ask(endpoint, next_turn(request))
    assert answers_in(server.requests[2], "phase") == ["commentary", "final_answer"]
    assert answers_in(server.requests[2], "id") == [None, None]


@pytest.mark.parametrize(
    ("model", "field", "expected"),
    [
        ("deepseek-v4-pro", "reasoning_content", ["Hmm.", "So."]),
        ("openai:gpt-5.6-terra", "phase", ["commentary", "final_answer"]),
    ],
)
async def test_the_stored_form_of_what_lasts_is_still_read(models, server, model, field, expected):
    golden = json.loads((Path(__file__).parents[1] / "golden" / "lasting-reasoning-v1.json").read_text())
    server.script("Welcome.")
    await models.ask(Endpoint(model, server.url), Request("", golden[model], [LOOKUP]))
    assert answers_in(server.requests[-1], field) == expected
