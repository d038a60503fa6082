"""The real Alertmanager, on loopback, as the sender."""

import pytest

from tests.support.alertmanager import running_alertmanager
from tests.support.bot import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
async def tell(door, tmp_path):
    labels = {"alertname": "DiskFull", "severity": "critical"}
    async with running_alertmanager(tmp_path, door.url, ["alertname"]) as alertmanager:
        yield lambda instance, **options: alertmanager.tell(labels | {"instance": instance}, **options)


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
