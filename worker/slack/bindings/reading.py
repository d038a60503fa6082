"""Calls that only read. Unlike a write, one that keeps failing is the handler's to deal with."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable

from worker.core.errors import Failure, Retry
from worker.core.foreign_json import Table, string, table, tables
from worker.core.slot import sleep_without_slot
from worker.core.telemetry.logs import log
from worker.slack.place import Place
from worker.slack.transport import Transport

Ask = Callable[[str, Table], Awaitable[Table]]

_BACKOFF_SECONDS = (0.25, 1)
_MOST_PAUSES = 5
_LONGEST_PAUSE = 90  # some apps may read once a minute
_PAGE = 999
_ONLY_READS = re.compile(
    r".*\.(list|info|history|replies|members|test|get(?!Upload)\w*|lookup\w*)|search\..*"
)


def only_reads(method: str) -> bool:
    return bool(_ONLY_READS.fullmatch(method))


async def read(transport: Transport, method: str, arguments: Table) -> Table:
    """Waits out pauses in place, since starting a long paged read over would never get it done."""
    backoffs, pauses = iter(_BACKOFF_SECONDS), 0
    while True:
        try:
            return await transport.call(method, arguments)
        except Failure as failure:
            raise logged(failure, arguments) from None
        except Retry as fault:
            pauses += fault.after is not None
            seconds = next(backoffs, None) if fault.after is None else fault.after
            if seconds is None or seconds > _LONGEST_PAUSE or pauses > _MOST_PAUSES:
                raise Failure(str(fault), "unavailable" if fault.after is None else "rate_limited") from None
            await sleep_without_slot(seconds)


def logged(failure: Failure, arguments: Table) -> Failure:
    """A handler may ignore the error that it gets, and the operator needs the remedy."""
    log.warning(failure.message, code=failure.code, channel=arguments.get("channel"))
    return failure


async def pages(ask: Ask, place: Place, arguments: Table) -> AsyncGenerator[list[Table]]:
    """A thread's messages, oldest first, or a channel's, newest first."""
    method = "conversations.replies" if place.thread_ts else "conversations.history"
    arguments = {"channel": place.channel, "ts": place.thread_ts, "limit": _PAGE} | arguments
    cursors = {""}
    while True:
        answer = await ask(method, arguments)
        yield [message for message in tables(answer.get("messages")) if string(message.get("ts"))]
        cursor = string(table(answer.get("response_metadata")).get("next_cursor"))
        if cursor in cursors:
            return
        cursors.add(cursor)
        arguments = arguments | {"cursor": cursor}
