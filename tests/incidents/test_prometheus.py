"""The query tool against a real Prometheus on loopback, which scrapes itself."""

import asyncio
import json
import shutil

import aiohttp
import pytest

from tests.support.bot import eventually
from tests.support.model import Answer
from tests.support.redis_server import free_port

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Debian's package prometheus"),
]


@pytest.fixture
async def prometheus(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    job = {"job_name": "self", "scrape_interval": "1s", "static_configs": [{"targets": [address]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    options = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}")
    server = await asyncio.create_subprocess_exec("prometheus", *options, cwd=tmp_path)

    async def has_history():
        try:
            async with aiohttp.request(
                "GET", f"http://{address}/api/v1/query?query=up offset 5s"
            ) as response:
                return response.ok and (await response.json())["data"]["result"]
        except aiohttp.ClientConnectionError:
            return False

    try:
        await eventually(has_history)
        yield address
    finally:
        server.kill()
        await server.wait()


async def results_of(bot, model, *calls):
    bot.ship("prometheus.lua")
    model.script(Answer(calls=[("prometheus_query", arguments) for arguments in calls]), "Done.")
    await bot.run('assert(agent.ask(nil, "Look."))')
    return model.requests[-1].results


async def test_every_kind_of_result_reaches_the_model(bot, model, prometheus):
    config = f'[handlers.prometheus]\nurl = "http://{prometheus}/"\n[http]\nallow = ["{prometheus}"]'
    bot.write("moonbus.toml", config)
    now, course, scalar, matrix, many, none, wrong = await results_of(
        bot,
        model,
        {"query": 'up{job=~"self|a&b=c#"} + 1'},
        {"query": "up", "minutes": 1},
        {"query": "0/0"},
        {"query": "up[1h]"},
        {"query": '{job="self"}'},
        {"query": "absent_metric"},
        {"query": "rate(up"},
    )
    assert json.loads(now) == {"series": [{"labels": {"instance": prometheus, "job": "self"}, "value": "2"}]}
    assert json.loads(course)["series"][0]["values"][-1].endswith(" 1")
    assert json.loads(scalar) == {"value": "NaN"}
    assert len(json.loads(matrix)["series"][0]["values"]) > 1
    assert len(json.loads(many)["series"]) == 20 and json.loads(many)["series_left_out"] > 100
    assert "No series match" in none and "parse error" in wrong

    bot.write("moonbus.toml", config.partition("[http]")[0])
    (refusal,) = await results_of(bot, model, {"query": "up"})
    assert "[http] allow" in refusal
