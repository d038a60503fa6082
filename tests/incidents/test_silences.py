"""Silences in the real Alertmanager, and the escalation of what it sends."""

import asyncio
import shutil
from dataclasses import dataclass

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.incidents.conftest import Team
from tests.support import slack_events, webhooks
from tests.support.alertmanager import Alertmanager, running_alertmanager
from tests.support.bot import ROOT, Bot, Process, eventually
from tests.support.model import ModelServer
from tests.support.slack import SlackServer

pytestmark = pytest.mark.slow

CONFIG = """
[handlers.incidents]
alertmanager = "http://{address}"
escalate_to = "S0ONCALL"
escalate_minutes = 0.01

[http]
allow = ["{address}"]
"""


class Relay:
    """Passes calls on to Alertmanager, and can keep the answer to a new silence from the worker."""

    def __init__(self):
        self.url = None
        self.withholds = False
        self.withheld = asyncio.Event()

    async def serve(self, request):
        sent = {"data": await request.read(), "headers": {"Content-Type": "application/json"}}
        async with aiohttp.request(request.method, self.url + request.raw_path, **sent) as answer:
            body = await answer.read()
        if self.withholds and request.method == "POST":
            self.withholds = False
            self.withheld.set()
            await asyncio.Event().wait()
        return web.Response(status=answer.status, body=body, content_type="application/json")


@dataclass
class Site:
    team: Team
    alertmanager: Alertmanager
    relay: Relay
    worker: Process

    async def fire(self, **labels):
        """Returns the root of the alert's incident."""
        before = len(self.team.slack.posts)
        await self.alertmanager.tell(labels)
        posts = self.team.slack.posts
        root = await self.team.slack.until(lambda: next((p for p in posts[before:] if not p.thread_ts), None))
        await self.team.bot.idle()  # the incident is saved only after its root is posted
        return root

    async def silences(self, name):
        everyone = await self.alertmanager.get("silences")
        return [each for each in everyone if any(matcher["value"] == name for matcher in each["matchers"])]


@pytest.fixture(scope="module")
async def site(tmp_path_factory, redis_server):
    folder, relay, app = tmp_path_factory.mktemp("silences"), Relay(), web.Application()
    app.router.add_route("*", "/{path:.*}", relay.serve)
    async with (
        Server(app) as server,
        Bot(folder, redis_server) as bot,
        SlackServer() as slack,
        ModelServer() as model,
    ):
        shutil.copytree(ROOT / "handlers", folder / "handlers", dirs_exist_ok=True)
        bot.write("moonbus.toml", CONFIG.format(address=f"127.0.0.1:{server.port}"))
        bot.env |= slack.env() | model.env() | webhooks.CREDENTIALS | {"MOONBUS_LEASE_SECONDS": 3}
        bot.env |= {"MOONBUS_INCIDENT_CHANNEL": "C0OPS", "SLACK_SIGNING_SECRET": slack_events.SIGNING_SECRET}
        model.default = "Nothing stands out."
        gateway, worker = await asyncio.gather(bot.start("gateway"), bot.start("worker"))
        async with running_alertmanager(folder, gateway.url, ["alertname", "service"]) as alertmanager:
            relay.url = alertmanager.url
            yield Site(Team(bot, slack, model, gateway), alertmanager, relay, worker)
        assert await bot.dead() == []


async def test_an_alert_that_nobody_acknowledges_notifies_the_group_and_nobody_else(site):
    root = await site.fire(alertname="Ignored <!channel>")
    escalation = await site.team.shows("has not been acknowledged")
    assert escalation.thread_ts == root.ts
    assert ["S0ONCALL" in pinged for pinged in site.team.slack.pinged] == [True]


async def test_a_silence_covers_its_group_alone_and_can_be_lengthened_and_ended(site):
    team, odd = site.team, 'a"b\\ .*|{x},\nü'
    root = await site.fire(alertname="DiskFull", service=odd)
    await site.fire(alertname="DiskFull", service="other")
    await site.fire(alertname="QueueStuck", service=odd)
    await asyncio.gather(*(team.send(team.click(root, "Silence", user)) for user in ("U0ALICE", "U0BOB")))

    (silence,) = await site.silences("DiskFull")
    alerts = await site.alertmanager.get("alerts")
    hidden = [alert["labels"] for alert in alerts if silence["id"] in alert["status"]["silencedBy"]]
    assert hidden == [{"alertname": "DiskFull", "service": odd}]
    assert silence["createdBy"] in ("Alice", "Bob") and "silenced until" in root.text
    assert "already silenced" in team.slack.whispers[0].text

    await team.ask(root, "silence 2d")
    (longer,) = await site.silences("DiskFull")
    assert longer["id"] == silence["id"] and longer["endsAt"] > silence["endsAt"]
    await team.ask(root, "unsilence")
    assert [each["status"]["state"] for each in await site.silences("DiskFull")] == ["expired"]
    assert "silenced" not in root.text


async def test_a_worker_that_is_killed_before_it_hears_the_answer_makes_one_silence(site):
    team, root = site.team, await site.fire(alertname="Killed")
    site.relay.withholds = True
    await team.deliver(team.click(root, "Silence"))
    await eventually(site.relay.withheld.is_set)
    await team.deliver(team.click(root, "Acknowledge"))
    await team.slack.until(lambda: "acknowledged by" in root.text)  # a slow Alertmanager does not hold it up
    await site.worker.kill()
    site.worker = await team.bot.start("worker")
    await team.slack.until(lambda: "silenced until" in root.text)
    await team.bot.idle()

    assert len(await site.silences("Killed")) == 1
    assert sum("Silenced until" in reply.text for reply in team.slack.replies_to(root)) == 1
