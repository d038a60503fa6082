"""The gateway and the workers reach Slack through the environment's proxy. Each stand-in is its own."""

import pytest
from yarl import URL

from tests.support.bot import eventually
from tests.support.slack import BOT_TOKEN
from tests.support.slack_events import CHANNEL
from tests.support.socket_mode import APP_TOKEN, SocketSlack
from worker.core.proxy import proxy_for

FAR_AWAY = "http://slack.invalid/api/"
"""No such host can exist, so only the test's proxy can reach it."""


@pytest.fixture(autouse=True)
def no_proxy_so_far(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def test_socket_mode_goes_through_the_proxy_whatever_netrc_says(bot):
    bot.write("netrc", "default login anonymous password unused\n")
    bot.env |= {"MOONBUS_SLACK_API_URL": FAR_AWAY, "SLACK_BOT_TOKEN": BOT_TOKEN, "NETRC": "netrc"}
    async with SocketSlack() as api:
        await bot.start("gateway", SLACK_APP_TOKEN=APP_TOKEN, HTTP_PROXY=api.address)
        await eventually(lambda: len(api.peers) == 2)


async def test_a_post_goes_through_the_proxy(bot, slack):
    bot.write("handlers/main.lua", f'bus.on("go", function() slack.post("{CHANNEL}", "through") end)')
    await bot.send("go")
    await bot.burst(MOONBUS_SLACK_API_URL=FAR_AWAY, HTTP_PROXY=slack.url)
    assert [post.text for post in slack.posts] == ["through"]


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({}, None),
        ({"HTTPS_PROXY": "proxy:3128", "ALL_PROXY": "http://other"}, "http://proxy:3128"),
        ({"HTTP_PROXY": "http://proxy"}, None),
        ({"ALL_PROXY": "http://proxy"}, "http://proxy"),
        ({"ALL_PROXY": "socks5://proxy"}, None),
        ({"HTTPS_PROXY": "http://proxy", "NO_PROXY": "localhost, .invalid"}, None),
    ],
)
def test_the_variables_choose_the_proxy(variables, proxy, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(URL("https://slack.invalid/api/")) == proxy
