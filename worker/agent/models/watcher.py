"""Follows a streamed answer: passes its text on, and notices when it will never end."""

import re
import time
from collections.abc import Callable
from typing import Literal

from pydantic_ai import messages as ai

from worker.agent.models.failures import our_code
from worker.agent.models.inline_reasoning import parted_so_far
from worker.core.data import mend_text

MAX_CHARACTERS = 200_000
"""Of text, reasoning and tool arguments together."""
DEGENERATE = re.compile(
    r"<\|(channel|im_start|im_end|endoftext|start\||message\|)|<tool_call\|>|(?:[0-9a-fA-F][\s,]?){256}"
)
_DEGENERATE_WINDOW = 512
_CHARACTERS_PER_ASKED_TOKEN = 8  # twice the usual, so that a server which obeys `max_tokens` is never cut

Inline = Literal["never", "tagged", "unopened"]
"""How a model writes reasoning into its text. `unopened` reasoning comes first, with only a closing tag."""


class Watcher:
    def __init__(
        self, on_text: Callable[[str], None], max_tokens: int | None, seconds: float, inline: Inline
    ) -> None:
        self.characters = 0
        self.cut_off = False
        """Whether the stream was still going at its limit of size or time."""
        self._on_text = on_text
        self._most = max(MAX_CHARACTERS, (max_tokens or 0) * _CHARACTERS_PER_ASKED_TOKEN)
        self._deadline = time.monotonic() + seconds
        self._inline = inline
        self._calls_are_counted = False
        self._text = self._shown = self._reasoning = ""

    @our_code()
    def accepts(self, event: ai.ModelResponseStreamEvent) -> bool:
        """False when the rest of the stream is not wanted."""
        match event:
            case (
                ai.PartStartEvent(part=ai.TextPart(content=piece))
                | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=piece))
            ) if piece:
                self._text += piece
                return self._show() and self._has_room_after(piece)
            case (
                ai.PartStartEvent(part=ai.ThinkingPart(content=thought))
                | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=str(thought)))
            ):
                self._reasoning = self._reasoning[-_DEGENERATE_WINDOW:] + thought
                return not DEGENERATE.search(self._reasoning) and self._has_room_after(thought)
            case (
                ai.PartStartEvent(part=ai.ToolCallPart(args=arguments))
                | ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(args_delta=arguments))
            ) if not self._calls_are_counted:
                return self._has_room_after(str(arguments or ""))
        return True

    def holds(self, piece: str) -> bool:
        """For a piece of a tool call that is held back until the stream ends. False as for `accepts`."""
        self._calls_are_counted = True
        return self._has_room_after(piece)

    def _show(self) -> bool:
        """False if reasoning inside the text has broken down."""
        text, reasoning = self._text, ""
        if self._inline == "unopened" and "</think>" not in text:
            return True
        if self._inline != "never":
            parted = parted_so_far(text)
            text, reasoning = parted.answer, parted.reasoning
        if text != self._shown:
            self._shown = text
            self._on_text(mend_text(text))
        return not DEGENERATE.search(reasoning[-_DEGENERATE_WINDOW:])

    def _has_room_after(self, piece: str) -> bool:
        self.characters += len(piece)
        self.cut_off = self.characters > self._most or time.monotonic() > self._deadline
        return not self.cut_off
