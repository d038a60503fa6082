"""The members of user groups, for rights. Implements `agent.turn.gate.Groups`."""

import asyncio
import math
import time
from collections import deque

from worker.core.errors import Failure
from worker.core.foreign_json import items
from worker.slack.bindings.reading import read
from worker.slack.transport import Transport

_MINUTE = 60
_RECENT_PER_MINUTE = 10
"""Slack allows about twenty look-ups a minute. The rest is for tool calls and clicks."""
_PATIENCE_SECONDS = 3
"""Every turn waits for this before its sign of life."""


async def members_of(transport: Transport, group: str) -> list[str]:
    return items((await read(transport, "usergroups.users.list", {"usergroup": group})).get("users"))


class UserGroups:
    def __init__(self, transport: Transport, *, rationed: bool) -> None:
        self._transport = transport
        self._rationed = rationed
        self._times = deque([-math.inf], maxlen=_RECENT_PER_MINUTE)
        self._latest: dict[str, tuple[float, asyncio.Task[list[str] | Failure]]] = {}
        """By group, and so bounded by the config file."""

    async def members(self, group: str) -> list[str]:
        return await members_of(self._transport, group)

    async def recent_members(self, group: str) -> list[str]:
        now = time.monotonic()
        asked, lookup = self._latest.get(group, (-math.inf, None))
        is_scarce = self._rationed and self._times[0] > now - _MINUTE
        if lookup is None or (lookup.done() and not (is_scarce and _is_usable(lookup.result(), now - asked))):
            lookup = asyncio.create_task(self._quickly(group))
            self._latest[group] = now, lookup
            self._times.append(now)
        answer = await asyncio.shield(lookup)  # other turns may be waiting for it too
        if isinstance(answer, Failure):
            raise Failure(answer.message, answer.code)
        return answer

    async def _quickly(self, group: str) -> list[str] | Failure:
        try:
            return await asyncio.wait_for(self.members(group), _PATIENCE_SECONDS)
        except TimeoutError:
            return Failure(f"Slack gave no answer within {_PATIENCE_SECONDS} s", "timeout")
        except Failure as failure:
            return failure


def _is_usable(answer: list[str] | Failure, age: float) -> bool:
    """A passing fault must not hide a tool for a whole minute."""
    return age < (2 * _PATIENCE_SECONDS if isinstance(answer, Failure) else _MINUTE)
