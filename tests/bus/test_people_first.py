"""People and alerts go ahead of other work, which keeps its order and never starves."""

import asyncio
from functools import partial

import pytest

from tests.support import webhooks
from tests.support.bot import eventually
from tests.support.slack import rate_limit
from tests.support.slack_events import SIGNING_SECRET, USER, mention
from tests.support.slack_office import Office, card_in

pytestmark = pytest.mark.slow

HANDLERS = """
    local function note(event) store.push("order", event.text) end
    bus.on("slow", function() visit("slow") end)
    bus.on("note", note)
    bus.on("read", function() assert(slack.history("C0OPS")) visit("reader") end)
    bus.on("alert.firing", function() store.push("order", "alert") end)
    bus.on("emitted.*", function(event) store.push("order", event.type) end)
    bus.on("slack.mention", function(event)
      if event.text == "hold" then
        visit("held")
      elseif event.text == "emit" then
        bus.emit("emitted.later", {}, { delay = 0.01 })
        bus.emit("emitted.now")
        bus.emit("emitted.gathered", {}, { debounce = 0.01, max_wait = 2 })
      elseif event.text == "emit now" then
        assert(bus.emit("emitted.now"))
      elseif event.text == "confirm" then
        slack.confirm(event, "Sure?")
      end
      note(event)
    end)
"""


@pytest.fixture
async def office(bot, slack, model, service):
    bot.env |= {"SLACK_SIGNING_SECRET": SIGNING_SECRET} | webhooks.CREDENTIALS
    service.handlers(bot, HANDLERS)
    return Office(bot, slack, model, await bot.start("gateway"))


async def seen(bot, text):
    async def is_there():
        return text in (await bot.stored("order") or [])

    await eventually(is_there)


async def fill_the_normal_slots(bot, service, waiting=20):
    """One worker with eight slots, of which six are held and two are kept."""
    gate = service.hold("slow")
    worker = await bot.start("worker", MOONBUS_CONCURRENCY=8)
    for _ in range(6 + waiting):
        await bot.send("slow")
    await service.visited("slow", 6)
    return gate, worker


async def test_a_person_and_an_alert_get_the_slots_that_other_work_may_not_take(bot, office, slack, service):
    gate, worker = await fill_the_normal_slots(bot, service)
    await office.send(mention("emit"))
    await webhooks.send(office.process.url, "alertmanager", webhooks.group())
    await office.send(mention("confirm"))
    await office.press(await card_in(slack), "Approve", USER)
    for text in ("emit", "emitted.now", "emitted.gathered", "alert", "confirm"):
        await seen(bot, text)
    assert "emitted.later" not in await bot.stored("order")
    assert service.visits.count("slow") == 6

    async def classes():
        found = (await bot.moonbus("status", "--json")).json()["classes"]
        return {name: (each["running"], each["ready"]) for name, each in found.items()}

    assert await classes() == {"urgent": (0, 0), "normal": (6, 21)}
    assert await worker.metric('moonbus_class_events{class="normal",state="ready"}') == 21
    gate.set()
    await seen(bot, "emitted.later")
    await bot.idle()


async def test_what_is_ahead_of_a_person_in_their_thread_moves_up_and_keeps_its_order(bot, office, service):
    gate, _ = await fill_the_normal_slots(bot, service)
    asked = mention("person")
    thread = f"slack:{asked['event']['channel']}:{asked['event']['ts']}"
    for text in ("first", "second"):
        await bot.send("note", text=text, thread=thread)
    await eventually(lambda: bot.redis.llen(bot.key(f"thread:{thread}")))
    await office.send(asked)
    await bot.send("note", text="after", thread=thread)
    await seen(bot, "person")
    assert await bot.stored("order") == ["first", "second", "person"]
    gate.set()
    await bot.idle()
    assert await bot.stored("order") == ["first", "second", "person", "after"]


async def test_a_backlog_full_of_other_work_refuses_no_person_and_no_alert(bot, office, service):
    bot.env["MOONBUS_MAX_BACKLOG"] = 10
    office.process = gateway = await bot.start("gateway")
    push = partial(webhooks.send, gateway.url, "github", {}, {"X-GitHub-Event": "slow"})
    gate, _ = await fill_the_normal_slots(bot, service, waiting=3)
    await bot.moonbus("emit", "slow")
    assert (await push()).status == 503 and await gateway.ready()

    await office.send(mention("emit now"))
    assert (await webhooks.send(gateway.url, "alertmanager", webhooks.group())).status == 200
    for text in ("emitted.now", "alert"):
        await seen(bot, text)
    gate.set()
    await bot.idle()


async def test_a_read_that_waits_for_slacks_limit_lends_its_slot_and_waits_for_it_again(bot, slack, service):
    bot.env |= slack.env()
    service.handlers(bot, HANDLERS)
    gate, held = service.hold("slow"), service.hold("reader")
    slack.fail("conversations.history", rate_limit(2))
    worker = await bot.start("worker", MOONBUS_CONCURRENCY=1)
    await bot.send("read")
    await bot.send("slow")
    await service.visited("slow")
    await asyncio.sleep(2.5)  # the reader's chance to go on beside the run that has its slot
    assert len(slack.calls["conversations.history"]) == await worker.metric("moonbus_runs_in_flight") == 1

    await bot.send("note", text="newcomer")
    gate.set()
    await service.visited("reader")
    assert await bot.stored("order") is None
    held.set()
    await seen(bot, "newcomer")


async def test_with_one_slot_people_go_first_and_other_work_still_gets_its_turn(bot, office):
    for _ in range(30):
        await office.send(mention("person"))
    for _ in range(30):
        await bot.send("note", text="other")
    await bot.burst(MOONBUS_CONCURRENCY=1)
    first = (await bot.stored("order"))[:32]
    assert 4 <= first.count("other") <= 8


async def test_urgent_work_stays_urgent_through_a_crash_and_a_deletion(bot, office, service):
    bot.env["MOONBUS_LEASE_SECONDS"] = 1
    held, first = service.hold("held"), await bot.start("worker")
    await office.send(mention("hold"))
    await service.visited("held")
    await first.kill()
    gate, second = await fill_the_normal_slots(bot, service)
    await service.visited("held", 2)
    (run,) = await eventually(lambda: runs_of_mentions(bot))
    assert run["state"] == "running"
    held.set()
    await seen(bot, "hold")

    await second.kill()
    lost = await office.send(mention("lost"))
    await office.send(mention("next", thread_ts=lost["event"]["ts"]))
    ((entry, _),) = await bot.redis.xrevrange(bot.key("events:urgent"), count=1)
    await bot.redis.xdel(bot.key("events:urgent"), entry)
    await bot.start("worker", MOONBUS_CONCURRENCY=8)
    await seen(bot, "next")
    gate.set()
    await bot.idle()
    assert await bot.stored("order") == ["hold", "next"]


async def runs_of_mentions(bot):
    runs = (await bot.moonbus("runs", "list", "--json", "--state", "running")).json()
    return [run for run in runs if run["type"] == "slack.mention"]
