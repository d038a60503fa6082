"""Searches runs a page at a time, in a time that does not grow with their number.

The records come first, then the unfinished runs that have none. Redis passes over whatever lacks the
letters asked for, and `_Query.matches` judges the rest.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from worker.bus import indexes, unfinished
from worker.bus.client import Bus
from worker.bus.paging import WrongCursor, offset_of
from worker.bus.run_records import RunRecords
from worker.bus.unfinished import UnfinishedRuns
from worker.core.errors import SetupError
from worker.operations import run_names, run_rows
from worker.operations.pages import INDEXING_SECONDS, ROWS, Page
from worker.operations.run_rows import Run
from worker.operations.runs import check_state
from worker.slack.place import Place

_SECONDS = 0.08
_LONGEST_TEXT = 600
_NAMES = ("handler", "type", "event_id", "thread", "channel", "user", "dead_letter")
_WORDS = ("text", "error")
_RECORDED_STATES = ("done", "stop", "cancelled", "dropped", "deleted")


@dataclass(frozen=True, slots=True)
class _Query:
    equals: dict[str, str]
    words: list[str]
    sees_private: bool

    @property
    def needles(self) -> list[str]:
        state = self.equals.get("state")
        values = [
            value for name, value in self.equals.items() if name != "state" or state in _RECORDED_STATES
        ]
        return [needle for value in (*values, *self.words) if (needle := _needle_of(value))]

    def matches(self, run: Run) -> bool:
        searched = _NAMES + _WORDS if self.sees_private or not run["private"] else _NAMES
        text = "\n".join(str(run[name]) for name in searched if run[name]).lower()
        return all(str(run[name]) == value for name, value in self.equals.items()) and all(
            word in text or run["id"].startswith(word) for word in self.words
        )


class _Found(NamedTuple):
    rows: list[Run]
    next: str | None
    looked_at: int


_Source = Callable[[Bus, _Query, str | None, int], Awaitable[_Found]]


async def search(
    bus: Bus,
    *,
    text: str = "",
    state: str | None = None,
    handler: str | None = None,
    type: str | None = None,
    user: str | None = None,
    channel: str | None = None,
    private: bool = False,
    after: str | None = None,
    limit: int = ROWS,
) -> Page:
    """`text` is words, an id or its start, a thread, or a Slack link. Only with `private` does it match
    what was said in private. When its time is up, a page ends short, and `next` goes on from there.
    """
    given = {"state": state, "handler": handler, "type": type, "user": user, "channel": channel}
    equals = {name: value.strip() for name, value in given.items() if value and value.strip()}
    check_state(equals.get("state"))
    if max(map(len, (text, *equals.values()))) > _LONGEST_TEXT:
        raise SetupError(f"a search may have at most {_LONGEST_TEXT} characters")
    text = text.strip()
    query = _Query(equals, text.lower().split(), private)
    is_whole = await indexes.mend(bus, "records", INDEXING_SECONDS)
    if is_whole and text and (page := await _by_name(bus, text, replace(query, words=[]), after, limit)):
        return page
    if linked := Place.linked_by(text):  # it may yet be an unfinished run without a record
        query = replace(query, words=[], equals=equals | {"thread": linked.thread})
    page = await _scan(bus, query, after, limit)
    page["indexing"] = not is_whole
    return page


async def _by_name(bus: Bus, name: str, query: _Query, after: str | None, limit: int) -> Page | None:
    """If `name` is a whole id, or a thread or message that records know."""
    if run_names.is_whole_id(name) and (rows := await run_rows.of_ids(bus, [name], even_unrecorded=True)):
        return Page(rows=_matching(rows, query, []), next=None, total=None, indexing=False, searched=1)
    if not (Place.linked_by(name) or Place.find(name)):
        return None
    posters = await run_names.posters_of(bus, name)
    if not (ids := [*dict.fromkeys(posters + await run_names.ids_of_thread(bus, name))]):
        return None
    first = offset_of(after)
    rows = await run_rows.of_ids(bus, ids[first : first + limit])
    next = str(first + limit) if first + limit < len(ids) else None
    return Page(
        rows=_matching(rows, query, posters), next=next, total=None, indexing=False, searched=len(rows)
    )


async def _scan(bus: Bus, query: _Query, after: str | None, limit: int) -> Page:
    sources = _sources_for(query.equals.get("state"))
    number, _, place = (after or "0:").partition(":")
    if number not in map(str, range(len(sources))):
        raise WrongCursor
    position, cursor = int(number), place or None
    rows: list[Run] = []
    searched, deadline = 0, time.monotonic() + _SECONDS
    while position < len(sources) and len(rows) < limit and time.monotonic() < deadline:
        found = await sources[position](bus, query, cursor, limit - len(rows))
        rows += _matching(found.rows, query, [])
        searched, cursor = searched + found.looked_at, found.next
        position += cursor is None
    next = f"{position}:{cursor or ''}" if position < len(sources) else None
    return Page(rows=rows, next=next, total=None, indexing=False, searched=searched)


def _matching(rows: list[Run], query: _Query, posters: list[str]) -> list[Run]:
    return [row | {"posted": row["id"] in posters} for row in rows if query.matches(row)]


def _sources_for(state: str | None) -> list[_Source]:
    if state is None:
        return [_recorded, _in_lanes, _parked, _dead]
    return [
        _in_lanes
        if state in unfinished.IN_A_LANE
        else {"parked": _parked, "dead": _dead}.get(state, _recorded)
    ]


async def _recorded(bus: Bus, query: _Query, after: str | None, most: int) -> _Found:
    found = await RunRecords(bus).slice(after, most, query.needles)
    return _Found(await run_rows.of_ids(bus, [*found.scores]), found.next, found.looked_at)


async def _in_lanes(bus: Bus, query: _Query, after: str | None, _most: int) -> _Found:
    runs, next = await UnfinishedRuns(bus).lanes_page(after)
    return _Found(await _rows(bus, query, runs), next, len(runs))


async def _parked(bus: Bus, query: _Query, after: str | None, most: int) -> _Found:
    runs, found = await UnfinishedRuns(bus).parked_page(after, most, needles=query.needles)
    return _Found(await _rows(bus, query, runs), found.next, found.looked_at)


async def _dead(bus: Bus, query: _Query, after: str | None, most: int) -> _Found:
    await indexes.mend(bus, "letters", 0)
    runs, found = await UnfinishedRuns(bus).dead_page(after, most, query.needles)
    return _Found(await _rows(bus, query, runs), found.next, found.looked_at)


async def _rows(bus: Bus, query: _Query, runs: list[unfinished.UnfinishedRun]) -> list[Run]:
    return await run_rows.of_unfinished(bus, runs, only_unrecorded="state" not in query.equals)


def _needle_of(value: str) -> str:
    """Its longest part that looks the same in stored JSON. Redis knows upper case only in ASCII."""
    plain = (
        c if c.isprintable() and c not in '"\\/' and (c.isascii() or c.lower() == c.upper()) else "\n"
        for c in value
    )
    return max("".join(plain).split("\n"), key=len).lower()
