"""The Bolt bot as a team would run it for incidents: with alerts, GitHub's webhooks and the SDKs' retries.

The retries are raised far above their defaults, so that they outlast the outage and Slack's limits. Every
alert gets a root. As in the shipped bot, the model takes a look at only ten alerts a minute in a channel.
"""

import asyncio
import hmac
import json
import os
from collections.abc import Coroutine

import openai
import uvloop
from aiohttp import ClientSession, web
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from redis.asyncio import Redis
from slack_bolt.async_app import AsyncApp
from slack_sdk.http_retry.builtin_async_handlers import (
    AsyncRateLimitErrorRetryHandler,
    async_default_handlers,
)
from slack_sdk.web.async_client import AsyncWebClient

CHANNELS = json.loads(os.environ["CHANNELS"])
MODEL_RETRIES = 100  # up to 8 s apart; the default of 2 gives up within two seconds
SLACK_RETRIES = 200  # 1 to 2 s apart in a busy channel; by default a 429 is not retried
LOOKS_PER_MINUTE = 10


class OnCall:
    def __init__(self) -> None:
        self.redis = Redis.from_url(os.environ["REDIS_URL"])
        client = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient(), max_retries=MODEL_RETRIES)
        model = OpenAIChatModel("stand-in", provider=OpenAIProvider(openai_client=client))
        self.agent = Agent(model, instructions="You are an assistant to an engineering team.")
        self.slack = AsyncWebClient(
            os.environ.pop("SLACK_BOT_TOKEN"),
            os.environ["MOONBUS_SLACK_API_URL"],
            session=ClientSession(),
            retry_handlers=[*async_default_handlers(), AsyncRateLimitErrorRetryHandler(SLACK_RETRIES)],
        )
        self._tasks: set[asyncio.Task[None]] = set()

    async def answer(self, event: dict[str, str]) -> None:
        channel, thread = event["channel"], event.get("thread_ts", event["ts"])
        placeholder = await self.slack.chat_postMessage(channel=channel, thread_ts=thread, text="Thinking…")
        text = await self._ask(f"history:{channel}:{thread}", event["text"])
        await self.slack.chat_update(channel=channel, ts=placeholder["ts"], text=text)

    async def take_alert(self, request: web.Request) -> web.Response:
        _require(request.headers.get("Authorization", ""), f"Bearer {os.environ['MOONBUS_WEBHOOK_TOKEN']}")
        group = await request.json()
        if await self.redis.set(f"incident:{group['groupKey']}", 1, nx=True):
            self._in_background(self._open_incident(group))
        return web.Response()

    async def take_push(self, request: web.Request) -> web.Response:
        digest = hmac.digest(os.environ["MOONBUS_GITHUB_SECRET"].encode(), await request.read(), "sha256")
        _require(request.headers.get("X-Hub-Signature-256", ""), f"sha256={digest.hex()}")
        push = await request.json()
        deploy = json.dumps([push["repository"]["full_name"], push["head_commit"]])
        await self.redis.pipeline().lpush("deploys", deploy).ltrim("deploys", 0, 499).execute()
        return web.Response()

    async def _open_incident(self, group: dict) -> None:
        labels = group["commonLabels"]
        channel = CHANNELS[labels["team"]]
        rate = f"rate:{channel}"
        count, _ = await self.redis.pipeline().incr(rate).expire(rate, 60, nx=True).execute()
        root = await self.slack.chat_postMessage(channel=channel, text=f"Firing: {labels['alertname']}")
        if count <= LOOKS_PER_MINUTE:
            text = await self._ask(
                f"history:{channel}:{root['ts']}", f"Take a first look: {json.dumps(group)}"
            )
            await self.slack.chat_postMessage(channel=channel, thread_ts=root["ts"], text=text)

    async def _ask(self, key: str, prompt: str) -> str:
        turns = await self.redis.lrange(key, 0, -1)
        history = [message for turn in turns for message in ModelMessagesTypeAdapter.validate_json(turn)]
        try:
            result = await self.agent.run(prompt, message_history=history)
        except ModelAPIError:
            return "Sorry, the model is not answering."
        await self.redis.rpush(key, result.new_messages_json())
        return result.output

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)


def _require(given: str, credential: str) -> None:
    if not hmac.compare_digest(given.encode(), credential.encode()):
        raise web.HTTPUnauthorized


async def application() -> web.Application:
    bot = OnCall()
    bolt = AsyncApp(client=bot.slack, signing_secret=os.environ["SLACK_SIGNING_SECRET"])
    bolt.event("app_mention")(bot.answer)
    app = bolt.web_app()
    app.router.add_post("/webhooks/alertmanager", bot.take_alert)
    app.router.add_post("/webhooks/github", bot.take_push)
    return app


port = int(os.environ["PORT"])
web.run_app(
    application(), host="127.0.0.1", port=port, print=None, access_log=None, loop=uvloop.new_event_loop()
)
