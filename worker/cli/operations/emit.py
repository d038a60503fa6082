"""`moonbus emit`."""

import sys

from worker.core import data
from worker.core.config.settings import Settings
from worker.core.errors import BacklogFull, SetupError
from worker.core.event import INTERNAL, MAX_EVENT_BYTES, Event, new_id
from worker.core.files import decode_text
from worker.operations.connect import open_bus


async def emit(
    settings: Settings,
    event_type: str,
    thread: str | None,
    payload: str,
    text: str | None,
    event_id: str | None,
) -> None:
    if event_type.startswith(INTERNAL):
        raise SetupError(f'types that start with "{INTERNAL}" are reserved')
    fields = {} if text is None else {"text": text}
    event = Event(event_type, thread or None, _parse(payload), fields, event_id or new_id())
    async with open_bus(settings, may_start=True) as bus:
        try:
            is_new = await bus.publish(event, f"id:{event_id}" if event_id else None)
        except (ValueError, BacklogFull) as error:
            raise SetupError(f"not published: {error}") from None
    print(event.id if is_new else f"{event.id} was published before; this one is dropped")


def _parse(payload: str) -> data.Json:
    try:
        if payload == "-":
            content = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
            if len(content) > MAX_EVENT_BYTES:
                raise SetupError(f"--data is larger than the limit of {MAX_EVENT_BYTES:,} bytes")
            payload = decode_text(content)
        return data.parse(payload)
    except ValueError as error:
        raise SetupError(f"--data is not JSON: {error}") from None
