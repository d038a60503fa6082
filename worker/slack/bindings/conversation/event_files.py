"""`event.files`, which for an `app_mention` may have to come from its twin."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from worker.bus.client import Bus
from worker.core import data
from worker.core.errors import Failure, Retry
from worker.core.event import Event
from worker.core.foreign_json import Table, table, tables
from worker.core.run import Action, Scope
from worker.core.shared_files import for_handlers
from worker.slack import twins
from worker.slack.file_objects import files_of
from worker.slack.transport import Transport

_TWIN_SECONDS = 0.7
"""Counted from the event's arrival. Less misses a slow twin; more delays a mention whose twin is lost."""
_POLL_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class EventFiles:
    bus: Bus
    transport: Transport

    async def added(self, scope: Scope, event: Event) -> Event:
        if twins.may_lack_files(event):
            keys = {"key": twins.key_of(self.bus, event), "expected": twins.expected_key(self.bus)}
            found = await scope.child("twin").commit(Action("slack.twin", keys))
            twin = found.get("twin")
            if twin is None and (found["expected"] or _hints_at_files(event)):
                look = partial(self._wait_for_twin, event, found["expected"])
                twin = await scope.child("late_twin").once("slack.late_twin", None, look)
            event = replace(event, data=event.data | (twin or {}))
        return replace(event, fields=event.fields | {"files": list(map(for_handlers, files_of(event)))})

    async def with_twin(self, event: Event) -> Event:
        """A look that does not wait."""
        twin = await self._twin(event) if twins.may_lack_files(event) else None
        return replace(event, data=event.data | twin) if twin else event

    async def _wait_for_twin(self, event: Event, is_expected: bool) -> Table:
        while is_expected and 0 <= self.bus.now() - event.time < _TWIN_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)
            if (twin := await self._twin(event)) is not None:
                return twin
        await self.bus.redis.delete(twins.expected_key(self.bus))  # so that the next mention does not wait
        return await self._ask_slack(event) if _hints_at_files(event) else {}

    async def _twin(self, event: Event) -> Table | None:
        noted = await self.bus.redis.get(twins.key_of(self.bus, event))
        return table(data.loads(noted)) if noted else None

    async def _ask_slack(self, event: Event) -> Table:
        channel, ts, root = (event.fields[name] for name in ("channel", "ts", "thread_ts"))
        arguments = {"channel": channel, "ts": root, "oldest": str(int(float(ts)) - 1), "limit": 50}
        with suppress(Failure, Retry):
            for message in tables(
                (await self.transport.call("conversations.replies", arguments)).get("messages")
            ):
                if message.get("ts") == ts:
                    return twins.file_fields(message)
        return {}


def _hints_at_files(event: Event) -> bool:
    """Slack is asked only then, since it allows 50 such calls a minute."""
    return "upload" in event.data or event.data.get("subtype") == "file_share" or not event.fields.get("text")
