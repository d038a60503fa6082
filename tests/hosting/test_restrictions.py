"""TLS with a private authority, a user with the least rights, and few connections."""

import asyncio
import json
import shutil

import pytest

from tests.support import webhooks
from tests.support.bot import ROOT, Bot, eventually
from tests.support.redis_acl import LOGIN, add_user, denials
from tests.support.redis_server import VOLATILE, RedisServer, free_port
from tests.support.redis_tls import Authority
from tests.support.slack_events import SIGNING_SECRET, SlackSender, mention

pytestmark = pytest.mark.slow


async def test_tls_with_a_private_authority_and_client_certificates(tmp_path, jobs):
    authority, stranger, port = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs"), free_port()
    options = authority.server_options(port, asks_clients=True)
    async with RedisServer(tmp_path / "redis", *VOLATILE, *options) as server, Bot(tmp_path, server) as bot:
        url = f"rediss://127.0.0.1:{port}?ssl_certfile={authority.client}"
        refused = await bot.moonbus(
            "status", check=False, REDIS_URL=f"{url}&ssl_ca_certs={stranger.certificate}"
        )
        assert (refused.code, "certificate verify failed" in refused.stderr) == (1, True)
        await bot.moonbus("status", REDIS_URL=f"{url}&ssl_cert_reqs=none")

        bot.env["REDIS_URL"] = f"{url}&ssl_ca_certs={authority.certificate}"
        await jobs.start(bot)
        await jobs.send(1)
        await jobs.assert_done_once(1)


async def test_the_manuals_user_can_do_all_that_moonbus_does_and_no_more(bot, own_redis, slack, model):
    await add_user(own_redis, bot.namespace)
    shutil.copytree(ROOT / "handlers", bot.folder / "handlers", dirs_exist_ok=True)
    bot.env |= {"REDIS_URL": own_redis.url.replace("//", f"//{LOGIN}") + "/0"}
    bot.env["SLACK_SIGNING_SECRET"] = SIGNING_SECRET
    model.default = json.dumps({"claims": []})
    process = await bot.start("dev")
    asked = slack.add(mention("hello"))
    await SlackSender(process.url).send(asked)
    await bot.redis.config_set("maxmemory", 1)
    await bot.idle()
    await bot.redis.config_set("maxmemory", 0)
    assert (len(slack.replies_to(asked)), await bot.dead()) == (1, [])
    for command in ("status", "runs list", "dead list", "releases list", "demo"):
        await bot.moonbus(*command.split())
    await bot.moonbus("test", "handlers/tests/deploy_test.lua", "handlers/tests/reminders_test.lua")
    assert "redis access" not in (await bot.moonbus("doctor", check=False)).stdout
    assert (await process.stop(), await denials(own_redis)) == (0, [])

    for command in (["FLUSHALL"], ["GET", "{other}:x"], ["CONFIG", "GET", "*"], ["SCRIPT", "FLUSH"]):
        assert "no permissions" in await bot.redis.execute_command("ACL", "DRYRUN", "moonbus", *command)


@pytest.mark.parametrize("told", [True, False], ids=["max_connections is set", "only Redis knows"])
async def test_a_burst_gets_through_a_few_connections(bot, own_redis, told):
    bot.write("handlers/scan.lua", 'bus.on("webhook.job", function() store.scan("") store.incr("n") end)')
    bot.env |= webhooks.CREDENTIALS | {"REDIS_URL": own_redis.url + "?max_connections=4" * told}
    gateway, worker = await bot.start("gateway"), await bot.start("worker")
    open_now = (await bot.redis.info("clients"))["connected_clients"]
    await bot.redis.config_set("maxclients", 12 if told else open_now + 1)

    answers = await asyncio.gather(*(webhooks.send(gateway.url, "job", {}) for _ in range(150)))
    assert {answer.status for answer in answers} == {200}
    await bot.idle()
    assert await bot.stored("n") == 150
    assert [line["message"] for line in worker.logs if line["level"] != "info"] == []
    assert ((await bot.redis.info("stats"))["rejected_connections"] == 0) == told
    await eventually(worker.ready)
