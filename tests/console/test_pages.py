"""What each page tells about the sample bot."""

import re
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from tests.console.crawling import follow, link_to, one_of_each_kind, words_of
from tests.console.sample_bot import TROUBLE
from tests.support.browser import NARROW, WIDE, assert_accessible, watched_page

pytestmark = pytest.mark.slow

MENU = ("/", "/runs", "/waiting", "/dead", "/conversations", "/releases", "/usage")


async def test_no_link_is_broken(every_page):
    assert {path: answer.status for path, answer in every_page.items() if answer.status != 200} == {}


@pytest.mark.parametrize(("viewport", "scheme"), [(WIDE, "light"), (NARROW, "dark")], ids=["wide", "narrow"])
async def test_every_kind_of_page_is_accessible(browser, console, every_page, idle_console, viewport, scheme):
    # axe would take minutes over a thousand steps that are all alike.
    modest = {path: answer for path, answer in every_page.items() if len(answer.text) < 100_000}
    async with watched_page(browser, viewport=viewport, color_scheme=scheme) as page:
        for each, paths in ((console, one_of_each_kind(modest).values()), (idle_console, MENU)):
            for path in paths:
                await each.open(page, path)
                await page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
                await assert_accessible(page)


async def test_the_overview_follows_the_bot_without_a_reload_and_keeps_the_focus(office, console, page):
    await console.open(page)
    await expect(page.get_by_text("Something needs a look")).to_be_visible()
    await expect(page.get_by_role("status")).to_have_text("Live")
    await assert_accessible(page)
    scheduled = page.get_by_role("link", name="scheduled")
    before = int(await scheduled.locator("strong").inner_text())
    await scheduled.focus()
    await office.bot.send("report.wanted", {"id": "weekly-stock"})
    await expect(scheduled).to_have_text(f"{before + 1} scheduled")
    await expect(scheduled).to_be_focused()


async def test_a_run_is_found_and_read_by_keyboard_without_scripts(browser, console):
    async with watched_page(browser, java_script_enabled=False) as page:
        await console.open(page, "/runs")
        await page.get_by_role("searchbox").fill("CHECKOUT failing")
        await page.keyboard.press("Enter")
        await expect(page.locator("tbody tr")).to_have_count(1)
        await page.get_by_role("link", name=TROUBLE).press("Enter")
        step = page.locator("details", has=page.locator("summary", has_text="Let me look."))
        await step.locator("summary").press("Enter")
        for fact in (TROUBLE, "recent_deploys", "1,840", "claude-sonnet", "Attempt", "Release"):
            await expect(step.locator("dl")).to_contain_text(fact, use_inner_text=True)


async def test_a_waterfall_draws_the_wait_for_an_approval_apart_from_the_work(console):
    rows = (await follow(console, "/runs?q=failing", TROUBLE, "All")).text.split("<details>")

    def bars_of(name):
        return re.findall(
            r'<rect class="(\w+)"', next(row for row in rows if name in row.split("</summary>")[0])
        )

    assert bars_of("slack.confirm") == ["waiting"]
    assert bars_of("error_rate</strong>") == ["work"]
    assert bars_of("agent.ask")[:2] == ["work", "waiting"]


async def test_a_pasted_slack_link_finds_the_run_that_posted_it(office, console):
    post = next(post for post in office.slack.posts if "Carol is his backup" in post.text)
    link = f"https://example.slack.com/archives/{post.channel}/p{post.ts.replace('.', '')}"
    assert "posted it Who is on call" in words_of(await console.get(f"/runs?{urlencode({'q': link})}"))


async def test_filters_narrow_the_runs_down(console):
    found = words_of(await console.get("/runs?state=Done&user=U0BOB&channel=+C0PAYMENTS+"))
    assert "rotate the payment keys" in found and TROUBLE not in found


async def test_a_run_of_a_thousand_steps_is_shown_whole(office, console, page):
    await office.bot.send("count", {"times": 1000})
    await office.idle()
    await console.open(page, link_to(await console.get("/runs?type=count"), "count"))
    steps = page.locator("details", has_text="store.incr")
    await expect(steps).to_have_count(1000)
    await steps.last.locator("summary").click()
    await expect(steps.last.locator("pre").last).to_have_text("1000", use_inner_text=True)


async def test_waiting_tells_what_each_run_waits_for(console):
    words = words_of(await console.get("/waiting"))
    for told in ("Restart search?", "Scale a service", "migrated:", "1 in line", "0 9 * * 1 Europe/Lisbon"):
        assert told in words


async def test_dead_letters_are_grouped_and_show_their_failing_line(console):
    assert re.search(r"\b3 \S*chores.lua:\d+: attempt to index", words_of(await console.get("/dead")))
    words = words_of(await follow(console, "/dead", "attempt to index"))
    assert 'The failing line: store.set("last_payer"' in words
    assert "Letters with this error 3" in words


async def test_a_conversation_has_its_transcript_files_and_facts(console):
    words = words_of(await follow(console, "/conversations", "What is in this log?"))
    assert "The connection pool ran dry." in words
    assert "Files checkout.log" in words
    assert "at least 30 connections" in words.partition("Facts")[2]


async def test_usage_is_priced_and_a_thumb_down_leads_to_its_run(console):
    words = words_of(await console.get("/usage"))
    assert re.search(r"Cost \$0\.\d\d", words)
    assert all(f"By {each}" in words for each in ("day", "channel", "person", "handler", "model"))
    assert "make rotate-keys" in words_of(await follow(console, "/usage/feedback", "rotate the payment keys"))


async def test_an_empty_page_says_what_would_be_there(idle_console):
    for path in (*MENU, "/usage/feedback", "/usage/audit"):
        assert 'class="empty"' in (await idle_console.get(path)).text, path
    assert "No worker is running" in words_of(await idle_console.get("/"))
