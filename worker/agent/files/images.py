"""Loads the images of a request, for no longer than it takes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from worker.agent.files.attachments import attachments_in, spelt_out
from worker.agent.models.step import Request
from worker.core.errors import Failure
from worker.core.shared_files import MAX_IMAGE_BYTES
from worker.core.telemetry.logs import log
from worker.files.content import Content
from worker.files.library import Library

MOST_IMAGES = 20
"""In one request. The oldest give way."""
MOST_BYTES = 5_000_000
"""Likewise. More would hold up the event loop while an SDK encodes them."""
ALWAYS_SHOWN = MOST_BYTES // MAX_IMAGE_BYTES


@asynccontextmanager
async def with_images(library: Library, holder: str, request: Request) -> AsyncIterator[Request]:
    """The request as it is sent. The model is told of each image that is left out or gone."""
    wanted: dict[str, str] = {}
    size = 0
    latest_first = [each for each in reversed(attachments_in(request.messages)) if "image" in each]
    for each in latest_first[:MOST_IMAGES]:
        if size + each["size"] > MOST_BYTES:
            break
        wanted.setdefault(each["image"]["hash"], each["id"])
        size += each["size"]
    async with library.requests.taken(size):
        images = {}
        for hash, id in wanted.items():
            try:
                images[hash] = await library.use(holder, id, Content.image)
            except Failure as failure:
                log.info("an image is left out of a request", file=id, reason=failure.message)
        yield replace(request, messages=spelt_out(request.messages, images), images=images)
