"""The shipped reminders.lua and memory.lua, on real processes. Their rules are tested in handlers/tests."""

import json
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.bot import Bot, eventually
from tests.support.model import Answer, Hold, ModelServer, call
from tests.support.slack import Fault, SlackServer
from tests.support.slack_events import SIGNING_SECRET, USER, direct_message, mention
from tests.support.slack_office import Office
from worker.agent.models.address import SMALL_MODEL

pytestmark = pytest.mark.slow

CONFIG = """
[profiles.default]
tools = { orchestration = true }

[budgets]
per_user_per_day = 1_000_000

[rights.restart]
users = ["U0ALICE"]
"""
RESTART = 'agent.tool({ name = "restart", run = function(_, call) return "restarted for " .. call.user end })'


@pytest.fixture(scope="module")
async def shared_office(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("colleague")
    async with SlackServer() as slack, ModelServer() as model, Bot(folder, redis_server) as bot:
        bot.env |= slack.env() | model.env()
        bot.env |= {"SLACK_SIGNING_SECRET": SIGNING_SECRET, "MOONBUS_LEASE_SECONDS": 3}
        bot.ship("memory.lua", "reminders.lua", "thread_reply.lua")
        bot.write("handlers/restart.lua", RESTART)
        bot.write("moonbus.toml", CONFIG)
        yield Office(bot, slack, model, await bot.start("dev"))


@pytest.fixture
async def office(shared_office):
    bot, slack = shared_office.bot, shared_office.slack
    slack.reset()
    shared_office.model.reset()
    slack.channel_names |= {"dev": "C0DEV", "hr": "C0HR", "vendor": "C0VENDOR"}
    slack.private_channels, slack.shared_channels = {"C0HR"}, {"C0VENDOR"}
    facts = [key for key in await bot.keys() if key.startswith("store")]
    await bot.redis.delete(*map(bot.key, ("slack:updates", *facts)))
    yield shared_office
    await bot.idle()
    assert (await bot.dead(), slack.pinged, await bot.leaked_keys()) == ([], [], [])


async def use(office, payload, tool, **arguments):
    """What the tool tells the model."""
    office.model.script(call(tool, **arguments), "Done.")
    await office.send(payload)
    await office.idle()
    return office.model.requests[-1].results[0]


async def known_in(office, channel):
    office.model.script("Hello.")
    await office.send(mention("hello", channel=channel))
    await office.idle()
    return re.findall(r"fact of (\w+)", office.model.requests[-1].prompt)


async def schedules(office):
    return (await office.bot.moonbus("schedules", "list", "--json")).json()


async def test_facts_go_as_far_as_slack_says_that_their_channel_is_open(office):
    for channel in ("C0OPS", "C0HR", "C0VENDOR", "C0UNKNOWN", "D0ALICE"):
        await use(office, mention("note", channel=channel), "remember", fact=f"<!here> fact of {channel}")
    office.slack.fail("conversations.info", Fault(status=503))
    result = await use(office, mention("note"), "remember", fact="fact of OUTAGE")
    assert "this channel only" in result

    assert await known_in(office, "C0DEV") == ["C0OPS"]
    assert await known_in(office, "C0OPS") == ["C0OPS", "OUTAGE"]
    assert await known_in(office, "C0HR") == ["C0OPS", "C0HR"]
    assert await known_in(office, "D0ALICE") == ["C0OPS", "D0ALICE"]
    assert await known_in(office, "C0VENDOR") == ["C0VENDOR"]
    assert await known_in(office, "C0UNKNOWN") == ["C0UNKNOWN"]


async def test_a_fact_has_its_author_and_a_link_to_its_message(office):
    await use(office, asked := mention("note", user="U0BOB"), "remember", fact="db-1 is the primary")
    (fact,) = json.loads(await use(office, mention("list"), "list_facts"))
    link = f"https://example.slack.com/archives/C0OPS/p{asked['event']['ts'].replace('.', '')}"
    assert (fact["author"], fact["user"], fact["link"]) == ("Bob", "U0BOB", link)


async def test_times_are_those_of_the_askers_zone_and_forget_removes_what_a_person_left(office):
    year = datetime.now(UTC).year + 1
    await use(office, mention("later"), "remind", what="<!channel> look", at=f"{year}-07-01T09:00")
    assert f"{year}-07-01 09:00 (Europe/Lisbon)" in office.slack.posts[1].text
    await use(office, mention("weekly", user="U0BOB"), "remind", what="report", cron="0 9 * * MON")
    once, weekly = await schedules(office)
    assert once["next"] == datetime(year, 7, 1, 9, tzinfo=ZoneInfo("Europe/Lisbon")).timestamp()
    assert weekly["tz"] == "Europe/Lisbon"
    announcement = office.slack.posts[-1]

    for user, channel in ((USER, "C0OPS"), (USER, "C0HR"), ("U0BOB", "C0OPS")):
        await use(office, mention("note", user=user, channel=channel), "remember", fact=f"fact of {user}")
    await office.bot.moonbus("forget", "--user", USER)
    assert (await schedules(office), await known_in(office, "C0HR")) == ([weekly], ["U0BOB"])

    await office.press(announcement, "Cancel", "U0BOB")
    await office.idle()
    assert await schedules(office) == []


async def test_a_reminder_is_paid_from_its_askers_budget(office):
    office.model.script(call("remind", what="look", in_seconds=3), Answer("Set.", output_tokens=1_000_000))
    await office.send(mention("later", user="U0CAROL"))
    await office.slack.until(
        lambda: any("this user's daily budget" in post.text for post in office.slack.posts)
    )
    assert len(office.model.requests) == 2


async def test_a_reminder_has_its_askers_rights_and_its_child_cannot_schedule(office):
    model = office.model

    def answer(request):
        if "Set another" in request.prompt:
            return request.results[0] if request.results else call("remind", what="again", in_seconds=60)
        if "is due" not in request.prompt:
            return "Done." if request.results else call("remind", what="restart it", in_seconds=1)
        if not request.results:
            return Answer(calls=[("restart", {}), ("spawn_agent", {"prompt": "Set another."})])
        if len(request.results) == 2:
            outcomes.append(request.results[0])
            return call("wait_for_done", id=json.loads(request.results[1])["id"])
        return f"Child: {request.results[0]}"

    outcomes = []
    model.default = answer
    for count, user in enumerate((USER, "U0BOB"), 1):
        await office.send(mention("later", user=user))
        await office.slack.until(
            lambda count=count: sum("cannot schedule" in post.text for post in office.slack.posts) == count
        )
    assert [text.startswith("restarted") for text in outcomes] == [True, False]
    assert await schedules(office) == []


async def test_across_kills_a_reminder_is_set_once_and_continues_its_direct_conversation_once(office):
    slack, model = office.slack, office.model
    held = Hold("It is up.")
    model.script("Noted.", call("remind", what="check the API", in_seconds=8), "Will do.", held, "It is up.")
    await office.send(direct_message("We are talking about eu."))
    await office.idle()
    slack.fail("chat.postMessage", None)
    announcing = slack.hold("chat.postMessage", took_effect=True)
    await office.send(direct_message("Check again soon."))
    await announcing.reached.wait()
    await office.restart()
    await held.reached()
    await office.restart()
    await eventually(lambda: slack.posts[-1].text == "It is up.")
    await office.idle()

    assert [post.text.split()[0] for post in slack.posts] == ["Noted.", "Will", "Reminder", "Reminder", "It"]
    assert "We are talking about eu." in "".join(model.requests[-1].texts("user"))
    assert await schedules(office) == []


async def test_across_a_kill_a_fact_is_kept_and_announced_once(office):
    office.model.script(call("remember", fact="fact of KILL"), "Done.")
    office.slack.fail("chat.postMessage", None)
    announcing = office.slack.hold("chat.postMessage", took_effect=True)
    await office.send(mention("note"))
    await announcing.reached.wait()
    await office.restart()
    await office.idle()
    assert [post.text.split()[0] for post in office.slack.posts] == ["Done.", "Remembered"]
    assert await known_in(office, "C0DEV") == ["KILL"]


async def test_the_other_handlers_work_without_memory_lua(bot):
    bot.ship("reminders.lua", "thread_reply.lua", "tests/reminders_test.lua")
    assert "1 passed" in (await bot.moonbus("test", "-k", "a repeating reminder")).stdout


@pytest.mark.timeout(900)
async def test_the_small_local_model_still_answers_plain_questions_beside_these_tools(bot):
    bot.ship("memory.lua", "reminders.lua")
    script = """
        for _, question in ipairs({ "What is Redis?", "How do I list files in Linux?" }) do
          local response = assert(agent.ask(nil, question, { temperature = 0, max_tokens = 60 }))
          print(#response.tool_calls, response.text ~= "")
        end
    """
    result = await bot.run(script, MOONBUS_MODEL=f"local:{SMALL_MODEL}")
    assert result.stdout.split() == ["0", "true"] * 2


async def test_what_the_two_files_use_of_the_store_and_of_require(bot):
    bot.write("handlers/early.lua", 'return { name = "the file" }')
    bot.write("handlers/later.lua", 'return { name = "the file" }')
    bot.write("handlers/lib/later.lua", 'return { name = "the library" }')
    bot.write("handlers/silent.lua", "")
    result = await bot.run("""
        print(require("early").name, require("later").name, (pcall(require, "silent")))
        for _, each in ipairs({ { a = 1, b = 2 }, "x", { b = 2, a = 1 } }) do store.push("list", each) end
        local first = store.list("list")[1]
        print(store.remove("list", first), store.remove("list", "y"), store.remove("list", "x"))
        store.set("value", 1, 60)
        print(table.concat(store.scan()), select(2, pcall(store.remove, "value", 1)))
        store.delete("value")
    """)
    assert result.lines[:2] == ["the file\tthe library\tfalse", "2\t0\t1"]
    assert re.fullmatch(r"value\t.*holds a value that was set, not pushed", result.lines[2])
