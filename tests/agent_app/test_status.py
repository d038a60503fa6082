"""Slack's own status and stop button, for an app that is declared an agent."""

import copy
import json

import pytest
import yaml

from tests.support.bot import ROOT
from tests.support.model import Hold, call, quota
from tests.support.slack import Fault, rate_limit
from tests.support.slack_events import USER, SlackSender, direct_message, mention
from tests.support.slack_office import card_in
from tests.support.slack_sessions import MANIFEST, stop_button
from worker.bus.client import Bus
from worker.core.config.settings import Settings

pytestmark = pytest.mark.slow

SET_STATUS = "agents.sessions.setStatus"


@pytest.fixture
def slack(app):
    app.slack.declare_an_agent()
    return app.slack


async def shows(slack, root, status):
    await slack.until(lambda: slack.statuses[root["event"]["ts"]][-1:] == [status])
    return slack.statuses[root["event"]["ts"]]


async def press(app, payload):
    assert (await SlackSender(app.process.url).send(payload)).status == 200


async def working(app, text="why?", then="Done.", write=mention):
    """A turn that Slack shows as processing, and what lets it go on."""
    app.model.script(hold := Hold(then))
    asked = await app.send(write(text))
    await hold.reached()
    await shows(app.slack, asked, "processing")
    return asked, hold


def test_the_agents_manifest_is_the_ordinary_one_and_three_things_more():
    expected = copy.deepcopy(MANIFEST)
    agents = yaml.safe_load((ROOT / "deploy/slack-agent-manifest.yaml").read_text())
    expected["features"]["agent_view"] = {"agent_description": MANIFEST["display_information"]["description"]}
    agents["oauth_config"]["scopes"]["bot"].remove("assistant:write")
    agents["settings"]["event_subscriptions"]["bot_events"].remove("agent_session_stopped")
    assert agents == expected


async def test_an_ordinary_app_sets_no_status(app):
    app.model.script("Done.")
    await app.send(mention("why?"))
    await app.idle()
    assert ([post.text for post in app.slack.posts], app.slack.calls[SET_STATUS]) == (["Done."], [])


@pytest.mark.parametrize("ending", ["Done.", quota()], ids=["answer", "failure"])
async def test_a_thread_is_processing_until_its_turn_has_said_its_last_word(app, slack, ending):
    asked, hold = await working(app, then=ending)
    hold.release()
    await app.idle()
    assert await shows(slack, asked, "active") == ["processing", "active"]
    assert slack.calls["chat.update"][-1].time < slack.calls[SET_STATUS][-1].time


async def test_a_parked_turn_keeps_its_thread_suspended_while_others_come_and_go(app, slack):
    asked, hold = await working(app, then=call("guarded"))
    hold.release()
    card = await card_in(slack)
    await shows(slack, asked, "suspended")
    for go_on in (
        lambda: app.send(mention("meanwhile", thread_ts=asked["event"]["ts"], user="U0BOB")),
        lambda: app.press(card, "Approve", USER),
    ):
        app.model.script(hold := Hold("Done."))
        await go_on()
        await shows(slack, asked, "processing")
        hold.release()
        await app.idle()
    assert await shows(slack, asked, "active") == ["processing", "suspended"] * 2 + ["processing", "active"]


async def test_a_timeout_that_ends_a_parked_turn_ends_its_status(app, slack):
    app.model.script(call("guarded"))
    asked = await app.send(mention("hurried"))
    await shows(slack, asked, "suspended")
    await shows(slack, asked, "active")


@pytest.mark.parametrize("how", ["dead", "cancelled while running", "cancelled while parked"])
async def test_a_run_that_does_not_end_well_ends_its_status(app, slack, how):
    is_parked = how.endswith("parked")
    asked, hold = await working(app, "faulty", call("guarded" if is_parked else "look"))
    if not how.endswith("running"):
        hold.release()
        await app.idle()
    if how == "dead":
        await app.bot.moonbus("dead", "drop", "--all")
    else:
        state = "parked" if is_parked else "running"
        (run,) = (await app.bot.moonbus("runs", "list", "--json", "--state", state)).json()
        await app.bot.moonbus("runs", "cancel", run["id"])
    await shows(slack, asked, "active")


async def test_the_status_ends_after_a_crash(app, slack):
    asked, _ = await working(app)
    await app.process.kill()
    app.model.script("Done.")
    await app.restart()
    await shows(slack, asked, "active")
    assert [post.text for post in slack.posts] == ["Done."]


async def test_a_status_that_slack_cannot_take_holds_up_no_answer_and_is_sent_again(app, slack):
    stalled = slack.hold(SET_STATUS)
    slack.fail(SET_STATUS, Fault(status=503), rate_limit(1))
    app.model.script(hold := Hold("Done."))
    asked = await app.send(mention("why?"))
    await stalled.reached.wait()
    hold.release()
    await slack.until(lambda: slack.posts[0].text == "Done.")
    stalled.release()
    assert await shows(slack, asked, "active") == ["processing", "active"]


@pytest.mark.parametrize("write", [mention, direct_message])
async def test_the_askers_stop_button_ends_the_turn(app, slack, write):
    asked, _ = await working(app, write=write)
    await press(app, stop_button(asked))
    await shows(slack, asked, "active")
    await app.idle()
    assert ([post.text for post in slack.posts], await app.bot.stored("overheard")) == (["_Stopped._"], None)


async def test_another_persons_stop_button_stops_nothing_and_slack_still_gets_a_status(app, slack):
    asked, hold = await working(app)
    await press(app, stop_button(asked, "U0BOB"))
    hold.release()
    await app.idle()
    before = len(await shows(slack, asked, "active"))
    await press(app, stop_button(asked))
    await app.idle()
    assert (await shows(slack, asked, "active"))[before:] == ["active"]
    assert ([post.text for post in slack.posts], await app.bot.stored("overheard")) == (["Done."], None)


async def test_the_stop_button_withdraws_the_askers_card(app, slack):
    app.model.script(call("guarded"), Hold("never"))
    asked = await app.send(mention("do it"))
    card = await card_in(slack)
    await press(app, stop_button(asked))
    await slack.until(lambda: "Withdrawn" in card.text and slack.posts[0].text == "_Stopped._")
    await shows(slack, asked, "active")


async def test_a_status_that_an_earlier_version_queued_is_sent(app, slack):
    golden = json.loads((ROOT / "tests/golden/slack-status-v1.json").read_text())
    key = app.bot.key("slack:status:slack:C0OPS:1700000000.000100")
    await app.bot.redis.hset(key, mapping=golden["hash"])
    await app.bot.redis.expire(key, 600)
    bus = Bus(app.bot.redis, Settings(MOONBUS_NAMESPACE=app.bot.namespace))
    job, limits = golden["job"], {"max_backlog": 100, "max_thread_backlog": 100}
    await bus.script(
        "publish", job | limits | {"thread": job["lane"], "type": "moonbus.slack.status", "notes": []}
    )
    await slack.until(lambda: slack.statuses["1700000000.000100"] == ["suspended"])


async def test_an_app_that_is_not_declared_still_answers_and_the_doctor_says_so(app, slack):
    async def finding():
        found = (await app.bot.moonbus("doctor", "--json", check=False)).json()
        return next(each for each in found if each["check"] == "slack status")

    app.model.default = "Done."
    assert (await finding())["status"] == "ok"
    slack.is_an_agent = False
    for _ in range(2):
        slack.calls.clear()
        await app.send(mention("why?"))
        await app.idle()
    assert ([post.text for post in slack.posts], slack.calls[SET_STATUS]) == (["Done."] * 2, [])
    assert "not_authorized" in (await finding())["message"]
    await app.restart()  # the worker would set no status for ten minutes
