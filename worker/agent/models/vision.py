"""Decides whether a request failed because of its images. Servers have no common way of saying so."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from worker.agent.models.address import Address
from worker.agent.models.step import ModelFailure

_NAMES_IMAGES = re.compile(r"image|\bvision|multi-?modal|mmproj", re.IGNORECASE)
_REJECTIONS = (400, 413, 415, 422)


class Vision:
    def __init__(self, address: Address, answers_at_all: Callable[[], Awaitable[bool]]) -> None:
        self._address = address
        self._answers_at_all = answers_at_all
        self._crashes = 0
        """Requests with images that got a bare 500, since the last one that was answered."""

    @asynccontextmanager
    async def blamed(self) -> AsyncIterator[None]:
        """Around a request with images: gives a failure that they caused the code `images_refused`."""
        try:
            yield
        except ModelFailure as failure:
            if await self._caused(failure):
                raise ModelFailure(failure.message, "images_refused", status=failure.status) from failure
            raise
        self._crashes = 0

    async def _caused(self, failure: ModelFailure) -> bool:
        if failure.code != "model":
            return failure.status == 413  # a limit on bytes, of which images have by far the most
        if failure.status in _REJECTIONS:
            return True  # if it has another cause, the request without images brings that out
        if _NAMES_IMAGES.search(failure.detail.replace(self._address.name, "")):
            return True
        if failure.status != 500:
            return False
        # Some servers crash on an image. That differs from an outage only in that plain text still works.
        self._crashes += 1
        return self._crashes > 1 and await self._answers_at_all()
