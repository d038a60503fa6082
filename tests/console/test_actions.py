"""Each action asks first, happens on a confirmed POST alone, and is audited."""

import re

import pytest
from playwright.async_api import expect

from tests.console.crawling import follow, link_to, words_of
from tests.console.sample_bot import ask, save_handler
from tests.support.slack_events import command, mention, thread_of

pytestmark = pytest.mark.slow

FRAGILE = """
    local bus, store = require("bus"), require("store")
    bus.on("%s", function()
      store.incr("%s:begun")
      assert(%s, "%s is broken")
      store.incr("%s:ended")
    end)
"""


async def save_fragile(office, name, works):
    await save_handler(office, f"{name}.lua", FRAGILE % (name, name, str(works).lower(), name, name))


async def bury(office, name, count):
    for _ in range(count):
        await office.bot.send(name)
    await office.idle()


async def letters_of(office, name):
    return [letter for letter in await office.bot.dead() if f"{name} is broken" in letter["error"]]


async def confirm(console, path, **fields):
    """Returns the words of the page that it leads to."""
    answer = await console.post(path, confirmed="yes", **fields)
    assert answer.status == 303, words_of(answer)
    return words_of(await follow(console, answer.headers["Location"]))


async def latest_audited(console):
    row = (await console.get("/usage/audit")).text.split("<tr>")[2]
    assert "via console" in row
    return re.findall(r"<td>([\w.]+)", row)[0]


async def test_nothing_happens_without_a_confirmed_post(office, console, every_page):
    before = await console.get("/usage/audit"), await office.bot.dead(), await office.bot.parked()
    questions = [path for path, answer in every_page.items() if 'name="confirmed"' in answer.text]
    assert {path.partition("?")[0].rpartition("/")[2] for path in questions} >= {
        *("cancel", "drop", "retry", "drop-group", "retry-group", "drop-schedule"),
        *("forget", "forget-person", "rollback", "revoke"),
    }
    for path in questions:
        await console.post(path)
        await console.get(path + ("&" if "?" in path else "?") + "confirmed=yes")
    after = await console.get("/usage/audit"), await office.bot.dead(), await office.bot.parked()
    assert (after[0].text, *after[1:]) == (before[0].text, *before[1:])


async def test_a_run_is_cancelled_in_the_browser_and_its_card_says_so(office, console, page):
    await office.send(command("/bot restart billing", response_url=office.slack.response_url("billing")))
    await office.idle()
    card = office.slack.posts[-1]
    await console.open(page, "/waiting")
    await page.get_by_role("link", name="Restart billing?").click()
    await page.get_by_role("link", name="Cancel").click()
    assert "Approve" in card.buttons
    await page.get_by_role("button", name="Cancel the run").click()
    await expect(page.get_by_role("status")).to_have_text("The run is cancelled.")
    await office.slack.until(lambda: "cancelled" in card.text.lower())
    assert "cancel" in await latest_audited(console)


async def test_a_letter_is_retried_from_its_journal_and_a_group_afresh(office, console):
    await save_fragile(office, "mended", works=False)
    await bury(office, "mended", 3)
    await save_fragile(office, "mended", works=True)
    letter = link_to(await console.get("/dead"), "mended is broken")
    assert "Queued 1 dead letter again" in await confirm(console, f"{letter}/retry")
    await office.idle()
    assert [await office.bot.stored(f"mended:{each}") for each in ("begun", "ended")] == [3, 1]
    assert await latest_audited(console) == "dead.retry"

    letter = link_to(await console.get("/dead"), "mended is broken")
    assert "Queued 2 dead letters" in await confirm(console, f"{letter}/retry-group", fresh="on", until=9e9)
    await office.idle()
    assert [await office.bot.stored(f"mended:{each}") for each in ("begun", "ended")] == [5, 3]


async def test_dropping_a_group_spares_letters_that_came_after_the_question(office, console, page):
    await save_fragile(office, "hopeless", works=False)
    await bury(office, "hopeless", 2)
    await console.open(page, "/dead")
    await page.get_by_role("row", name="hopeless is broken").get_by_role("link", name="Drop").click()
    await page.wait_for_url("**/drop-group")
    await bury(office, "hopeless", 1)
    await page.get_by_role("button", name="Drop 2 dead letters").click()
    await expect(page.get_by_role("status")).to_have_text("Dropped 2 dead letters.")
    assert len(await letters_of(office, "hopeless")) == 1

    letter = link_to(await console.get("/dead"), "hopeless is broken")
    assert (await console.post(f"{letter}/drop-group", confirmed="yes", until="nan")).status == 400
    assert "Dropped 1 dead letter." in await confirm(console, f"{letter}/drop")
    assert await latest_audited(console) == "dead.drop"
    assert (await console.post(f"{letter}/drop", confirmed="yes")).status == 404


async def test_a_schedule_is_dropped_whatever_its_id(office, console):
    await office.bot.send("report.wanted", {"id": "../a?b&c#d"})
    await office.idle()
    words = await confirm(console, link_to(await console.get("/waiting?kind=schedules"), "../a?b&c#d"))
    assert "The schedule is dropped" in words and "a?b" not in words
    assert await latest_audited(console) == "schedule.drop"


async def test_a_conversation_and_a_person_are_forgotten(office, console):
    asked = await ask(office, mention("Where is the spare key?"), "Under the mat.")
    await ask(office, mention("When is my review?", user="U0DAVE"), "On Friday.")
    words = await confirm(console, f"/conversations/forget?id={thread_of(asked)}")
    assert "spare key" not in words and "my review" in words
    assert await latest_audited(console) == "history.forget"
    answer = await console.post("/conversations/forget-person", confirmed="yes", user=" U0DAVE ")
    assert "U0DAVE is forgotten" in words_of(answer)
    assert "my review" not in words_of(await console.get("/conversations"))


async def test_a_release_shows_its_change_and_is_rolled_back_and_revoked(office, console):
    def current():
        return office.bot.redis.get(office.bot.key("releases:current"))

    await save_fragile(office, "shipped", works=True)
    good = await current()
    await save_fragile(office, "shipped", works=False)
    bad = await current()
    assert '- assert(true, "shipped is broken") + assert(false' in words_of(
        await console.get(f"/releases/{bad}")
    )
    assert "1 worker switched" in await confirm(console, f"/releases/{good}/rollback")
    assert await current() == good
    assert f"{bad} revoked" in await confirm(console, f"/releases/{bad}/revoke")
    assert "revoke" in await latest_audited(console)
    assert "No release is pinned" in await confirm(console, "/releases/unpin")
