"""Fits a turn to the window that its model's server tells of, unless the profile sets `context`."""

from collections.abc import Iterable
from dataclasses import replace

from worker.agent.config.profiles import BYTES_PER_TOKEN, DEFAULT_THRESHOLD
from worker.agent.models import Models
from worker.agent.turn.request import TurnRequest
from worker.core import data
from worker.core.data import Json
from worker.core.tool import ToolSpec

_ROOMY = 64_000
"""Tokens. A larger window holds the usual threshold with plenty to spare."""
_BYTES_PER_PROMPT_TOKEN = 4


async def small_window(models: Models, request: TurnRequest) -> int | None:
    window = None if request.profile.context else await models.window(request.endpoint)
    return window if window and window < _ROOMY else None


def tokens_of(prompt: Json, tools: Iterable[ToolSpec]) -> int:
    """Roughly what every request spends before the conversation."""
    fixed = [prompt, [(tool.name, tool.description, tool.schema) for tool in tools]]
    return len(data.dumps(fixed)) // _BYTES_PER_PROMPT_TOKEN


def room_in(window: int, prompt: Json, tools: Iterable[ToolSpec]) -> int:
    """The tokens that are left for the conversation."""
    room = max(window - tokens_of(prompt, tools), window // 4)
    return min(room, DEFAULT_THRESHOLD // BYTES_PER_TOKEN)


def fitted(request: TurnRequest, draft: dict[str, Json]) -> TurnRequest:
    """By the journalled draft, since a replay must compact where the first attempt did."""
    if not draft.get("room"):
        return request
    return replace(request, profile=request.profile.model_copy(update={"context": draft["room"]}))
