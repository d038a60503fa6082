"""Downloads the files that people share in Slack. Implements `core.shared_files.FileSource`."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import BinaryIO

import aiohttp
from yarl import URL

from worker.core.errors import Failure
from worker.core.fence import fenced_session
from worker.core.foreign_json import Table, table
from worker.core.proxy import proxy_for
from worker.core.shared_files import SharedFile, check_readable, check_size
from worker.slack.file_objects import file_of

_TIMEOUT = aiohttp.ClientTimeout(total=120, connect=10, sock_read=15)
_BACKOFF_SECONDS = (0.5, 2)
_MOST_REDIRECTS = 4
_FILE_HOST = re.compile(r"files(-[\w-]+)?\.slack(-gov)?\.com")
_CDN_HOST = re.compile(r"([\w-]+\.)*slack-(files|edge)\.com")
_WORKSPACE_HOST = re.compile(r"([\w-]+\.)*slack(-gov)?\.com")
_NO_SCOPE = "the Slack app lacks the scope files:read; an admin must add it and reinstall the app"
_LOGIN = "Slack sent its login page in the file's place; check that the app has the scope files:read"
_REFUSALS = {
    "missing_scope": _NO_SCOPE,
    "file_deleted": "it was deleted",
    "file_not_found": "Slack does not know it, or does not show it to the bot",
}


class _Refused(Failure):
    """The address did not give the file. Another might."""


class _Passing(Exception):
    pass


class Downloads:
    def __init__(
        self, api_url: str, token: str | None, ask: Callable[[str, Table], Awaitable[Table]]
    ) -> None:
        """`ask` calls a method of the Web API, and raises only `Failure`."""
        self._api = URL(api_url)
        self._token = token
        self._ask = ask
        self._session: aiohttp.ClientSession | None = None

    async def fetch(self, file: SharedFile, into: BinaryIO) -> SharedFile:
        """The address in the event comes first, since `files.info` allows only 100 calls a minute."""
        refusal = None
        if "url" in file and self._token:
            try:
                return await self._download(file, into)
            except _Refused as refused:
                refusal = refused
        try:
            fresh = file_of(table((await self._ask("files.info", {"file": file["id"]})).get("file")))
        except Failure as failure:
            if refusal and failure.code != "missing_scope" and refusal.code == "login_page":
                raise refusal from None
            raise Failure(_REFUSALS.get(failure.code, failure.message), failure.code) from None
        check_readable(fresh)
        if "url" not in fresh:
            raise refusal or Failure("Slack offers no download of it", "not_found")
        return await self._download(fresh | {"id": file["id"]}, into)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _download(self, file: SharedFile, into: BinaryIO) -> SharedFile:
        backoffs = iter(_BACKOFF_SECONDS)
        while True:
            into.seek(0)
            into.truncate()
            try:
                await self._follow(file, into)
                return file | {"size": into.tell()}
            except (aiohttp.ClientError, TimeoutError, _Passing) as fault:
                if (seconds := next(backoffs, None)) is None:
                    reason = str(fault) if isinstance(fault, _Passing) else type(fault).__name__
                    raise Failure(f"the download from Slack kept failing ({reason})", "unavailable") from None
                await asyncio.sleep(seconds)

    async def _follow(self, file: SharedFile, into: BinaryIO) -> None:
        self._session = self._session or fenced_session(aiohttp.TCPConnector(limit=0), _TIMEOUT)
        url = _joined(URL(), file["url"])
        for _ in range(_MOST_REDIRECTS + 1):
            async with self._session.get(
                url, headers=self._headers_for(url), proxy=proxy_for(url), allow_redirects=False
            ) as response:
                if response.status not in (301, 302, 303, 307, 308):
                    return await _save(response, file, into)
                url = _joined(url, response.headers.get("Location", ""))
        raise _Refused("Slack's address for it keeps redirecting", "unavailable")

    def _headers_for(self, url: URL) -> dict[str, str]:
        """Raises for a host that is not Slack's: an app chooses the address of a file that it adds."""
        host = (url.host or "") if url.scheme == "https" and url.port == 443 else ""
        is_apis = (url.scheme, url.host, url.port) == (self._api.scheme, self._api.host, self._api.port)
        if _FILE_HOST.fullmatch(host) or (is_apis and not _WORKSPACE_HOST.fullmatch(host)):
            return {"Authorization": f"Bearer {self._token}"}
        if _CDN_HOST.fullmatch(host):
            return {}
        if _WORKSPACE_HOST.fullmatch(host):  # where Slack sends those whom it does not know
            raise _Refused(_LOGIN, "login_page")
        raise Failure(f"it is not on one of Slack's file hosts, but on {url.host or 'none'}", "denied")


def _joined(base: URL, address: str) -> URL:
    try:
        return base.join(URL(address)).with_user(None)
    except ValueError:
        raise Failure("Slack's address for it is not a URL", "denied") from None


async def _save(response: aiohttp.ClientResponse, file: SharedFile, into: BinaryIO) -> None:
    if response.status >= 500 or response.status in (408, 429):
        raise _Passing(f"HTTP {response.status}")
    if response.status != 200:
        hint = "; check that the app has the scope files:read" if response.status in (401, 403) else ""
        raise _Refused(f"Slack refused the download with HTTP {response.status}{hint}", "denied")
    check_size(response.content_length or 0)
    start = b""
    async for piece in response.content.iter_chunked(256 * 1024):
        check_size(into.tell() + len(piece))
        start += piece[: 200 - len(start)]
        await asyncio.to_thread(into.write, piece)  # a busy disk makes a write wait
    # The login page comes with the status 200. Only its size tells it from a page that somebody has shared.
    is_a_page = response.content_type == "text/html" or start.lstrip().lower().startswith(b"<!doctype html")
    if is_a_page and (into.tell() != file["size"] if file["size"] else file["type"] != "text/html"):
        raise _Refused(_LOGIN, "login_page")
