"""A sample's project between the stand-ins: what both making a sample and going on from it need."""

import json
import re
import shutil
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.support import slack_events, webhooks
from tests.support.bot import Bot
from tests.support.model import Answer, ModelServer, call
from tests.support.slack import SlackServer

ALICE, BOB, CAROL = "U0ALICE", "U0BOB", "U0CAROL"
SUMMARY = "They agreed on Tuesday."


def report(seen):
    """An answer that quotes each tool result of its turn."""
    results = [message["text"] for message in turn_of(seen) if message["role"] == "tool"]
    return Answer("Done: " + "; ".join(results), output_tokens=1)


def look_and_restart(service):
    steps = (Answer(calls=[(tool, {"service": service})], output_tokens=10) for tool in ("look", "restart"))
    return [*steps, report]


def read_second_page(seen):
    return call("read_result", id=re.search(r"result-\w+", seen.texts("tool")[0])[0], page=2)


def wait_for_child(seen):
    return call("wait_for_done", id=json.loads(seen.results[0])["id"])


PLAYS = {
    "greeting": ["Hello."],
    "streamed": look_and_restart("api"),
    "hooked": look_and_restart("cache"),
    "scripted": look_and_restart("search"),
    "withdrawn": look_and_restart("billing"),
    "delegating": [call("delegate"), report],
    "helper-greeting": ["The helper is ready."],
    "helper": look_and_restart("queue"),
    "parent": [call("spawn_agent", prompt="[child]"), wait_for_child, lambda seen: seen.results[0]],
    "child": look_and_restart("db"),
    "crashed": [call("look", service="dns"), report],
    "logs": [call("read_logs"), "The log is long."],
    "page": [read_second_page, lambda seen: "It ends with " + seen.results[0][-60:]],
    "forgetful": ["Noted."],
    "sleeping": ["Good night."],
    "failing": ["So far so good."],
    "costly": [Answer("That was dear.", input_tokens=1_000_000)],
    "queued": [lambda seen: "Answer to " + seen.prompt.rpartition("] ")[2]],
}
"""The model's steps in a turn whose prompt has `[name]`."""


def turn_of(seen):
    """The messages after the latest prompt."""
    start = max(index for index, message in enumerate(seen.messages) if message["role"] == "user")
    return seen.messages[start + 1 :]


def place_of(seen):
    """The play that a request belongs to, or None, and how many steps its turn has behind it."""
    names = [name for name in re.findall(r"\[([a-z-]+)\]", seen.prompt) if name in PLAYS]
    is_play = names and not seen.system.startswith("Summarise")
    return names[-1] if is_play else None, sum(message["role"] == "assistant" for message in turn_of(seen))


def answer(seen):
    play, step = place_of(seen)
    if play:
        return PLAYS[play][step]
    if "New messages:" in seen.prompt:
        return claims_in(seen.prompt)
    return SUMMARY if seen.system.startswith("Summarise") else "Nothing stands out."


def claims_in(prompt):
    """For an incident's notes: a claim for each message like "impact: all down"."""
    lines = [json.loads(line) for line in prompt.partition("New messages:\n")[2].split("\n")]
    found = [(line["id"], *line["text"].split(": ", 1)) for line in lines if ": " in line["text"]]
    return json.dumps({"claims": [{"kind": kind, "text": text, "sources": [id]} for id, kind, text in found]})


class Model(ModelServer):
    def __init__(self, first_number):
        super().__init__()
        self._issued = first_number  # tool call ids must differ from those in stored conversations
        self.default = answer

    def asked(self, play):
        return [seen for seen in self.requests if place_of(seen)[0] == play]

    def steps(self, play):
        """Which steps of a play were requested, counted from 0."""
        return [place_of(seen)[1] for seen in self.asked(play)]


class Slack(SlackServer):
    def __init__(self):
        super().__init__()
        self.groups["S0ONCALL"] = [ALICE, BOB]
        self.updates_per_minute = 1000

    @property
    def address(self):
        return self.url.removeprefix("http://")

    def dump(self):
        return [{"channel": message.channel, **message.raw} for message in self._messages.values()]

    def load(self, messages):
        for raw in messages:
            message = self._keep(raw["channel"], dict(raw))
            if message.is_ours:
                self.posts.append(message)


class World:
    def __init__(self, bot, slack, model, deploys):
        self.bot, self.slack, self.model = bot, slack, model
        self.deploys = deploys
        """The requests that started one."""
        self.gateway = None

    async def deliver(self, payload):
        assert (await slack_events.SlackSender(self.gateway.url).send(payload)).status == 200
        return payload

    async def say(self, payload):
        return await self.deliver(self.slack.add(payload))

    async def press(self, card, label, user):
        button, url = card.buttons[label], self.slack.response_url(card.ts)
        await self.deliver(
            slack_events.click(button["action_id"], button["value"], card.raw, user=user, response_url=url)
        )

    async def alert(self, status):
        payload = webhooks.group(webhooks.member(status=status))
        assert (await webhooks.send(self.gateway.url, "alertmanager", payload)).status == 200


def deploy_service(deploys):
    async def start(request):
        deploys.append(await request.json())
        return web.json_response({"id": 7})

    async def poll(_request):
        return web.json_response({"status": "succeeded"})

    app = web.Application()
    app.add_routes([web.post("/deploys", start), web.get("/deploys/7", poll)])
    return Server(app)


@asynccontextmanager
async def open_world(sample, folder, redis_server, *, first_call=0, quiet=False):
    """A copy of the project in the folder `sample`, with no process started yet."""
    deploys = []
    async with (
        Slack() as slack,
        Model(first_call) as model,
        deploy_service(deploys) as service,
        Bot(folder, redis_server, quiet=quiet) as bot,
    ):
        shutil.copytree(sample / "handlers", folder / "handlers", dirs_exist_ok=True)
        shutil.copy(sample / "sample.lua", folder / "handlers")
        shutil.copy(sample / "triage.lua", folder)
        shutil.copy(sample / "moonbus.toml", folder)
        bot.env |= slack.env() | model.env() | webhooks.CREDENTIALS
        bot.env |= {
            "SLACK_SIGNING_SECRET": slack_events.SIGNING_SECRET,
            "MOONBUS_INCIDENT_CHANNEL": slack_events.CHANNEL,
            "DEPLOY_SERVICE": f"127.0.0.1:{service.port}",
            "SAMPLE_HOOKS": "yes",
            "SAMPLE_MENDED": "yes",
        }
        yield World(bot, slack, model, deploys)
