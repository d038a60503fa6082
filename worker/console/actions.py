"""What every action shares: it asks first, happens only on a POST, and then leads to a page that tells."""

from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from worker.console.inputs import read_form

VIA = "console"
"""How the audit trail names it."""


def asking_first(routes: web.RouteTableDef, path: str) -> Callable[[Handler], Handler]:
    """For a handler that shows its question until `confirmation` gives it the answer."""
    return lambda handler: routes.get(path)(routes.post(path)(handler))


async def confirmation(request: web.Request) -> dict[str, str] | None:
    """The fields of `confirm.html`, if this request is that form."""
    form = await read_form(request) if request.method == "POST" else {}
    return form if form.get("confirmed") == "yes" else None


def done(path: str, notice: str, count: int | None = None) -> web.Response:
    """`notice` is a key of `notices.html`, so that no link can put words of its own on a page."""
    query = {"done": notice} | ({} if count is None else {"count": str(count)})
    return web.Response(status=303, headers={"Location": str(URL(path, encoded=True).update_query(query))})
