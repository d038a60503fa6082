"""Reads what a request brings: its form and its filters."""

from collections.abc import Collection
from urllib.parse import parse_qsl

from aiohttp import web

from worker.core.errors import SetupError, did_you_mean
from worker.core.serving.bodies import MAX_FORM_FIELDS, read_body
from worker.core.serving.refusals import Refusal

_MAX_FORM_BYTES = 16 * 1024
_LONGEST_FILTER = 500
_OF_ANY_PAGE = ("after", "done", "count")


async def read_form(request: web.Request) -> dict[str, str]:
    body = await read_body(request, _MAX_FORM_BYTES)
    try:
        return dict(parse_qsl(body.decode(errors="replace"), max_num_fields=MAX_FORM_FIELDS))
    except ValueError:
        raise Refusal(400, f"the form has more than {MAX_FORM_FIELDS} fields") from None


def filters(request: web.Request, *known: str) -> dict[str, str]:
    """Those that are given. A misspelt one is refused, since the page would seem to have obeyed it."""
    for name, value in request.query.items():
        if name not in (*known, *_OF_ANY_PAGE):
            raise SetupError(f'there is no filter "{name[:40]}"{did_you_mean(name, known)}')
        if len(value) > _LONGEST_FILTER:
            raise SetupError(f'the filter "{name}" is longer than {_LONGEST_FILTER} characters')
    return {name: value for name in known if (value := request.query.get(name, "").strip())}


def choice(request: web.Request, name: str, options: Collection[str], default: str) -> str:
    chosen = request.query.get(name, "").strip().lower() or default
    if chosen != default and chosen not in options:
        raise SetupError(f'the filter "{name}" cannot be "{chosen[:40]}"; use {", ".join(options)}')
    return chosen


def cursor(request: web.Request) -> str | None:
    return request.query.get("after") or None
