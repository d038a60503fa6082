"""One login by itself: what is stored of it, and a server that fails it."""

import asyncio
import json
from urllib.parse import urlsplit

import pytest

from tests.support.bot import ROOT, eventually
from tests.support.oauth_service import open_tracker
from worker.agent.bindings.feature import AgentFeature
from worker.agent.logins.servers import LoginServers
from worker.agent.tools.mcp_listing import Listed
from worker.agent.tools.mcp_table import McpTable
from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.errors import Failure
from worker.core.logins import Link, link_id

GOLDEN = ROOT / "tests/golden/logins-v1.json"
KEY = "the key of the golden sample"
SLOW = Listed("slow", "", {}, read_only=False, idempotent=False)


def account_of(bot, url, key=KEY):
    public = "https://bot.example.com"
    settings = Settings(MOONBUS_NAMESPACE=bot.namespace, MOONBUS_SECRET_KEY=key, MOONBUS_PUBLIC_URL=public)
    bus = Bus(bot.redis, settings)
    bus.scripts.add_actions(AgentFeature.redis_actions)
    return LoginServers({"tracker": McpTable(url=url, oauth="user")}, settings, bus.act).account(
        "tracker", "U1"
    )


async def logged_in(bot, tracker):
    account = account_of(bot, tracker.url)
    link, _ = await account.authorization.begin(Link("tracker", "U1", None))
    outcome = await account.authorization.finish(urlsplit(await tracker.authorize(link, "ann")).query)
    assert outcome.how == "done"
    return account


async def test_a_login_of_format_1_opens_with_its_key_and_no_other(bot):
    sample = json.loads(GOLDEN.read_text())
    await bot.redis.hset(bot.key("logins:user:U1"), mapping=sample["logins:user:U1"])
    account = account_of(bot, sample["url"])
    assert await account.authorization.auth.get_access_token() == sample["access_token"]
    assert [tool.name for tool in await account.known_tools() if not tool.read_only] == ["close_ticket"]
    state = await account.vault.read("link", link_id(sample["state"]))
    assert Link.decode(sample["link"]).query(state) == sample["query"]

    stranger = account_of(bot, sample["url"], "another key")
    assert (await stranger.known_tools(), await stranger.authorization.is_granted()) == (None, False)


async def test_a_call_that_is_cut_off_leaves_no_connection_and_one_that_loses_its_server_is_in_doubt(bot):
    async with open_tracker() as tracker:
        account = await logged_in(bot, tracker)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                cutting = asyncio.create_task(eventually(lambda: tracker.gate.reached))
                cutting.add_done_callback(lambda _: limit.reschedule(0))
                await account.call(SLOW, {})
        await eventually(lambda: not tracker.connections)

        calling = asyncio.create_task(account.call(SLOW, {}))
        await eventually(lambda: tracker.gate.reached == 2)
        for connection in list(tracker.connections):
            connection.transport.abort()
        with pytest.raises(Failure) as caught:
            await calling
        assert caught.value.code == "outcome_unknown"
        tracker.gate.opened.set()
    with pytest.raises(Failure, match="MCP server tracker is down"):
        await account.call(SLOW, {})
    assert await account.log_out() is False
    assert not await bot.redis.keys(bot.key("logins:*"))
