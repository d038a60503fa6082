"""The few questions that the gateway asks Slack's Web API."""

import asyncio
import time

import aiohttp
from yarl import URL

from worker.core import data
from worker.core.data import Json
from worker.core.foreign_json import string, table
from worker.core.proxy import proxy_for
from worker.slack.remedies import PASSING, RATE_LIMITED

MAX_ANSWERS = 10_000
ANSWER_SECONDS = 3600
FAILURE_SECONDS = 0.5
"""Long enough to spare a struggling Slack one call per event, short enough for its own first retry."""
LOOKUP_SECONDS = 1.5
"""What a delivery can spare of its three seconds. A slower answer is still kept for the retry."""


class ApiError(Exception):
    def __init__(self, method: str, code: str, *, passing: bool, retry_after: float = 0) -> None:
        super().__init__(f"Slack's {method} failed: {code}")
        self.code = code
        self.passing = passing
        self.retry_after = retry_after


class Api:
    def __init__(self, url: str, bot_token: str | None) -> None:
        self.session = aiohttp.ClientSession()
        self.scopes: list[str] | None = None
        """Of the token in the latest call, if Slack listed them."""
        self._url = url
        self._proxy = proxy_for(URL(url))
        self._bot_token = bot_token
        self._lookups: dict[str, tuple[float, asyncio.Task[dict[str, Json] | ApiError]]] = {}

    async def call(self, method: str, token: str, **arguments: str) -> dict[str, Json]:
        url, headers = self._url + method, {"Authorization": f"Bearer {token}"}
        try:
            async with (
                asyncio.timeout(10),
                self.session.post(url, data=arguments, headers=headers, proxy=self._proxy) as response,
            ):
                if response.status != 200:
                    wait = response.headers.get("Retry-After", "")
                    retry_after = int(wait) if wait.isdecimal() else 0
                    raise ApiError(method, f"HTTP {response.status}", passing=True, retry_after=retry_after)
                listed = response.headers.get("X-OAuth-Scopes")
                self.scopes = None if listed is None else listed.replace(",", " ").split()
                answer = table(data.parse(await response.read()))
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise ApiError(method, str(error) or type(error).__name__, passing=True) from None
        if not answer.get("ok"):
            code = string(answer.get("error"), "no reason given")
            raise ApiError(method, code, passing=code in PASSING + RATE_LIMITED)
        return answer

    async def look_up(self, method: str, **arguments: str) -> dict[str, Json]:
        """A cached call with the bot's token. Callers that ask at the same time share one request."""
        if not self._bot_token:
            raise ApiError(method, "SLACK_BOT_TOKEN is not set", passing=False)
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                answer = await asyncio.shield(self._lookup(method, self._bot_token, arguments))
        except TimeoutError:
            raise ApiError(method, f"no answer within {LOOKUP_SECONDS} s", passing=True) from None
        if isinstance(answer, ApiError):
            raise answer.with_traceback(None)
        return answer

    async def aclose(self) -> None:
        tasks = [task for _, task in self._lookups.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.session.close()

    def _lookup(
        self, method: str, token: str, arguments: dict[str, str]
    ) -> asyncio.Task[dict[str, Json] | ApiError]:
        key = f"{method} {arguments}"
        if key in self._lookups:
            asked, task = self._lookups[key]
            if not task.done() or time.monotonic() - asked < _lifetime(task.result()):
                return task
        if len(self._lookups) >= MAX_ANSWERS:
            del self._lookups[next(iter(self._lookups))]
        task = asyncio.create_task(self._answer_or_error(method, token, arguments))
        self._lookups[key] = (time.monotonic(), task)
        return task

    async def _answer_or_error(
        self, method: str, token: str, arguments: dict[str, str]
    ) -> dict[str, Json] | ApiError:
        try:
            return await self.call(method, token, **arguments)
        except ApiError as error:
            return error


def _lifetime(answer: dict[str, Json] | ApiError) -> float:
    return max(FAILURE_SECONDS, answer.retry_after) if isinstance(answer, ApiError) else ANSWER_SECONDS
