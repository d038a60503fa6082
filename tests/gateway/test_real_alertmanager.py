"""The real Alertmanager, on loopback, as the sender."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from tests.support.bot import eventually
from tests.support.programs import program
from tests.support.redis_server import free_port
from tests.support.slack_events import post
from tests.support.webhooks import CREDENTIALS

pytestmark = pytest.mark.slow


@pytest.fixture
async def tell(door, tmp_path):
    """Gives an alert to an Alertmanager that repeats its notifications every second."""
    token = {"authorization": {"credentials": CREDENTIALS["MOONBUS_WEBHOOK_TOKEN"]}}
    hook = {"url": f"{door.url}/webhooks/alertmanager", "send_resolved": True, "http_config": token}
    timing = {"group_wait": "0s", "group_interval": "1s", "repeat_interval": "1s"}
    config = {
        "route": {"receiver": "moonbus", "group_by": ["alertname"], **timing},
        "receivers": [{"name": "moonbus", "webhook_configs": [hook]}],
    }
    (tmp_path / "alertmanager.yml").write_text(json.dumps(config))
    address, log = f"127.0.0.1:{free_port()}", tmp_path / "log"
    with log.open("w") as stderr:
        process = await asyncio.create_subprocess_exec(
            program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={tmp_path}/alertmanager.yml",
            f"--storage.path={tmp_path}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
            stderr=stderr,
        )

    async def tell(instance, *, ended=False):
        alert = {"labels": {"alertname": "DiskFull", "severity": "critical", "instance": instance}}
        if ended:
            alert["endsAt"] = datetime.now(UTC).isoformat()
        answer = await post(
            f"http://{address}/api/v2/alerts", json.dumps([alert]), {"Content-Type": "application/json"}
        )
        assert answer.status == 200, answer

    try:
        await eventually(lambda: "Listening" in log.read_text())
        yield tell
    finally:
        process.terminate()
        await process.wait()


async def test_fire_repeat_and_resolve_are_one_episode(door, tell):
    async def repeats():
        return await door.process.metric('moonbus_deliveries_total{outcome="repeat",source="alertmanager"}')

    async def has_repeated():
        return await repeats() > before

    before = await repeats()
    await tell("db1")
    await eventually(has_repeated)
    [fired] = await door.events()
    await tell("db2")
    [grown] = await eventually(door.events)
    await tell("db1", ended=True)
    await tell("db2", ended=True)
    later = []
    while not later or later[-1]["type"] != "alert.resolved":
        later += await eventually(door.events)

    assert (fired["text"], grown["text"]) == ("DiskFull (1 firing)", "DiskFull (2 firing)")
    assert len({(event["thread"], event["alert"]["episode"]) for event in (fired, grown, *later)}) == 1
    assert later[-1]["alert"]["ended_at"] > fired["alert"]["started_at"]
