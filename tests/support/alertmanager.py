"""The real Alertmanager on loopback, which notifies a gateway and repeats itself every second."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp

from tests.support.bot import eventually
from tests.support.programs import program
from tests.support.redis_server import free_port
from tests.support.webhooks import CREDENTIALS


@dataclass
class Alertmanager:
    url: str

    async def tell(self, labels, *, ended=False):
        alert = {"labels": labels} | ({"endsAt": datetime.now(UTC).isoformat()} if ended else {})
        async with aiohttp.request("POST", f"{self.url}/api/v2/alerts", json=[alert]) as response:
            assert response.status == 200, await response.text()

    async def get(self, path):
        async with aiohttp.request("GET", f"{self.url}/api/v2/{path}") as response:
            return await response.json()


@asynccontextmanager
async def running_alertmanager(folder, gateway_url, group_by):
    token = {"authorization": {"credentials": CREDENTIALS["MOONBUS_WEBHOOK_TOKEN"]}}
    hook = {"url": f"{gateway_url}/webhooks/alertmanager", "send_resolved": True, "http_config": token}
    timing = {"group_wait": "0s", "group_interval": "1s", "repeat_interval": "1s"}
    config = {
        "route": {"receiver": "moonbus", "group_by": group_by, **timing},
        "receivers": [{"name": "moonbus", "webhook_configs": [hook]}],
    }
    (folder / "alertmanager.yml").write_text(json.dumps(config))
    address, log = f"127.0.0.1:{free_port()}", folder / "log"
    with log.open("w") as stderr:
        process = await asyncio.create_subprocess_exec(
            program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={folder}/alertmanager.yml",
            f"--storage.path={folder}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
            stderr=stderr,
        )
    try:
        await eventually(lambda: "Listening" in log.read_text())
        yield Alertmanager(f"http://{address}")
    finally:
        process.terminate()
        await process.wait()
