"""Images reach the model as images, and a model that takes none is recognised."""

import pytest

from tests.support.model import NO_VISION, Fault, call, overflow
from tests.support.model_images import picture
from tests.support.model_steps import failure_of, results, user

pytestmark = pytest.mark.slow

BYTES = {"p": picture("PNG"), "j": picture("JPEG")}
PNG = {"hash": "p", "type": "image/png", "name": "graph.png"}
JPEG = {"hash": "j", "type": "image/jpeg", "name": "rack.jpg"}
SHOWN = user("what is this?") | {"images": [PNG, JPEG]}


async def test_a_users_images_arrive_in_order_unless_their_bytes_are_gone(ask, server):
    server.default = "A graph."
    await ask(SHOWN, images=BYTES)
    await ask(SHOWN, images={"j": BYTES["j"]})
    both, one = server.requests
    assert both.prompt == "what is this?"
    assert [image.content for image in both.messages[0]["images"]] == [BYTES["p"], BYTES["j"]]
    assert [image.type for image in one.images] == ["image/jpeg"]


@pytest.mark.parametrize("failed", [False, True])
async def test_the_images_of_tool_results_arrive(ask, server, failed):
    server.script(call("lookup"), "A graph.")
    first = await ask()
    result = results(first, "the panel")[0] | {"images": [PNG], "failed": failed}
    await ask(user("hi"), first["message"], result, images=BYTES)
    assert [image.content for image in server.requests[1].images] == [BYTES["p"]]
    assert "the panel" in server.requests[1].results[0]


async def test_a_model_without_vision_is_recognised_whatever_it_says(ask, server):
    for server.refuses_images in NO_VISION.values():
        failure = await failure_of(ask(SHOWN, images=BYTES))
        assert (failure.code, failure.passing) == ("images_refused", False), failure.message


async def test_a_server_that_crashes_on_images_is_told_from_one_that_is_down(ask, server):
    server.default = Fault(500)
    for _ in range(3):
        assert (await failure_of(ask(SHOWN, images=BYTES))).passing
    server.default, server.refuses_images = "OK", Fault(500, "Internal Server Error")
    assert (await failure_of(ask(SHOWN, images=BYTES))).code == "images_refused"


async def test_other_faults_are_not_blamed_on_the_images(ask, server):
    for fault in overflow(), Fault(401, "Bad key."), Fault(404, "No such model."), Fault(429), Fault(503):
        server.script(fault)
        assert (await failure_of(ask(SHOWN, images=BYTES))).code != "images_refused"
    server.script(NO_VISION["ollama"])
    assert (await failure_of(ask(SHOWN))).code == "model"
