"""Wrong settings are named, routes without a credential are closed, and a stop drains."""

import asyncio
import signal

import pytest

from tests.support import slack_events as slack
from tests.support import webhooks
from tests.support.bot import eventually
from tests.support.redis_server import free_port
from tests.support.webhooks import CREDENTIALS

NO_CREDENTIALS = dict.fromkeys(
    ["SLACK_SIGNING_SECRET", "SLACK_APP_TOKEN", "SLACK_BOT_TOKEN", *CREDENTIALS], ""
)


async def complaint(door, config="", **variables):
    door.bot.write("other.toml", config)
    variables = {"MOONBUS_CONFIG": "other.toml", "PORT": free_port(), **variables}
    result = await door.bot.moonbus("gateway", check=False, **variables)
    assert (result.code, "Traceback" in result.stderr) == (1, False)
    return result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (NO_CREDENTIALS, "SLACK_SIGNING_SECRET is not set"),
        ({"SLACK_APP_TOKEN": "xoxb-mixed-up"}, "SLACK_APP_TOKEN must be an app-level token"),
        ({"SLACK_APP_TOKEN": "xapp-1-revoked"}, "SLACK_APP_TOKEN was refused (invalid_auth)"),
        ({"config": '[slack]\nchannels = ["#ops"]'}, 'slack.channels: "#ops" is not a channel id'),
        ({"config": '[slack]\nuser = ["U0BOB"]'}, 'did you mean "users"'),
    ],
)
async def test_a_wrong_setting_is_named(door, options, message):
    assert message in await complaint(door, **options)


async def test_a_taken_port_is_named(door):
    assert "already in use; change PORT" in await complaint(door, PORT=door.url.rpartition(":")[2])


async def test_one_webhook_credential_opens_its_route_and_no_other(open_door):
    door = await open_door(
        **NO_CREDENTIALS | {"MOONBUS_PAGERDUTY_SECRET": CREDENTIALS["MOONBUS_PAGERDUTY_SECRET"]}
    )
    assert await door.get("/readyz") == (200, "ok\n")
    for route in ("alertmanager", "grafana", "github", "deploy"):
        answer = await webhooks.send(door.url, route, {}, {"Authorization": "Bearer "})
        assert (answer.status, "closed until MOONBUS_" in answer.text) == (401, True)
    assert len(await door.notify("pagerduty", webhooks.incident("incident.triggered"))) == 1


async def test_a_request_in_flight_at_a_stop_is_still_answered(open_door):
    door = await open_door()
    await door.redis.client_pause(1000, all=False)
    sending = asyncio.create_task(door.slack.send(slack.mention("just in time")))

    async def is_waiting_for_redis():
        return sending.done() or (await door.redis.info("clients"))["blocked_clients"]

    await eventually(is_waiting_for_redis)
    assert (await door.process.stop(), (await sending).status) == (0, 200)
    assert [event["text"] for event in await door.events()] == ["just in time"]


async def test_a_reload_meant_for_workers_does_not_end_it(door):
    door.process.signal(signal.SIGHUP)
    await door.process.logged("nothing to reload")
    assert len(await door.deliver(slack.mention("still there?"))) == 1
