"""Follows a streamed answer: passes its text on, and notices when it will never end."""

import re
import time
from collections.abc import Callable

from pydantic_ai import messages as ai

from worker.agent.models.failures import our_code
from worker.core.data import mend_text

MAX_CHARACTERS = 200_000
"""Of text, reasoning and tool arguments together."""
DEGENERATE = re.compile(
    r"<\|(channel|im_start|im_end|endoftext|start\||message\|)|<tool_call\|>|(?:[0-9a-fA-F][\s,]?){256}"
)
_DEGENERATE_WINDOW = 512
_CHARACTERS_PER_ASKED_TOKEN = 8  # twice the usual, so that a server which obeys `max_tokens` is never cut


class Watcher:
    def __init__(self, on_text: Callable[[str], None], max_tokens: int | None, seconds: float) -> None:
        self.characters = 0
        self.cut_off = False
        """Whether the stream was still going at its limit of size or time."""
        self._on_text = on_text
        self._most = max(MAX_CHARACTERS, (max_tokens or 0) * _CHARACTERS_PER_ASKED_TOKEN)
        self._deadline = time.monotonic() + seconds
        self._text = self._reasoning = ""

    @our_code()
    def accepts(self, event: ai.ModelResponseStreamEvent) -> bool:
        """False when the rest of the stream is not wanted."""
        match event:
            case (
                ai.PartStartEvent(part=ai.TextPart(content=piece))
                | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=piece))
            ) if piece:
                self._text += piece
                self._on_text(mend_text(self._text))
                return self._has_room_after(piece)
            case (
                ai.PartStartEvent(part=ai.ThinkingPart(content=thought))
                | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=str(thought)))
            ):
                self._reasoning = self._reasoning[-_DEGENERATE_WINDOW:] + thought
                return not DEGENERATE.search(self._reasoning) and self._has_room_after(thought)
            case (
                ai.PartStartEvent(part=ai.ToolCallPart(args=arguments))
                | ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(args_delta=arguments))
            ):
                return self._has_room_after(str(arguments or ""))
        return True

    def _has_room_after(self, piece: str) -> bool:
        self.characters += len(piece)
        self.cut_off = self.characters > self._most or time.monotonic() > self._deadline
        return not self.cut_off
