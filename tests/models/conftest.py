import json

import pytest

from tests.support.model import WIRES, ModelServer
from tests.support.model_steps import LOOKUP, user
from worker.agent.models import Models
from worker.agent.models.step import Endpoint, Request
from worker.core.config.settings import Settings


@pytest.fixture
async def server():
    async with ModelServer() as server:
        yield server
    assert not server.rejected


@pytest.fixture
async def models():
    models = Models(Settings(MOONBUS_MODEL_TIMEOUT_SECONDS=60))
    yield models
    await models.close()


@pytest.fixture(params=WIRES)
def endpoint(request, server):
    return Endpoint(f"{request.param}:{WIRES[request.param]}", server.url, "a-test-key")


@pytest.fixture(params=["whole", "streamed"])
def ask(request, models, endpoint):
    async def ask(*messages, to=endpoint, tools=(LOOKUP,), **options):
        asked = Request("Be brief.", list(messages or [user("hi")]), list(tools), **options)
        step = await models.ask(to, asked, (lambda _: None) if request.param == "streamed" else None)
        return json.loads(json.dumps(step))  # as the journal would hand it back

    return ask
