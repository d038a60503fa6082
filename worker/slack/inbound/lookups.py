"""Remembers Slack's answers to the gateway's questions, such as which organisation a sender is from."""

import asyncio
import time

from worker.core.foreign_json import Table
from worker.slack.client import ApiError
from worker.slack.transport import Asker

MAX_ANSWERS = 10_000
ANSWER_SECONDS = 3600
FAILURE_SECONDS = 0.5
"""How long a failure is remembered. Less means a call per event; more would fail Slack's first retry too."""
LOOKUP_SECONDS = 1.5
"""How much of Slack's three seconds a delivery may wait. A slower answer is still kept for the retry."""


class Lookups:
    def __init__(self, api: Asker) -> None:
        self.api = api
        self._asked: dict[str, tuple[float, asyncio.Task[Table]]] = {}

    async def get(self, method: str, **arguments: str) -> Table:
        """Slack's answer, or an `ApiError`. Callers that ask at the same time share one request."""
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                return await asyncio.shield(self._request(method, arguments))
        except TimeoutError:
            raise ApiError(method, f"no answer within {LOOKUP_SECONDS} s", passing=True) from None

    async def close(self) -> None:
        tasks = [task for _, task in self._asked.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _request(self, method: str, arguments: Table) -> asyncio.Task[Table]:
        key = f"{method} {arguments}"
        if key in self._asked:
            asked, task = self._asked[key]
            if not task.done() or time.monotonic() - asked < _lifetime(task.exception()):
                return task
        if len(self._asked) >= MAX_ANSWERS:
            del self._asked[next(iter(self._asked))]
        task = asyncio.create_task(self.api.ask(method, arguments))
        # Or asyncio would log a failure that comes after every caller has given up.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._asked[key] = (time.monotonic(), task)
        return task


def _lifetime(error: BaseException | None) -> float:
    return max(FAILURE_SECONDS, error.retry_after) if isinstance(error, ApiError) else ANSWER_SECONDS
