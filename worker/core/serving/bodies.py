"""Reading a request's body within limits."""

import asyncio
import mmap
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.http import HttpProcessingError

from worker.core import data
from worker.core.data import Json
from worker.core.serving.refusals import Refusal

MAX_BODY_BYTES = 1024 * 1024
READ_SECONDS = 10
MAX_FORM_FIELDS = 100


async def read_body(request: web.Request, limit: int = MAX_BODY_BYTES) -> bytes:
    too_large = Refusal(413, f"the body is larger than the limit of {limit:,} bytes")
    if (request.content_length or 0) > limit:
        raise too_large
    try:
        # A mapping takes memory as it is written and gives it back at once. Hundreds of growing
        # bytearrays fragment the heap to three times their size.
        with mmap.mmap(-1, limit) as body:
            async with asyncio.timeout(READ_SECONDS):
                while body.write(await request.content.readany()):
                    pass
            return body[: body.tell()]
    except TimeoutError:
        raise Refusal(408, f"the body did not arrive within {READ_SECONDS} s") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Refusal(400, "the body is incomplete or wrongly encoded") from None
    except ValueError:  # the mapping is full
        raise too_large from None


def parse_json(body: bytes) -> Json:
    try:
        return data.parse(body)
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None


def parse_object(body: bytes) -> dict[str, Json]:
    value = parse_json(body)
    if not isinstance(value, dict):
        raise Refusal(400, "the body must be a JSON object")
    return value


def parse_object_or_form(body: bytes, content_type: str) -> dict[str, Json]:
    """Slack and GitHub send JSON, or a form with JSON in `payload`; a slash command is a plain form."""
    # curl labels JSON as a form unless it is told otherwise.
    if content_type != "application/x-www-form-urlencoded" or body.lstrip()[:1] in (b"{", b"[", b""):
        return parse_object(body)
    try:
        text = body.decode(errors="replace")
        form = dict(
            parse_qsl(text, keep_blank_values=True, strict_parsing=True, max_num_fields=MAX_FORM_FIELDS)
        )
    except ValueError:
        raise Refusal(400, "the body is neither JSON nor a form") from None
    return parse_object(form["payload"].encode()) if "payload" in form else form
