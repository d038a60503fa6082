"""`GET /oauth/callback`: where a browser comes back from logging in to an MCP server.

The gateway only uses the link up and tells the workers. It never has a token, or the key to one.
"""

from aiohttp import web

from worker.bus.client import Bus
from worker.core import logins
from worker.core.errors import TooNew
from worker.core.event import Event
from worker.core.logins import NO_SUCH_LINK, Link
from worker.core.serving.refusals import Refusal, SparseLog, publishing

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


async def take_callback(bus: Bus, trouble: SparseLog, request: web.Request) -> web.Response:
    try:
        async with publishing("oauth"):
            link = await _use_link(bus, request)
    except Refusal as refusal:
        trouble.refused("oauth", refusal)
        return web.Response(status=refusal.status, text=refusal.reason + "\n", headers=_HEADERS)
    if "error" in request.query:
        text = f"The login to {link.server} was not granted."
    elif link.user:
        text = f"Thank you. The bot will use this {link.server} account when the Slack user {link.user} asks."
    else:
        text = f"Thank you. The bot will use this {link.server} account for everybody."
    return web.Response(text=f"{text} You can close this page.\n", headers=_HEADERS)


async def _use_link(bus: Bus, request: web.Request) -> Link:
    state = request.query.get("state", "")
    id = logins.link_id(state)
    key = bus.key(logins.link_key(id))
    record = str(await bus.redis.get(key) or "")
    try:
        link = Link.decode(record) if record else None
    except TooNew as error:
        raise Refusal(503, f"{error}; try again") from None
    if link is None or link.answer:
        raise Refusal(400, NO_SUCH_LINK)
    if not (request.query.get("code") or "error" in request.query):
        raise Refusal(400, "This address lacks its code. Open the login link again.")
    fields = {"user": link.user} if link.user else {}
    event = Event(logins.EVENT_TYPE, data={"link": id}, fields=fields, urgent=True)
    used = link.answered(state, request.rel_url.raw_query_string).encode()
    queue = bus.with_queue(link.queue) if link.queue else bus
    if not await queue.publish_and_swap(
        event, None, key=key, old=record, new=used, seconds=logins.USED_SECONDS
    ):
        raise Refusal(400, NO_SUCH_LINK)
    return link
