"""A running `moonbus console`, and plain requests to it."""

from dataclasses import dataclass

import aiohttp

from tests.support.redis_server import free_port

TOKEN = "token-of-the-tests"


@dataclass
class Answer:
    status: int
    text: str
    headers: object


class Console:
    def __init__(self, process, port):
        self.process = process
        self.url = f"http://127.0.0.1:{port}"

    @classmethod
    async def start(cls, bot, **env):
        port = free_port()
        env = {"MOONBUS_CONSOLE_TOKEN": TOKEN, **env}
        process = await bot.start("console", "--port", port, wait=False, **env)
        await process.logged("The console is at")
        return cls(process, port)

    async def request(self, method, path, *, token=TOKEN, headers=None, **options):
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        async with aiohttp.request(
            method, self.url + path, headers=headers, allow_redirects=False, **options
        ) as response:
            return Answer(response.status, await response.text(), response.headers)

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def post(self, path, **fields):
        return await self.request("POST", path, data=fields)

    async def open(self, page, path="/"):
        """In a browser, by a link with the token."""
        await page.goto(f"{self.url}{path}{'&' if '?' in path else '?'}token={TOKEN}")
