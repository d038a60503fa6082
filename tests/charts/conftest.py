import asyncio
import json
import shutil
import time

import aiohttp
import pytest

from tests.support.bot import eventually
from tests.support.redis_server import free_port

PODS = 300


def _history():
    """An hour that ends with errors at the checkout, and with one of many pods out of memory."""
    now = int(time.time())
    series = {'errors{service="checkout"}': lambda age: 0.01 if age > 300 else 0.2}
    series['errors{service="search"}'] = lambda age: 0.02
    for pod in range(PODS):
        series[f'memory{{pod="p{pod}"}}'] = lambda age, pod=pod: 1e6 * pod + age / 7
    for name, value in series.items():
        yield from (f"{name} {value(age)} {now - age}" for age in range(3720, 0, -60))
    yield "# EOF\n"


@pytest.fixture(scope="package")
async def prometheus(tmp_path_factory):
    """The address of a real one on loopback, which has that history and scrapes itself."""
    if not shutil.which("prometheus"):
        pytest.skip("needs Debian's package prometheus")
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    job = {"job_name": "self", "scrape_interval": "1s", "static_configs": [{"targets": [address]}]}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    (folder / "history").write_text("\n".join(_history()))
    backfill = ("promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "data")
    assert await (await asyncio.create_subprocess_exec(*backfill, cwd=folder)).wait() == 0
    options = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}")
    server = await asyncio.create_subprocess_exec("prometheus", *options, cwd=folder)

    async def has_scraped():
        try:
            async with aiohttp.request(
                "GET", f"http://{address}/api/v1/query?query=up offset 5s"
            ) as response:
                return response.ok and (await response.json())["data"]["result"]
        except aiohttp.ClientConnectionError:
            return False

    try:
        await eventually(has_scraped)
        yield address
    finally:
        server.kill()
        await server.wait()
