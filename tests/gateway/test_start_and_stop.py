"""Wrong settings are named, routes without a credential are closed, and a stop drains."""

import asyncio
import re

import pytest

from tests.support import slack_events as slack
from tests.support import webhooks
from tests.support.door import free_port, until
from tests.support.webhooks import CREDENTIALS
from worker.bus.client import Bus
from worker.core.errors import SetupError
from worker.core.settings import Settings
from worker.gateway.service import Gateway

NO_CREDENTIALS = dict.fromkeys(
    ["SLACK_SIGNING_SECRET", "SLACK_APP_TOKEN", "SLACK_BOT_TOKEN", *CREDENTIALS], ""
)


@pytest.fixture
def serve(door, monkeypatch, tmp_path):
    async def serve(config="", **variables):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "moonbus.toml").write_text(config)
        for name, value in (door.env | {"SLACK_APP_TOKEN": "", "PORT": str(free_port())} | variables).items():
            monkeypatch.setenv(name, value)
        settings = Settings.load()
        await Gateway(settings, Bus(door.redis, settings)).serve(asyncio.Event())

    return serve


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
async def test_a_wrong_setting_is_named(serve, options, message):
    with pytest.raises(SetupError, match=re.escape(message)):
        await serve(**options)


async def test_a_taken_port_is_named(serve, door):
    with pytest.raises(SetupError, match="already in use; change PORT"):
        await serve(PORT=door.env["PORT"])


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

    await until(is_waiting_for_redis)
    door.process.terminate()
    assert ((await sending).status, await door.process.wait()) == (200, 0)
    assert [event["text"] for event in await door.events()] == ["just in time"]
