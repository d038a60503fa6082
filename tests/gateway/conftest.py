from contextlib import AsyncExitStack

import pytest

from tests.support.door import opened


@pytest.fixture(scope="session")
async def shared_door(tmp_path_factory):
    async with opened(tmp_path_factory.mktemp("door")) as door:
        yield door


@pytest.fixture
async def door(shared_door):
    """A gateway with default settings and an empty Redis."""
    await shared_door.forget()
    return shared_door


@pytest.fixture(scope="module")
async def open_door(tmp_path_factory):
    """Starts a gateway with other settings, which lasts to the end of the module."""
    async with AsyncExitStack() as stack:
        yield lambda **options: stack.enter_async_context(opened(tmp_path_factory.mktemp("door"), **options))
