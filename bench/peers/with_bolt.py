"""The usual way to write this bot: Bolt, a pydantic-ai `Agent`, and history in Redis.

With `TUNED=1` it has what an expert would add: aiohttp for the model, and one session for Slack.
"""

import os

import openai
import uvloop
from aiohttp import ClientSession, web
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from redis.asyncio import Redis
from slack_bolt.async_app import AsyncApp, AsyncSay
from slack_sdk.web.async_client import AsyncWebClient

TUNED = bool(os.environ.get("TUNED"))


async def application() -> web.Application:
    redis = Redis.from_url(os.environ["REDIS_URL"])
    client = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient() if TUNED else None)
    model = OpenAIChatModel("stand-in", provider=OpenAIProvider(openai_client=client))
    agent = Agent(model, instructions="You are an assistant to an engineering team.")
    slack = AsyncWebClient(
        os.environ.pop("SLACK_BOT_TOKEN"),
        os.environ["MOONBUS_SLACK_API_URL"],
        session=ClientSession() if TUNED else None,
    )
    app = AsyncApp(client=slack, signing_secret=os.environ["SLACK_SIGNING_SECRET"])

    @app.event("app_mention")
    async def answer(event: dict[str, str], say: AsyncSay) -> None:
        thread = event.get("thread_ts", event["ts"])
        key = f"history:{event['channel']}:{thread}"
        turns = await redis.lrange(key, 0, -1)
        history = [message for turn in turns for message in ModelMessagesTypeAdapter.validate_json(turn)]
        result = await agent.run(event["text"], message_history=history)
        await redis.rpush(key, result.new_messages_json())
        await say(result.output, thread_ts=thread)

    return app.web_app()


port = int(os.environ["PORT"])
web.run_app(
    application(), host="127.0.0.1", port=port, print=None, access_log=None, loop=uvloop.new_event_loop()
)
