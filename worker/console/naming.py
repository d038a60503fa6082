"""Finds the names of the people and channels that a page's data speaks of."""

from collections.abc import Iterable

from aiohttp import web

from worker.console.rendering import BUS, MADE_UP
from worker.core.data import Json
from worker.operations import names

_HOLDING_AN_ID = ("user", "channel", "requester", "key")


async def names_in(request: web.Request, rows: Iterable[dict[str, Json]]) -> dict[str, str]:
    """By id. The macros of `parts.html` look for them in the variable `names`."""
    ids = {
        id
        for row in rows
        for id in (*map(row.get, _HOLDING_AN_ID), *row.get("users", ()))
        if isinstance(id, str)
    }
    return {**await names.of(request.app[BUS], ids), **request.app[MADE_UP]}
