"""The playground as a part of `moonbus dev`: reloads, failures, the samples, and the bots beside it."""

import json

import aiohttp
import pytest
from playwright.async_api import expect

from tests.playground.conftest import Chat, link_of
from tests.support.browser import assert_accessible

pytestmark = pytest.mark.slow

HELLO = 'bus.on("slack.mention", {{ match = "^hello" }}, function(event)\n  {}\n  return bus.STOP\nend)\n'


async def test_a_save_reloads_and_one_that_does_not_load_shows_at_its_line(dev, chat):
    dev.bot.write("handlers/a_hello.lua", HELLO.format('slack.reply(event, "first" "one" +)'))
    news = chat.page.get_by_role("status").filter(visible=True)
    await expect(news.locator(".marked")).to_contain_text('slack.reply(event, "first" "one" +)')
    await expect(news).to_contain_text("handlers/a_hello.lua:2:")
    await expect(news).to_contain_text("return bus.STOP")
    await assert_accessible(chat.page)
    await chat.say("@moonbus echo the old ones")
    await expect(chat.message("the old ones")).to_have_count(2)

    dev.bot.write("handlers/a_hello.lua", HELLO.format('slack.reply(event, "Mended.")'))
    await expect(chat.page.get_by_text("Reloaded the handlers")).to_be_attached()
    await expect(chat.page.get_by_text("did not load")).to_have_count(0)
    await chat.say("@moonbus hello")
    await expect(chat.message("Mended.")).to_be_visible()


async def test_a_run_that_fails_shows_its_line_and_leads_to_its_dead_letter(dev, page):
    chat = await Chat(page, dev.link, "C0GENERAL").open()
    await chat.say("/bot fail")
    await expect(chat.log.locator(".marked")).to_contain_text("slack.reply(event, event.nothing.here)")
    await chat.log.get_by_role("link", name="Dead letter").click()
    await expect(chat.page.get_by_role("link", name="Retry").first).to_be_visible()
    await expect(chat.page.get_by_role("main")).to_contain_text("attempt to index a nil value")


async def test_what_the_bot_says_about_an_emitted_event_shows_in_the_terminal_and_the_page(dev, chat):
    await dev.bot.send("built", {"channel": chat.channel})
    await expect(chat.message("The build of api is green.")).to_be_visible()
    assert "Your build is done.\nThe build of **api** is green.\n" in dev.process.output


async def test_the_sample_alert_needs_no_configuration(dev, chat):
    dev.model.default = "Nothing stands out."
    await chat.page.get_by_role("button", name="Fire a sample alert").click()
    await expect(chat.page.get_by_role("heading", level=1)).to_have_text("#incidents")
    await expect(chat.message("4f2a9c1").last).to_be_visible()
    await chat.page.get_by_role("button", name="Resolve the alert").click()
    await expect(chat.message("over 2% of checkouts fail").last).to_contain_text("Resolved")


async def test_the_sample_incident_plays_from_its_alert_to_its_postmortem(dev, chat):
    dev.model.default = lambda seen: json.dumps({"claims": []}) if seen.schema else "Nothing stands out."
    await chat.page.get_by_role("button", name="Play the sample incident").click()
    await expect(chat.message("I rolled the release back")).to_contain_text("Ben")
    await expect(chat.log.get_by_role("link", name="postmortem", exact=False).last).to_be_visible(
        timeout=60_000
    )
    await expect(chat.page.get_by_role("button", name="Play an incident")).to_be_enabled()


async def test_a_dev_with_a_slack_token_has_no_playground_and_gets_nothing_from_another(dev, chat, slack):
    beside = await dev.bot.start("dev", **slack.env())
    try:
        link = await link_of(beside)
        assert (link.path, link.port != dev.link.port) == ("/", True)
        for number in range(8):
            await chat.say(f"@moonbus echo {number}")
        await expect(chat.message("View run")).to_have_count(8)
        assert slack.posts == []

        other = await Chat(chat.page, link.with_path("/playground", keep_query=True)).open()
        await expect(other.page.get_by_role("main")).to_contain_text("SLACK_BOT_TOKEN is set")
        refused = await other.page.request.post(
            str(link.with_path("/playground/do/say")), data={"text": "hi"}
        )
        assert refused.status == 404
    finally:
        await beside.stop()


async def test_a_channel_that_may_be_real_is_not_noted_as_public(dev, chat):
    await chat.say(f"@moonbus echo #{chat.channel}")
    await expect(chat.message("View run")).to_be_visible()
    assert await dev.bot.redis.get(dev.bot.key(f"slack:visibility:{chat.channel}")) is None


async def test_every_address_of_the_playground_needs_the_token(dev):
    reads = [("GET", path) for path in ("", "/live", "/files/F1")]
    for method, path in [*reads, ("POST", "/files"), ("POST", "/do/say")]:
        async with aiohttp.request(method, dev.link.with_path(f"/playground{path}")) as response:
            assert response.status == 401
