"""However a server cuts an answer into chunks, the step is the same."""

import json
import random

import pytest
from openai import AsyncOpenAI
from pydantic_ai.models.deepseek import DeepSeekChatModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from tests.support.model import WIRES, Answer
from tests.support.model_steps import failure_of, results, user
from worker.agent.models.address import Address
from worker.agent.models.client import ModelClient
from worker.agent.models.providers import Providers
from worker.agent.models.step import Endpoint, Request
from worker.core.tool import ToolSpec

pytestmark = pytest.mark.slow

TOOLS = [ToolSpec(name, "", {"type": "object"}) for name in ("health", "health_all", "logs")]
REQUEST = Request("", [user("hi")], TOOLS)
DONE = "[DONE]"
TEXTS = {
    "Restart it.": "Restart it.",
    "musing</think>Restart it.": "Restart it.",
    "<think>musing</think>\n\nRestart it.": "Restart it.",
    "\n<think>\n\n</think>\n\nRestart it.": "Restart it.",
    "<think>musing</think><think>more</think>Restart it.</think>": "Restart it.",
    "<thought>musing</thought>Restart it.": "Restart it.",
    "[THINK]musing[/THINK]Restart it.": "Restart it.",
    "Restart <think>musing</think>it.": "Restart it.",
    "<think>musing, and no end": "",
    "a < b, 🌙 and <th>": "a < b, 🌙 and <th>",
    "It logged `</think>` twice.": "It logged `</think>` twice.",
    'It logged "</think>".': 'It logged "</think>".',
    "See:\n```\n<think>x</think>\n```": "See:\n```\n<think>x</think>\n```",
    '{"line": "a</think>b"}': '{"line": "a</think>b"}',
}
ARGUMENTS = [{}, {"pod": "api-1"}, {"pod": "api-2"}, {"pod": {"pod": "{}"}, "é": [{}, "}{"]}]


def delta(finish=None, usage=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}], "usage": usage}


def piece(index=None, id=None, name=None, arguments=None, **extra):
    function = {"name": name, "arguments": arguments}
    return delta(tool_calls=[{"index": index, "id": id, "function": function, **extra}])


def cut(text, chance):
    places = sorted(chance.sample(range(1, len(text)), chance.randint(0, min(len(text) - 1, 6))))
    return [text[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


def usual(n, name, text, parts):
    return [piece(n, f"c{n}", name, ""), *(piece(n, None, None, part) for part in parts)]


STYLES = {
    "usual": usual,
    "whole, index 0": lambda n, name, text, parts: [piece(0, f"c{n}", name, text)],
    "whole, no index or id": lambda n, name, text, parts: [piece(None, "", name, text)],
    "as an object": lambda n, name, text, parts: [piece(n, f"c{n}", name, json.loads(text))],
    "index 0": lambda n, name, text, parts: [piece(0, f"c{n}", name), *(piece(0, "", "", p) for p in parts)],
    "no index": lambda n, name, text, parts: [
        piece(None, f"c{n}", name),
        *(piece(arguments=p) for p in parts),
    ],
    "no id": lambda n, name, text, parts: [piece(0, None, name), *(piece(0, arguments=p) for p in parts)],
    "all repeated": lambda n, name, text, parts: [piece(0, f"c{n}", name, part) for part in parts],
    "a new id each time": lambda n, name, text, parts: [
        piece(n, f"c{n}-{at}", None if at else name, part) for at, part in enumerate(parts)
    ],
    "a new index each time": lambda n, name, text, parts: [
        piece(10 * n, f"c{n}", name),
        *(piece(10 * n + at, arguments=part) for at, part in enumerate(parts, 1)),
    ],
    "the name in pieces": lambda n, name, text, parts: [
        piece(n, f"c{n}", name[:2]),
        piece(n, None, name[2:]),
        piece(n, arguments=text),
    ],
    "the name last": lambda n, name, text, parts: [piece(n, f"c{n}", None, text), piece(n, None, name)],
    "all so far": lambda n, name, text, parts: [
        piece(n, f"c{n}", name, "".join(parts[: at + 1])) for at in range(len(parts))
    ],
    "opened empty": lambda n, name, text, parts: [
        piece(n, f"c{n}", name, "{}"),
        *(piece(n, arguments=part) for part in parts),
    ],
    "summed up": lambda n, name, text, parts: [*usual(n, name, text, parts), piece(n, f"c{n}", name, text)],
    "summed up, encoded twice": lambda n, name, text, parts: [
        *usual(n, name, text, parts),
        piece(n, f"c{n}", name, json.dumps(text)),
    ],
}


@pytest.fixture
def stream(models, server):
    async def stream(*chunks, shown=None):
        server.script(Answer(chunks=chunks))
        return await models.ask(Endpoint("any", server.url), REQUEST, ([] if shown is None else shown).append)

    return stream


def calls_of(step):
    return [(call["name"], call["arguments"]) for call in step["message"].get("calls", [])]


@pytest.mark.parametrize("style", STYLES)
async def test_any_way_of_cutting_an_answer_gives_the_same_step(stream, style):
    for seed in range(20):
        chance = random.Random(f"{style}{seed}")
        written, answer = chance.choice(list(TEXTS.items()))
        calls = [(chance.choice(TOOLS).name, chance.choice(ARGUMENTS)) for _ in range(chance.randint(1, 3))]
        chunks = [delta(content=part) for part in cut(written, chance)]
        for number, (name, arguments) in enumerate(calls):
            text = json.dumps(arguments)
            chunks += STYLES[style](number, name, text, cut(text, chance))
        ending = chance.choice([[delta("tool_calls"), DONE], [delta("stop")], [DONE]])
        step = await stream(*chunks, *ending)
        assert (step["message"]["text"], calls_of(step)) == (answer, calls), chunks
        assert len({call["id"] for call in step["message"]["calls"]}) == len(calls)


@pytest.mark.parametrize("wire", WIRES)
async def test_every_size_of_chunk_gives_the_step_of_the_whole_answer(models, server, wire):
    endpoint = Endpoint(f"{wire}:qwen3", server.url)
    calls = [("health", ARGUMENTS[3]), ("logs", {})]
    for written, answer in TEXTS.items():
        for size, on_text in [(1, None), (1, len), (3, len), (9, len), (99, len)]:
            server.script(Answer(written, calls, chunk=size))
            step = await models.ask(endpoint, REQUEST, on_text)
            assert (step["message"]["text"], calls_of(step)) == (answer, calls), (written, size)


async def test_calls_whose_pieces_alternate_are_kept_apart(stream):
    opening = [piece(0, "a", "health", '{"pod":'), piece(0, "b", "logs", '{"pod":')]
    step = await stream(*opening, piece(0, "a", None, "1}"), piece(0, "b", None, "2}"), DONE)
    assert calls_of(step) == [("health", {"pod": 1}), ("logs", {"pod": 2})]


async def test_broken_arguments_are_not_made_into_other_ones(stream):
    step = await stream(piece(0, "a", "health", '{"only":'), piece(0, arguments='{"pod":1}'), delta("stop"))
    assert calls_of(step) == [("health", '{"only":{"pod":1}')]


async def test_geminis_signature_goes_back_with_its_call(stream, models, server):
    signed = {"google": {"thought_signature": "sig"}}
    step = await stream(piece(None, "a", "health", "{}", extra_content=signed), DONE)
    server.script("ok")
    await models.ask(
        Endpoint("any", server.url), Request("", [user("hi"), step["message"], *results(step)], [])
    )
    assert server.requests[1].body["messages"][1]["tool_calls"][0]["extra_content"] == signed


@pytest.mark.parametrize("last", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}])
async def test_a_running_total_of_usage_is_counted_once(stream, last):
    usages = [{"prompt_tokens": 1000, "completion_tokens": n, "total_tokens": 1000 + n} for n in range(1, 51)]
    step = await stream(*(delta(content="a", usage=usage) for usage in usages), delta("stop", last), DONE)
    assert (step["input_tokens"], step["output_tokens"]) == (1000, 50)


async def test_done_is_enough_to_end_a_stream(stream):
    step = await stream(delta(content="All of it."), DONE)
    assert (step["message"]["text"], step["stop_reason"]) == ("All of it.", "end_turn")


async def test_a_cut_stream_is_never_taken_as_whole(stream):
    half = delta(content="Half of\ndata: [DONE]\n")
    for chunks in (
        [half],
        [half, delta("")],
        [piece(0, "a", "health", "{}")],
        [piece(0, "a", "health", '{"pod":'), DONE],
        [delta(role="assistant"), DONE],
        *([half, delta(reason), DONE] for reason in ("error", "abort", "insufficient_system_resource")),
    ):
        assert (await failure_of(stream(*chunks))).passing, chunks


async def test_other_words_for_the_token_limit_are_understood(stream):
    for ending in delta("MAX_TOKENS"), {"choices": [{"index": 0, "delta": None, "finish_reason": "length"}]}:
        assert (await stream(delta(content="Half"), ending, DONE))["stop_reason"] == "max_tokens"


async def test_reasoning_is_not_shown_while_it_streams(stream):
    async def shown_of(text):
        shown = []
        await stream(*(delta(content=character) for character in text), DONE, shown=shown)
        return shown

    assert await shown_of("<think>hm</think> ok") == ["o", "ok"]
    assert (await shown_of("hm</think>ok"))[-1] == "ok"  # nothing tells that it begins with reasoning
    assert await shown_of("hm</think>ok") == ["o", "ok"]


async def test_inline_reasoning_goes_back_within_the_tool_loop(stream, models, server):
    step = await stream(delta(content="hm</think>"), piece(0, "a", "health", "{}"), DONE)
    server.script("ok")
    await models.ask(
        Endpoint("any", server.url), Request("", [user("hi"), step["message"], *results(step)], [])
    )
    assert server.requests[1].texts("assistant") == ["<think>\nhm\n</think>"]


async def check_repairs(ask, server):
    chunks = [piece(0, "a", "health", "{}"), piece(0, "b", "health", "{}"), DONE]
    frame = {"id": "x", "created": 1, "model": "m", "object": "chat.completion.chunk", "provider": "p"}
    chunks = [each if each == DONE else frame | each for each in chunks]
    server.script(Answer(chunks=chunks), Answer(chunks=chunks[:-1]), Answer(calls=[("health", {})] * 2))
    assert calls_of(await ask(REQUEST, len)) == [("health", {})] * 2
    assert (await failure_of(ask(REQUEST, len))).passing
    assert calls_of(await ask(REQUEST, None)) == [("health", {})] * 2


@pytest.mark.parametrize("prefix", ["ollama", "vllm", "azure"])
async def test_pydantic_ais_own_prefixes_get_the_same_repairs(models, server, monkeypatch, prefix):
    for name in ("OLLAMA_BASE_URL", "VLLM_BASE_URL"):
        monkeypatch.setenv(name, f"{server.url}/v1")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    endpoint = Endpoint(f"{prefix}:qwen3", api_key="a-test-key")
    await check_repairs(lambda *asked: models.ask(endpoint, *asked), server)


@pytest.mark.parametrize(
    ("kind", "provider"), [(DeepSeekChatModel, DeepSeekProvider), (OpenRouterModel, OpenRouterProvider)]
)
async def test_so_do_those_that_have_a_fixed_server(server, kind, provider):
    providers = Providers()
    async with AsyncOpenAI(base_url=f"{server.url}/v1", api_key="a-test-key") as client:
        model = providers.repaired(kind("qwen/qwen3", provider=provider(openai_client=client)))
        await check_repairs(ModelClient(Address(model.system, "qwen/qwen3"), model, 60, 60).ask, server)
    await providers.close()
