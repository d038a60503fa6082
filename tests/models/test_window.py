"""A conversation that is too long is recognised in any words, and the window is asked for beforehand."""

import pytest

from tests.support.model import Fault
from tests.support.model_steps import failure_of, user
from worker.agent.models.step import Endpoint

OVERFLOWS = [
    "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
    "You passed 5000 input tokens. However, the model's context length is only 4096 tokens.",
    "Input length 131393 exceeds the maximum allowed input length of 131040 tokens.",
    "Prompt has 256468 tokens, but the configured context size is 256000 tokens",
    "tokens in request more than max tokens allowed",
    "input length and `max_tokens` exceed context limit: 190000 + 16384 > 200000",
    "Input is too long for requested model.",
    "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
    "Your request exceeded model token limit: 8192",
    "Range of input length should be [1, 30720]",
    "`inputs` tokens + `max_new_tokens` must be <= 4096.",
    "Too many input tokens.",
    "litellm.ContextWindowExceededError: see the logs",
]
OTHERS = [
    Fault(400, "max_tokens is too large: 9000. This model supports at most 4096 completion tokens."),
    Fault(400, "max_tokens: 16384 > 8192, which is the maximum allowed number of output tokens"),
    Fault(400, "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64."),
    Fault(400, "Too many tokens, please wait before trying again."),
    Fault(429, "Input tokens exceed the limit of your plan."),
    Fault(500, "context deadline exceeded"),
    Fault(401, "The token has expired, but can be refreshed."),
]
LONG = [user("a long story " * 1000)]


async def test_an_overflow_is_recognised_by_what_it_speaks_of(ask, server):
    for words in OVERFLOWS:
        server.script(Fault(400, words))
        assert (await failure_of(ask())).code == "context_overflow", words
    for fault in OTHERS:
        server.script(fault)
        assert (await failure_of(ask())).code != "context_overflow", fault


async def test_in_unknown_words_it_is_recognised_because_a_short_request_passes(ask, server):
    server.default = lambda seen: Fault(400, "Bad Request") if seen.size > 5000 else "OK"
    assert (await failure_of(ask(*LONG))).code == "context_overflow"
    server.default = Fault(400, "Bad Request")
    assert (await failure_of(ask(*LONG))).code == "model"


async def test_a_content_filter_is_no_reason_to_compact(ask, server):
    server.script(
        Fault(400, "The prompt triggered Azure OpenAI's content management policy.", "content_filter")
    )
    assert (await failure_of(ask(*LONG))).code == "refused"


def listing(**fields):
    return {"data": [{"id": "other", "max_model_len": 512}, {"id": "qwen3", **fields}]}


@pytest.mark.parametrize(
    "pages",
    [
        {"/v1/models": listing(max_model_len=4096)},
        {"/v1/models": listing(context_length=4096)},
        {"/v1/models": listing(), "/api/ps": {"models": [{"name": "qwen3:latest", "context_length": 4096}]}},
        {"/api/ps": {"models": []}, "/api/show": {"parameters": "stop x\nnum_ctx    4096"}},
        {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
        {"/api/v0/models": listing(max_context_length=32768, loaded_context_length=4096)},
        {"/model/info": {"data": [{"model_name": "qwen3", "model_info": {"max_input_tokens": 4096}}]}},
    ],
    ids=["vllm", "openrouter", "ollama", "ollama, not loaded", "llama.cpp", "lm studio", "litellm"],
)
async def test_the_window_is_asked_for_once(models, server, pages):
    server.pages = pages
    assert await models.window(Endpoint("qwen3", server.url)) == 4096
    server.pages = {}
    assert await models.window(Endpoint("qwen3", server.url)) == 4096


async def test_ollama_is_asked_again_until_it_has_loaded_the_model(models, server):
    endpoint = Endpoint("qwen3:8b", server.url)
    server.pages = {"/api/ps": {"models": []}, "/api/show": {"model_info": {"qwen3.context_length": 40960}}}
    assert await models.window(endpoint) == 40960
    server.pages["/api/ps"] = {"models": [{"model": "qwen3:8b", "context_length": 4096}]}
    assert await models.window(endpoint) == 4096


@pytest.mark.parametrize(
    "page",
    [[], {"data": 7, "models": [7]}, listing(max_model_len="many"), listing(max_model_len=0), "<html>"],
)
async def test_a_server_that_does_not_tell_is_no_fault(models, server, page):
    server.pages = dict.fromkeys(["/v1/models", "/api/ps", "/api/show", "/props", "/model/info"], page)
    assert await models.window(Endpoint("qwen3", server.url)) is None
