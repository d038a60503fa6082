"""Plays people in Slack threads: sends a signed mention, and waits until the stand-in Slack has the reply."""

import asyncio
import time

from aiohttp import ClientSession

from bench.rig import Rig
from tests.support import slack_events
from tests.support.slack import Call

QUESTION = "Why is the checkout API returning errors since the last deploy, and what should I look at?"
ANSWER = (
    "The errors began **two minutes** after the deploy of `checkout` and come from one region. "
    "The connection pool to the database is used up there.\n\n"
    "- Look at the pool's size.\n- Roll back if it grew."
)


class People:
    def __init__(self, rig: Rig, session: ClientSession) -> None:
        self._session = session
        self._replied: dict[str, asyncio.Future[float]] = {}
        rig.slack.interfere = self._notice

    async def talk(self, url: str, turns: int, pause: float = 0) -> list[float]:
        """One thread. Returns the seconds from each request to its reply."""
        thread, waits = None, []
        for _ in range(turns):
            payload = slack_events.mention(QUESTION, thread_ts=thread)
            thread = thread or payload["event"]["ts"]
            body, content_type = slack_events.encode(payload)
            headers = {"Content-Type": content_type, **slack_events.signature_headers(body)}
            replied = self._replied[thread] = asyncio.get_running_loop().create_future()
            began = time.perf_counter()
            async with self._session.post(
                f"{url}/slack/events", data=body, headers=headers, raise_for_status=True
            ):
                pass
            waits.append(await asyncio.wait_for(replied, 60) - began)
            await asyncio.sleep(pause)
        return waits

    def _notice(self, call: Call) -> None:
        if call.method == "chat.postMessage":
            self._replied.pop(call.arguments["thread_ts"]).set_result(time.perf_counter())
