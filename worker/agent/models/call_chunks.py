"""Puts tool calls together from the chunks of a Chat Completions stream.

OpenAI numbers the calls, and gives each one's id and name once. Other servers give every call the index 0
or none, repeat or change the id and the name, or send the arguments again, so no single field can be trusted.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import dropwhile

from worker.core import data
from worker.core.data import Json


@dataclass(slots=True)
class StreamedCall:
    index: int | None
    id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: dict[str, Json] = field(default_factory=dict)
    """A vendor's own fields, such as Gemini's signature."""

    @property
    def arguments(self) -> str:
        if not self.pieces:
            return ""
        # Some servers open a call with empty arguments.
        *earlier, last = list(dropwhile(lambda piece: piece == "{}", self.pieces)) or ["{}"]
        if _object(joined := "".join([*earlier, last])) is not None:
            return joined
        if all(last.startswith(piece) for piece in earlier):  # each chunk held all that there was so far
            return last
        is_summary = _object(last) is not None and _object(last) == _object("".join(earlier))
        return "".join(earlier) if is_summary else joined

    @property
    def is_whole(self) -> bool:
        return _object(self.arguments) is not None


class CallChunks:
    def __init__(self, tool_names: Collection[str]) -> None:
        self._tool_names = tool_names
        self._calls: list[StreamedCall] = []

    @property
    def calls(self) -> list[StreamedCall]:
        """Without echoes: a whole call again under its own id, as LiteLLM has sent, or its bare name."""
        distinct: dict[object, StreamedCall] = {}
        announced = set()
        for number, call in enumerate(self._calls):
            if call.id or call.pieces or (call.index, call.name) not in announced:
                arguments = data.dumps(_object(call.arguments) or call.arguments)
                distinct.setdefault((call.id or number, call.name, arguments), call)
            announced.add((call.index, call.name))
        return list(distinct.values())

    def add(self, index: int | None, id: str, name: str, piece: str, extra: dict[str, Json]) -> None:
        call = self._meant_by(index, id, name)
        if call is None or self._starts_another(call, index, id, name, piece):
            call = StreamedCall(index, id)
            self._calls.append(call)
        call.id = call.id or id
        if name != call.name:
            call.name += name
        if piece:
            call.pieces.append(piece)
        call.extra |= extra

    def _meant_by(self, index: int | None, id: str, name: str) -> StreamedCall | None:
        latest_first = self._calls[::-1]
        by_id = [call for call in latest_first if id and call.id == id]
        by_index = [call for call in by_id or latest_first if call.index == index]
        # With neither an id nor a name, it can only go on with the latest call.
        unannounced = [] if id or name else latest_first
        return next(iter(by_index or by_id or unannounced), None)

    def _starts_another(self, call: StreamedCall, index: int | None, id: str, name: str, piece: str) -> bool:
        has_new_id = bool(id and call.id and id != call.id)
        if not name:
            return has_new_id and piece.lstrip()[:1] in ("", "{") and call.is_whole
        if not call.name:
            return False
        if index != call.index:
            return True
        if name != call.name:
            goes_on = any(each.startswith(call.name + name) for each in self._tool_names)
            return bool(call.pieces) or has_new_id or not goes_on
        if piece.lstrip()[:1] not in ("", "{"):
            return False
        if has_new_id:
            return call.is_whole or not (call.pieces and piece)
        # The name is merely repeated, unless new arguments start after a whole set.
        return call.is_whole and (not id or (bool(piece.strip()) and call.pieces != ["{}"]))


def _object(text: str) -> dict[str, Json] | None:
    """The object that `text` holds, also if it is encoded twice."""
    try:
        value = data.parse(text)
        value = data.parse(value) if isinstance(value, str) else value
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
