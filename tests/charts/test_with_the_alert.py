"""The shipped bot charts an alert from a real Prometheus."""

import io
import secrets
import shutil
from dataclasses import dataclass
from urllib.parse import quote_plus

import pytest
from PIL import Image

from tests.support import webhooks
from tests.support.bot import ROOT, Bot, Process
from tests.support.model import ModelServer
from tests.support.slack import Fault, Hold, SlackServer

pytestmark = pytest.mark.slow

FIRST_COLOUR, SECOND_COLOUR, TENTH_COLOUR = (31, 119, 180), (255, 127, 14), (23, 190, 207)


@dataclass
class Setup:
    bot: Bot
    slack: SlackServer
    gateway: Process
    worker: Process

    async def fire(self, expression, **labels):
        labels["alertname"] = f"Alert{secrets.token_hex(4)}"
        link = f"http://prometheus.invalid:9090/graph?g0.expr={quote_plus(expression)}&g0.tab=1"
        member = webhooks.member(labels=labels, generatorURL=link)
        group = webhooks.group(member, groupKey=labels["alertname"], commonLabels=labels, groupLabels={})
        assert (await webhooks.send(self.gateway.url, "alertmanager", group)).status == 200

    async def chart(self):
        await self.bot.idle()
        (file,) = (file for file in self.slack.files.values() if "channel" in file)
        assert file["thread_ts"] == self.slack.posts[0].ts
        return Image.open(io.BytesIO(file["content"])).convert("RGB")

    def said(self, words):
        return any(words in post.text for post in self.slack.posts)


@pytest.fixture(scope="module")
async def shared(tmp_path_factory, redis_server, prometheus):
    folder = tmp_path_factory.mktemp("charts")
    async with Bot(folder, redis_server) as bot, SlackServer() as slack, ModelServer() as model:
        shutil.copytree(ROOT / "handlers", folder / "handlers", dirs_exist_ok=True)
        config = f'[handlers.prometheus]\nurl = "http://{prometheus}"\n[http]\nallow = ["{prometheus}"]'
        bot.write("moonbus.toml", config)
        bot.env |= slack.env() | model.env() | webhooks.CREDENTIALS
        bot.env |= {"MOONBUS_INCIDENT_CHANNEL": "C0OPS", "MOONBUS_LEASE_SECONDS": 3}
        model.default = "Nothing stands out."
        yield Setup(bot, slack, await bot.start("gateway"), await bot.start("worker"))


@pytest.fixture
async def setup(shared):
    shared.slack.reset()
    yield shared
    assert await shared.bot.dead() == []


def columns_with(image, colour):
    """As shares of the width."""
    pixels = image.load()
    return [
        x / image.width
        for x in range(image.width)
        if any(pixels[x, y] == colour for y in range(image.height))
    ]


async def test_the_chart_shows_the_alerts_series_from_before_it_crossed(setup):
    await setup.fire("errors > 0.05", service="checkout")
    image = await setup.chart()
    assert len(columns_with(image, FIRST_COLOUR)) > 0.8 * image.width
    assert not columns_with(image, SECOND_COLOUR)


async def test_of_more_series_than_one_answer_may_hold_ten_are_drawn(setup):
    await setup.fire("memory > 2.9e+08")
    assert columns_with(await setup.chart(), TENTH_COLOUR)


async def test_the_first_look_does_not_wait_for_the_chart_and_a_crash_shares_it_once(setup):
    setup.slack.fail("files.completeUploadExternal", hold := Hold(took_effect=True))
    await setup.fire("errors > 0.05")
    await hold.reached.wait()
    await setup.slack.until(lambda: setup.said("Nothing stands out."))
    journals = [
        await setup.bot.redis.hvals(setup.bot.key(key))
        for key in await setup.bot.keys()
        if key.startswith("journal:")
    ]
    assert 0 < len(str(journals)) < len(setup.slack.calls["upload"][0].arguments["content"])
    await setup.worker.kill()
    setup.worker = await setup.bot.start("worker")
    await setup.chart()
    assert len(setup.slack.calls["upload"]) == len(setup.slack.calls["files.completeUploadExternal"]) == 1


@pytest.mark.parametrize(
    ("expression", "words"),
    [("errors > 0", "missing_scope"), ("absent_metric > 1", "no data"), ("a{ > 1", "parse error")],
)
async def test_what_costs_the_chart_is_said_and_costs_nothing_else(setup, expression, words):
    setup.slack.fail("files.getUploadURLExternal", Fault("missing_scope"))
    await setup.fire(expression)
    await setup.bot.idle()
    assert setup.said("No chart") and setup.said(words) and setup.said("Nothing stands out.")
