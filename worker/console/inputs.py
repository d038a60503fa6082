"""Reads what a request brings: its form and its filters."""

from urllib.parse import parse_qsl

from aiohttp import web

from worker.core.serving.bodies import MAX_FORM_FIELDS, read_body
from worker.core.serving.refusals import Refusal

_MAX_FORM_BYTES = 16 * 1024


async def read_form(request: web.Request) -> dict[str, str]:
    body = await read_body(request, _MAX_FORM_BYTES)
    try:
        return dict(parse_qsl(body.decode(errors="replace"), max_num_fields=MAX_FORM_FIELDS))
    except ValueError:
        raise Refusal(400, f"the form has more than {MAX_FORM_FIELDS} fields") from None
