"""The makings of a request, for the tests that ask a model for single steps."""

import pytest

from worker.agent.models.step import ModelFailure
from worker.core.tool import Tool

LOOKUP = Tool("lookup", "Finds an incident.", {"type": "object", "properties": {"id": {}}}, None, "lua")


def user(text):
    return {"role": "user", "text": text}


def results(step, text="found"):
    return [
        {"role": "tool", "id": c["id"], "name": c["name"], "text": text} for c in step["message"]["calls"]
    ]


async def failure_of(asking):
    with pytest.raises(ModelFailure) as caught:
        await asking
    return caught.value
