"""What an operator does about logins, and what they are told is missing."""

import asyncio
import re

import aiohttp
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from tests.support.bot import eventually
from tests.support.oauth_service import open_tracker
from worker.agent.tools.mcp_table import tables_in
from worker.core.config.file import Config
from worker.core.errors import SetupError

URL = {"url": "https://tracker.example.com/mcp"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (URL | {"oauth": True}, "mcp.x.oauth: Input should be 'user' or 'shared'"),
        ({"command": "x", "oauth": "user"}, "oauth needs url"),
        (URL | {"scopes": ["read"]}, 'need oauth = "user" or "shared"'),
        (URL | {"oauth": "user", "scopes": ["read write"]}, "one scope in each string"),
        (URL | {"oauth": "user", "client_id": "1"}, "client_id needs issuer"),
        (URL | {"oauth": "user", "headers": {"authorization": "x"}}, "either oauth or an Authorization"),
    ],
)
def test_a_wrong_table_is_one_line(table, message):
    with pytest.raises(SetupError, match=message):
        tables_in(Config(values={"mcp": {"x": table}}))


async def test_check_and_the_worker_name_what_is_missing(bot):
    bot.write("moonbus.toml", '[mcp.tracker]\nurl = "http://127.0.0.1:1/mcp"\noauth = "user"')
    checked, started = await asyncio.gather(
        bot.moonbus("check", check=False), bot.moonbus("worker", check=False)
    )
    assert checked.code == started.code == 1
    for output in (checked.stdout + checked.stderr, started.stderr):
        assert "MOONBUS_SECRET_KEY" in output and "MOONBUS_PUBLIC_URL" in output
        assert "Traceback" not in output


async def start_login(bot, name, **env):
    command = await bot.start("login", name, wait=False, **env)
    return command, (await eventually(lambda: re.search(r"(http\S+)\n", command.output)))[1]


async def findings(bot, **env):
    rows = (await bot.moonbus("doctor", "--json", check=False, **env)).json()
    return {row["check"]: " ".join(map(str, row.values())) for row in rows}


@pytest.mark.slow
async def test_a_shared_login_serves_everybody_until_it_is_ended(desk):
    assert "an operator must run `moonbus login team`" in await desk.answer(desk.person(), "use team_whoami")
    command, link = await start_login(desk.bot, "team")
    await desk.tracker.log_in(link, "robot")
    assert await command.wait() == 0
    assert "Logged in to team; tools offered: 4." in command.output
    desk.bot.processes.remove(command)
    assert await desk.answer(desk.person(), "use team_whoami") == "RESULT robot"
    await desk.bot.send("test.ask", {"id": "alert", "prompt": "use team_whoami"})
    assert await eventually(lambda: desk.bot.stored("answer:alert")) == "RESULT robot"

    desk.model.default = "OK"
    found = await findings(desk.bot)
    assert "the shared login works; tools offered: 4" in found["mcp team"]
    assert f"people log in at {desk.tracker.issuer}" in found["mcp tracker"]
    assert "the gateway answers" in found["logins"]
    assert (await desk.bot.moonbus("logout", "team")).stdout == "Logged out of team.\n"
    assert not desk.tracker.grants.has_tokens("robot")
    assert not desk.slack.whispers
    trail = (await desk.bot.moonbus("audit", "--json")).json()
    assert [(entry["action"], entry["detail"]) for entry in trail] == [("logout", "team"), ("login", "team")]


@pytest.mark.slow
async def test_a_service_without_registration_needs_a_client_and_no_gateway(bot):
    async with open_tracker(registers=False) as tracker:
        table = f'[mcp.team]\nurl = "{tracker.url}"\noauth = "shared"\n'
        bot.write("moonbus.toml", table + '[mcp.down]\nurl = "http://127.0.0.1:1/mcp"\noauth = "shared"')
        bot.env["MOONBUS_SECRET_KEY"] = "a key for this test"
        found = await findings(bot, MOONBUS_PUBLIC_URL="http://127.0.0.1:1")
        assert (
            "create an OAuth app there with the redirect address http://127.0.0.1:1/oauth"
            in found["mcp team"]
        )
        assert "its authorization server was not found" in found["mcp down"]
        assert "does not answer from here" in found["logins"]

        class AnyPort(OAuthClientInformationFull):
            def validate_redirect_uri(self, redirect_uri):  # as RFC 8252 has it for loopback
                return redirect_uri

        secret = {"client_secret": "by-hand-secret", "token_endpoint_auth_method": "client_secret_post"}
        await tracker.grants.register_client(AnyPort(client_id="by-hand", scope="tickets", **secret))
        client = f'issuer = "{tracker.issuer}"\nclient_id = "by-hand"\nclient_secret = "${{TRACKER_APP}}"'
        bot.write("moonbus.toml", table + client)
        command, link = await start_login(bot, "team", TRACKER_APP="by-hand-secret")
        tracker.grants.at_the_browser = "robot"
        async with aiohttp.request("GET", link) as response:
            assert response.status == 200
        assert await command.wait() == 0, command.output
        assert tracker.grants.has_tokens("robot")


@pytest.mark.slow
async def test_forget_removes_and_revokes_a_persons_tokens_and_says_if_it_could_not_revoke(desk):
    mo, ned = await desk.logged_in("mo"), await desk.logged_in("ned")
    await desk.bot.moonbus("forget", "--user", mo, check=False)
    assert not desk.tracker.grants.has_tokens("mo")
    assert await desk.answer(ned, "use whoami") == "RESULT ned"
    result = await desk.bot.moonbus("forget", "--user", ned, check=False, MOONBUS_SECRET_KEY=None)
    assert "were not revoked" in result.stdout
    left = await desk.in_redis()
    assert f"logins:user:{mo}" not in left and f"logins:user:{ned}" not in left and "logins:link" not in left
