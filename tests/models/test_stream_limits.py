"""Answers that go silent or never end, in every wire format."""

from contextlib import AsyncExitStack

import pytest

from tests.support.model import WIRES, Answer, Fault, Hold, ModelServer
from worker.agent.models import Models
from worker.agent.models.step import Endpoint, ModelFailure, Request
from worker.core.config.settings import Settings

pytestmark = pytest.mark.slow

LONG = "and so on " * 5000


@pytest.fixture(params=WIRES)
async def ask(request):
    async with ModelServer() as server, AsyncExitStack() as stack:

        async def ask(entry, *, streams=True, **settings):
            models = Models(Settings(**settings))
            stack.push_async_callback(models.close)
            server.script(entry)
            endpoint = Endpoint(f"{request.param}:{WIRES[request.param]}", server.url, "a-test-key")
            asked = Request("", [{"role": "user", "text": "hi"}], [])
            return await models.ask(endpoint, asked, (lambda _: None) if streams else None)

        yield ask


@pytest.mark.parametrize("midway", [False, True])
async def test_silence_is_a_fault_that_may_pass(ask, midway):
    with pytest.raises(ModelFailure, match="MOONBUS_MODEL_SILENCE_SECONDS") as caught:
        await ask(Answer("half of it", pause=Hold()) if midway else Hold(), MOONBUS_MODEL_SILENCE_SECONDS=0.2)
    assert caught.value.passing and caught.value.code == "timeout"


@pytest.mark.parametrize(
    "part",
    [{"text": LONG}, {"thinking": LONG}, {"calls": [("lookup", {"id": LONG})]}],
    ids=["text", "thinking", "calls"],
)
async def test_an_endless_stream_is_cut_at_its_size_limit_and_paid_for(ask, part):
    step = await ask(Answer(**part, chunk=5000, endless=True))
    assert step["stop_reason"] == "max_tokens" and "calls" not in step["message"]
    assert step["output_tokens"] >= 50_000


async def test_a_slow_endless_stream_is_cut_at_its_time_limit(ask):
    step = await ask(Answer("and so on " * 9, pace=0.02, endless=True), MOONBUS_MODEL_TIMEOUT_SECONDS=1)
    assert step["stop_reason"] == "max_tokens" and step["message"]["text"].startswith("and so")


async def test_an_endless_body_fails_for_good(ask):
    with pytest.raises(ModelFailure, match="did not end within 64 MB") as caught:
        await ask(Answer("hi", endless=True), streams=False)
    assert not caught.value.passing


async def test_a_request_larger_than_the_whole_rate_limit_is_an_overflow(ask):
    with pytest.raises(ModelFailure) as caught:
        await ask(Fault(429, "Request too large for the model on tokens per min (TPM): Limit 30000."))
    assert caught.value.code == "context_overflow"
