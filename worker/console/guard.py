"""Lets a request through only if it has the token, names this host and comes from the console's own pages."""

import hmac
import secrets
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from worker.console.inputs import read_form
from worker.console.rendering import TEMPLATES
from worker.core.config.settings import Settings
from worker.core.secrets import remember
from worker.core.serving.refusals import Refusal

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_READING = ("GET", "HEAD")
_COOKIE_SECONDS = 30 * 86400
_SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, a form's Origin would be "null"
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    def __init__(self, settings: Settings) -> None:
        self.token = settings.console_token or secrets.token_urlsafe(24)
        remember(self.token)
        self._outside = URL(settings.console_url or "")
        self._hosts = {*_LOOPBACK, settings.console_host.lower(), self._outside.raw_host} - {None}
        # Every port of a host gets its cookies, so this must not be the token itself.
        self._cookie = hmac.digest(_bytes(self.token), b"cookie", "sha256").hex()

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if _address(request).raw_host not in self._hosts:
            reason = "The console does not go by this name. Set MOONBUS_CONSOLE_URL to its outside address."
            return web.Response(status=403, text=reason + "\n")
        if not self._is_from_here(request):
            return web.Response(status=403, text="The console takes no requests from other sites.\n")
        is_known = self._has_credentials(request)
        if request.method in _READING and "token" in request.query:
            offered = request.query["token"]
        elif is_known:
            return await handler(request)
        else:
            offered = await _typed_token(request)
        if is_known or _same(offered.strip(), self.token):
            return self._sign_in(request)
        page = request.app[TEMPLATES].get_template("sign_in.html").render(was_wrong=bool(offered))
        headers = {"WWW-Authenticate": "Bearer"}
        return web.Response(status=401, text=page, content_type="text/html", headers=headers)

    def _is_from_here(self, request: web.Request) -> bool:
        """Another site may link to a page, and nothing else. A program sends none of these headers."""
        if request.method in _READING and request.headers.get("Sec-Fetch-Dest") == "document":
            return True
        if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return False
        if (origin := request.headers.get("Origin")) is None:
            return True
        ours = [f"{scheme}://{request.host.lower()}" for scheme in ("http", "https")]
        return origin in ours or (self._outside.absolute and origin == str(self._outside.origin()))

    def _has_credentials(self, request: web.Request) -> bool:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(bearer.strip(), self.token):
            return True
        return _same(request.cookies.get(_cookie_name(request), ""), self._cookie)

    def _sign_in(self, request: web.Request) -> web.Response:
        # With two slashes in front, the path would name another site.
        page = "/" + str(request.rel_url.without_query_params("token")).lstrip("/\\")
        response = web.Response(status=303, headers={"Location": page})
        response.set_cookie(
            _cookie_name(request),
            self._cookie,
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="Lax",  # under `Strict`, a link from Slack would arrive without it
            secure=self._outside.scheme == "https" and _address(request).raw_host == self._outside.raw_host,
        )
        return response


async def add_safety_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SAFETY_HEADERS)
    is_static = request.path.startswith("/static/")
    response.headers["Cache-Control"] = "private, no-cache" if is_static else "no-store"


async def _typed_token(request: web.Request) -> str:
    """The form of `sign_in.html` is sent to the page that was asked for."""
    if request.method == "POST":
        with suppress(Refusal):
            return (await read_form(request)).get("token", "")
    return ""


def _cookie_name(request: web.Request) -> str:
    """Two consoles on one host must not sign each other's visitors out."""
    return f"moonbus_console_{_address(request).explicit_port or 0}"


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(_bytes(offered), _bytes(expected))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _address(request: web.Request) -> URL:
    """Its Host header. That of a malformed one has no host."""
    with suppress(ValueError):
        if (address := URL(f"//{request.host}")).user is None:
            return address
    return URL()
