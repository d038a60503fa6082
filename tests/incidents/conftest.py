import json
import re
import secrets
import shutil
from dataclasses import dataclass

import pytest

from tests.support import slack_events, webhooks
from tests.support.bot import ROOT, Bot, Process
from tests.support.model import ModelServer
from tests.support.slack import SlackServer

CONFIG = """
[handlers.incidents]
quiet_seconds = 0.05
threads_per_minute = 1000
digest = false
channels = { secret = "C0SECRET" }
alertmanager = "http://127.0.0.1:1"
adopt = [
  { channel = "C0ALERTS", bot = "Sentry", resolved = "Issue resolved" },
  { channel = "C0ALERTS", bot = "Datadog", resolved = "^Recovered" },
  { channel = "C0ALERTS", bot = "AWS Chatbot", resolved = ":white_check_mark:" },
]
"""

TOOLS = """
local function tool(name, options)
  options.name, options.run = name, function() return name .. " says 97%" end
  agent.tool(options)
end
tool("disk_usage", { read_only = true })
tool("read_payroll", { read_only = true, approval = true })
tool("wipe_disk", {})
"""


def lines_of(seen):
    """The messages in a request for notes."""
    return [json.loads(line) for line in seen.prompt.partition("New messages:\n")[2].split("\n")]


def scribe(seen):
    """A model that makes a claim of each message like "impact: all down", and sees nothing else."""
    if "New messages:" not in seen.prompt:
        return "Nothing stands out."
    found = (
        (line["id"], re.fullmatch(r"([a-z_]+): (.*)", line["text"], re.DOTALL)) for line in lines_of(seen)
    )
    return json.dumps({"claims": [{"kind": m[1], "text": m[2], "sources": [id]} for id, m in found if m]})


@dataclass
class Team:
    """The shipped bot between the stand-ins, and what people and alert sources do to it."""

    bot: Bot
    slack: SlackServer
    model: ModelServer
    process: Process
    alert_name: str = ""
    scribe = staticmethod(scribe)
    lines_of = staticmethod(lines_of)

    async def hook(self, route, payload, headers=None):
        assert (await webhooks.send(self.process.url, route, payload, headers)).status == 200
        await self.bot.idle()

    async def alert(self, *members, route="alertmanager", labels=None, **fields):
        labels = {"alertname": self.alert_name, "severity": "critical", **(labels or {})}
        fields = {"groupKey": json.dumps(labels), "commonLabels": labels, "groupLabels": {}, **fields}
        await self.hook(route, webhooks.group(*members, **fields))

    async def fire(self, *members, **fields):
        """Returns the new incident's root."""
        before = len(self.slack.posts)
        await self.alert(*members, **fields)
        return self.slack.posts[before]

    async def send(self, payload):
        await self.deliver(payload)
        await self.bot.idle()
        return payload

    async def say(self, root, text, **fields):
        return await self.send(self.slack.add(slack_events.message(text, **_in(root), **fields)))

    async def ask(self, root, text, **fields):
        return await self.send(self.slack.add(slack_events.mention(text, **_in(root), **fields)))

    def click(self, post, label, user=slack_events.USER):
        button, url = post.buttons[label], self.slack.response_url(secrets.token_hex(4))
        where = {"user": user, "channel": post.channel, "response_url": url}
        return slack_events.click(button["action_id"], button["value"], dict(post.raw), **where)

    async def deliver(self, payload):
        """Unlike `send`, this does not wait for what follows."""
        assert (await slack_events.SlackSender(self.process.url).send(payload)).status == 200

    async def shows(self, text):
        return await self.slack.until(
            lambda: next((post for post in self.slack.posts if text in post.text), None)
        )


def _in(root):
    return {"channel": root.channel, "thread_ts": root.ts} if root else {}


async def _team(folder, redis_server, config):
    async with Bot(folder, redis_server) as bot, SlackServer() as slack, ModelServer() as model:
        shutil.copytree(ROOT / "handlers", folder / "handlers", dirs_exist_ok=True)
        bot.write("moonbus.toml", config)
        bot.write("handlers/tools.lua", TOOLS)
        bot.env |= slack.env() | model.env() | webhooks.CREDENTIALS
        bot.env |= {"MOONBUS_INCIDENT_CHANNEL": "C0OPS", "SLACK_SIGNING_SECRET": slack_events.SIGNING_SECRET}
        yield Team(bot, slack, model, await bot.start("dev"))


@pytest.fixture(scope="package")
async def shared_team(tmp_path_factory, redis_server):
    async for team in _team(tmp_path_factory.mktemp("incidents"), redis_server, CONFIG):
        yield team


@pytest.fixture
async def team(shared_team):
    team = shared_team
    team.slack.reset()
    team.slack.updates_per_minute = 1000
    team.model.reset()
    team.model.default = scribe
    team.alert_name = f"Alert{secrets.token_hex(4)}"
    yield team
    await _settled(team)
    assert await team.bot.dead() == []
    assert not team.model.rejected and not team.slack.pinged


async def _settled(team):
    """A live summary that is still due must not land in the next test."""
    await team.bot.redis.delete(team.bot.key("timers"), team.bot.key("timed"))
    await team.bot.idle()


@pytest.fixture
async def default_team(tmp_path, redis_server):
    """A bot of its own, with no config file to speak of."""
    async for team in _team(tmp_path, redis_server, ""):
        team.model.default = scribe
        yield team


@pytest.fixture(name="scribe")
def scribe_fixture():
    return scribe
