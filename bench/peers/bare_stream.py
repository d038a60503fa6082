"""The floor for streaming: each POST to this server reads one streamed answer with aiohttp and orjson."""

import os

import orjson
import uvloop
from aiohttp import ClientSession, web

QUESTION = {"model": "stand-in", "stream": True, "messages": [{"role": "user", "content": "Well?"}]}


async def application() -> web.Application:
    session = ClientSession()

    async def read_answer(_request: web.Request) -> web.Response:
        text = ""
        async with session.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=QUESTION) as stream:
            async for line in stream.content:
                if line.startswith(b"data: {") and (choices := orjson.loads(line[6:])["choices"]):
                    text += choices[0]["delta"].get("content", "")
        return web.Response(text=text)

    app = web.Application()
    app.router.add_post("/", read_answer)
    return app


port = int(os.environ["PORT"])
web.run_app(
    application(), host="127.0.0.1", port=port, print=None, access_log=None, loop=uvloop.new_event_loop()
)
