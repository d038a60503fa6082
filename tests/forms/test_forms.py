"""`slack.form` on a real gateway and worker: a submission counts, or its sender is told why not."""

import asyncio
import json
import signal
import time
from pathlib import Path

import pytest

from tests.support.bot import ROOT, Bot, eventually
from tests.support.model import ModelServer, call
from tests.support.redis_server import VOLATILE, RedisServer
from tests.support.slack import Fault, SlackServer
from tests.support.slack_events import SIGNING_SECRET, USER, SlackSender, mention, reply
from tests.support.slack_office import Office
from tests.support.slack_views import submission
from tests.support.socket_mode import APP_TOKEN, BOT_TOKEN, SocketSlack

pytestmark = pytest.mark.slow

HANDLERS = Path(__file__).with_name("handlers.lua").read_text()
DEFAULTS = {"pods": 3, "region": "eu", "owner": "U0CAROL", "day": "2027-01-04", "dry": True}


class Counter(Office):
    """Its `process` is the gateway."""

    async def ask(self, play="ask"):
        """The message with the button, once its run has parked."""
        self.asked = await self.send(mention(play))
        await self.idle()
        return self.slack.posts[-1]

    async def open(self, card, user=USER):
        opened = len(self.slack.views)
        await self.press(card, "Fill in", user)
        return self.slack.views[opened]

    async def submit(self, view, user=USER, **entered):
        """Slack's objections by field. None if the modal closes."""
        answer = await SlackSender(self.process.url).send(submission(view, user, **entered))
        assert answer.status == 200
        if not answer.text:
            return None
        assert json.loads(answer.text)["response_action"] == "errors"
        return json.loads(answer.text)["errors"]

    async def outcome(self):
        outcome = await eventually(lambda: self.bot.stored("outcome"))
        await self.idle()
        return outcome

    async def stop(self):
        await self.send(reply(self.asked, "stop"))
        await self.idle()


@pytest.fixture(scope="module")
async def shared_counter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    async with (
        RedisServer(folder / "redis", *VOLATILE) as server,  # its own, since a test freezes it
        SlackServer() as slack,
        ModelServer() as model,
        Bot(folder / "project", server) as bot,
    ):
        bot.env |= slack.env() | model.env()
        bot.env |= {"SLACK_SIGNING_SECRET": SIGNING_SECRET, "MOONBUS_LEASE_SECONDS": 5}
        bot.write("handlers/main.lua", HANDLERS)
        gateway, worker = await asyncio.gather(bot.start("gateway"), bot.start("worker"))
        counter = Counter(bot, slack, model, gateway)
        counter.worker, counter.server = worker, server
        yield counter


@pytest.fixture
async def counter(shared_counter):
    counter, bot = shared_counter, shared_counter.bot
    counter.slack.reset()
    await bot.redis.delete(bot.key("store:outcome"), bot.key("slack:updates"))
    yield counter
    await bot.idle()
    assert (await bot.parked(), await bot.dead(), counter.slack.pinged) == (0, [], [])
    assert await bot.leaked_keys() == []


async def test_each_type_of_field_reaches_the_handler_as_its_own_type(counter):
    card = await counter.ask()
    view = await counter.open(card)
    assert "<!" not in json.dumps(view)
    assert "<@" not in json.dumps(view)
    entered = {"service": "<!channel> & <@U0BOB>", "why": "a\nb", "region": "us", "owner": "U0BOB"}
    entered |= {"day": "2028-02-29", "dry": False}
    assert await counter.submit(view, pods="2.5", **entered) is None

    assert await counter.outcome() == {"values": entered | {"pods": 2.5}, "by": {"user": USER}}
    assert "Filled in by Alice (U0ALICE)." in card.text
    assert "U0BOB" not in card.text
    assert (card.buttons, counter.slack.refused) == ({}, [])


async def test_defaults_are_shown_and_an_empty_optional_field_is_nil(counter):
    view = await counter.open(await counter.ask())
    assert [block["block_id"] for block in view["blocks"] if block["optional"]] == ["why", "dry"]
    assert await counter.submit(view, service="api") is None
    assert (await counter.outcome())["values"] == DEFAULTS | {"service": "api"}


async def test_each_invalid_value_is_objected_to_and_can_be_corrected(counter):
    view = await counter.open(await counter.ask())
    wrong = {"service": " ", "why": "x" * 3001, "pods": "1e999", "region": "moon", "day": "2027-02-30"}
    assert (await counter.submit(view, **wrong)).keys() == wrong.keys()
    assert await counter.submit(view, service="api", pods="-7") is None
    assert (await counter.outcome())["values"]["pods"] == -7


async def test_only_the_requester_may_open_or_submit_it_by_default(counter):
    card = await counter.ask()
    await counter.press(card, "Fill in", "U0BOB")
    (note,) = await counter.slack.until(lambda: counter.slack.whispers)
    assert (note.user, "not one of the people" in note.text, counter.slack.views) == ("U0BOB", True, [])
    view = await counter.open(card)
    assert "not one of the people" in (await counter.submit(view, "U0BOB", service="api"))["service"]
    assert "not enabled for you" in (await counter.submit(view, team="T0OTHER", service="api"))["service"]

    await counter.stop()
    assert await counter.outcome() == {"code": "withdrawn"}
    assert "Withdrawn by Alice (U0ALICE)." in card.text
    assert "no longer open" in (await counter.submit(view, service="api"))["service"]


async def test_a_group_is_checked_at_the_submission_and_only_one_of_several_counts(counter):
    slack = counter.slack
    slack.groups["S0OPS"] = [USER, "U0BOB"]
    view = await counter.open(await counter.ask("team"))
    slack.groups["S0OPS"] = ["U0BOB"]
    assert "not one of the people" in (await counter.submit(view, service="api"))["service"]
    slack.fail("usergroups.users.list", Fault(status=503))
    assert "could not look up" in (await counter.submit(view, "U0BOB", service="api"))["service"]

    users = ["U0BOB", "U0CAROL"]
    answers = await asyncio.gather(*(counter.submit(view, user, service=user) for user in users))
    outcome, winner = await counter.outcome(), users.pop(answers.index(None))
    assert (outcome["by"]["user"], outcome["values"]["service"]) == (winner, winner)
    assert "Somebody else" in next(filter(None, answers))["service"]
    assert "You have filled in" in (await counter.submit(view, winner, service="again"))["service"]


async def test_a_modal_that_does_not_open_is_explained_and_a_repeated_click_is_not(counter):
    card, slack = await counter.ask(), counter.slack
    await counter.send(counter.click(card, "Fill in", USER) | {"trigger_id": f"{time.time() - 4:.6f}"})
    await slack.until(lambda: slack.whispers)
    assert "did not open (expired_trigger_id)" in slack.whispers[0].text
    click = counter.click(card, "Fill in", USER)
    await counter.send(await counter.send(click))
    await counter.stop()
    assert (len(slack.views), len(slack.whispers)) == (1, 1)


async def test_a_tool_can_ask(counter):
    counter.model.script(call("scale"), "Done.")
    await counter.submit(await counter.open(await counter.ask("agent")), service="api")
    await counter.slack.until(lambda: counter.slack.posts[0].text == "Done.")
    assert counter.model.requests[-1].results == ["scaled"]


async def test_runs_list_names_the_form_and_cancelling_closes_it(counter):
    card = await counter.ask()
    view = await counter.open(card)
    (run,) = (await counter.bot.moonbus("runs", "list", "--state", "parked", "--json")).json()
    assert run["waits"][0]["name"] == "slack.form"
    assert run["waits"][0]["subject"].startswith("Scale *up* <!here> (service, why")
    await counter.bot.moonbus("runs", "cancel", run["id"])
    assert "no longer open" in (await counter.submit(view, service="api"))["service"]
    await counter.idle()
    assert ("cancelled by an operator" in card.text, "Scale" in card.text, card.buttons) == (True, True, {})


async def test_a_timeout_around_the_form_closes_it_though_the_run_goes_on(counter):
    card = await counter.ask("branch")
    view = await counter.open(card)
    await counter.slack.until(lambda: "ran out of time" in card.text)
    assert "no longer open" in (await counter.submit(view, service="api"))["service"]
    await counter.bot.send("end")


async def test_a_wait_of_format_1_can_be_answered(counter):
    bot, golden = counter.bot, json.loads((ROOT / "tests/golden/form-v1.json").read_text())
    card = await counter.ask()
    run, _, path = card.buttons["Fill in"]["value"].partition("/")
    entry = json.loads(await bot.redis.hget(bot.key(f"journal:{run}"), f"{path}/~wait"))
    await bot.redis.hset(
        bot.key(f"journal:{run}"), f"{path}/~wait", json.dumps(entry | {"r": golden["terms"]})
    )
    view = await counter.open(card, "U0BOB")
    assert await counter.submit(view, "U0BOB", service="api") is None
    assert (await counter.outcome())["values"] == {"service": "api", "region": "eu"}
    await bot.redis.set(bot.key(f"slack:form:{run}/{path}"), json.dumps(golden["receipt"]), ex=60)
    assert "You have filled in" in (await counter.submit(view, "U0CAROL", service="api"))["service"]


async def test_a_late_submission_is_refused_though_no_worker_has_noted_the_timeout(counter):
    card = await counter.ask("hurried")
    view = await counter.open(card)
    counter.worker.signal(signal.SIGSTOP)

    async def is_refused():
        return "no longer open" in (await counter.submit(view))["service"]

    try:
        await eventually(is_refused)
    finally:
        counter.worker.signal(signal.SIGCONT)
    assert await counter.outcome() == {"code": "timeout"}
    assert ("Expired" in card.text, card.buttons) == (True, {})


async def test_while_redis_is_away_the_modal_stays_open_and_says_so(counter):
    view = await counter.open(await counter.ask())
    counter.server.freeze()
    try:
        assert "could not save" in (await counter.submit(view, service="api"))["service"]
    finally:
        counter.server.thaw()
    assert await counter.submit(view, service="api") is None
    assert (await counter.outcome())["values"]["service"] == "api"


async def test_it_is_filled_in_with_no_worker_up_and_ends_once_on_the_code_that_asked(counter):
    bot, slack = counter.bot, counter.slack
    posting = slack.hold("chat.postMessage", took_effect=True)
    await counter.send(mention("ask"))
    await posting.reached.wait()
    await counter.worker.kill()
    assert await counter.submit(await counter.open(slack.posts[0]), service="api") is None

    bot.write("handlers/main.lua", HANDLERS.replace("Scaling", "Shrinking").replace('"service"', '"app"'))
    deployed = await bot.start("worker")
    await counter.outcome()
    assert [post.text for post in slack.posts[1:]] == ["Scaling api 1"]
    assert "Filled in by" in slack.posts[0].text
    await deployed.stop()
    bot.write("handlers/main.lua", HANDLERS + "-- as it was")
    counter.worker = await bot.start("worker")


async def test_the_form_of_a_run_that_dies_is_closed_and_a_retry_asks_again(counter):
    bot, slack = counter.bot, counter.slack
    card = await counter.ask()
    view = await counter.open(card)
    run, _, path = card.buttons["Fill in"]["value"].partition("/")
    journal, names = bot.key(f"journal:{run}"), path.replace("answer", "names")
    entry = await bot.redis.hget(journal, names)
    await bot.redis.hset(journal, names, entry.replace("slack.names", "something.else"))
    await bot.redis.zadd(bot.key("timers"), {f"park:{run}": 0})
    await slack.until(lambda: "because it failed" in card.text)
    assert "no longer open" in (await counter.submit(view, service="api"))["service"]

    await bot.redis.hset(journal, names, entry)
    await bot.moonbus("dead", "retry", "--all")
    again = await slack.until(lambda: slack.posts[-1].buttons and slack.posts[-1])
    assert "made again" in card.text
    assert await counter.submit(await counter.open(again), service="api") is None
    assert (await counter.outcome())["values"]["service"] == "api"


async def test_socket_mode_opens_the_modal_and_carries_objections_in_its_acknowledgement(counter):
    card = await counter.ask()
    async with SocketSlack() as api:
        env = {"MOONBUS_SLACK_API_URL": api.url, "SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
        gateway = await counter.bot.start("gateway", **env)

        async def deliver(payload):
            envelope = await api.peers[0].send(payload, accepts_response_payload=True)
            return (await eventually(lambda: api.acks.get(envelope))).get("payload")

        assert await deliver(counter.click(card, "Fill in", USER)) is None
        (view,) = api.views
        objection = {"response_action": "errors", "errors": {"service": "This needs an answer."}}
        assert await deliver(submission(view)) == objection
        assert await deliver(submission(view, service="api")) is None
        await gateway.stop()
    assert (await counter.outcome())["values"]["service"] == "api"
