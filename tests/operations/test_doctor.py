"""`moonbus doctor` names each fault with its remedy."""

import sys

import pytest
import yaml

from tests.support.bot import ROOT
from tests.support.model import Fault
from tests.support.redis_server import free_port
from tests.support.socket_mode import APP_TOKEN, BOT_TOKEN, SocketSlack
from worker.operations.doctor.slack import SCOPES

slow = pytest.mark.slow


@pytest.fixture
async def api(bot, own_redis, model):
    """Slack, for a bot with nothing wrong."""
    async with SocketSlack() as api:
        api.scopes = list(SCOPES)
        model.default = "OK"
        bot.env |= {
            "MOONBUS_SLACK_API_URL": api.url,
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
        }
        yield api


async def faults(bot, **env):
    """What is not ok, as `status check: message -> remedy`."""
    result = await bot.moonbus("doctor", "--json", check=False, **env)
    found = [each for each in result.json() if each["status"] != "ok"]
    assert all(each["remedy"] for each in found)
    assert (result.code, result.stderr) == (any(each["status"] == "fail" for each in found), "")
    return ["{status} {check}: {message} -> {remedy}".format(**each) for each in found]


def assert_says(found, *expected):
    assert len(found) == len(expected), found
    for line, (start, part) in zip(found, expected, strict=True):
        assert line.startswith(start) and part in line, line


def test_it_asks_for_the_scopes_of_the_manifest():
    manifest = yaml.safe_load((ROOT / "deploy/slack-manifest.yaml").read_text())
    assert set(SCOPES) == set(manifest["oauth_config"]["scopes"]["bot"])


async def test_faults_everywhere_are_all_named_in_one_go(bot, api, model):
    await bot.redis.config_set("maxmemory-policy", "allkeys-lru", "appendonly", "no")
    api.scopes = [scope for scope in SCOPES if scope not in ("chat:write", "files:write")]
    model.default = Fault(401, "Incorrect API key provided.")
    bot.write("moonbus.toml", '[mcp.tracker]\ncommand = "./no-such-server"')
    assert_says(
        await faults(bot, SLACK_APP_TOKEN="xapp-1-revoked"),
        ("fail redis eviction", "set maxmemory-policy noeviction"),
        ("warn redis persistence", "set appendonly yes"),
        ("fail slack scopes: chat:write", "reinstall"),
        ("warn slack scopes: files:write", "slack.upload"),
        ("fail slack events", "connections:write"),
        ("fail model", "check the API key"),
        ("fail mcp tracker", "[mcp.tracker]"),
    )


@slow
async def test_a_sound_setup_passes_and_is_left_as_it_was(bot, api, model):
    server = f'[mcp.example]\ncommand = "{sys.executable}"\nargs = ["{ROOT}/tests/tools/mcp_example.py"]'
    bot.write("moonbus.toml", f'{server}\n[profiles.spare]\nfallback_model = "anthropic:claude-sonnet-4-6"')
    lines = (await bot.moonbus("doctor")).lines
    assert {line.split()[0] for line in lines} == {"ok"}
    assert "tools offered: 5" in lines[-1]
    assert sorted(request.model for request in model.requests) == ["claude-sonnet-4-6", "stand-in"]
    assert await bot.keys() == []


@slow
async def test_nothing_reachable_gives_findings_without_a_secret(bot, api):
    nowhere = f"127.0.0.1:{free_port()}"
    found = await faults(
        bot,
        REDIS_URL=f"redis://:hunter2-password@{nowhere}",
        MOONBUS_SLACK_API_URL=f"http://{nowhere}/api/",
        OPENAI_BASE_URL=f"http://{nowhere}/v1",
    )
    assert_says(
        found,
        ("fail redis", nowhere),
        ("fail slack token", "check the network"),
        ("fail slack events", "check the network"),
        ("fail model", "server is up"),
    )
    assert "hunter2" not in str(found)


@slow
async def test_a_full_redis_a_user_who_cannot_write_and_a_wrong_token_are_named(bot, api, own_redis):
    await bot.redis.execute_command("ACL", "SETUSER", "reader", "on", ">reader-password", "%R~*", "+@all")
    await bot.redis.config_set("maxmemory", 1)
    url = f"redis://reader:reader-password@127.0.0.1:{own_redis.port}"
    assert_says(
        await faults(bot, REDIS_URL=url, SLACK_BOT_TOKEN="xoxb-revoked"),
        ("fail redis memory", "raise maxmemory"),
        ("fail redis access", "may run scripts"),
        ("fail slack token", "invalid_auth"),
    )


@slow
async def test_a_backlog_with_no_worker_is_a_warning(bot, api):
    await bot.send("unheard")
    assert_says(await faults(bot), ("warn queue", "moonbus worker"))
