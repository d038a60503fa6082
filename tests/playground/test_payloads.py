"""What handlers post is drawn from Slack's payloads, and what people do with it goes back as Slack's."""

import pytest
from playwright.async_api import expect

from tests.playground.conftest import BEN, CY, Chat
from tests.support.browser import assert_accessible, watched_page

pytestmark = pytest.mark.slow

HOSTILE = '<img src=x onerror="alert(1)">'


async def test_blocks_and_attachments_are_drawn_and_their_controls_work(dev, chat):
    fetched = []
    chat.page.on("request", lambda request: fetched.append(request.url))
    await chat.say("@moonbus layout")
    layout = chat.message("Release 42 🚀")
    await expect(layout.locator(".bold")).to_have_text(["Ready", "Service", "Owner"])
    await expect(layout.locator(".quoted .strike")).to_have_text("no")
    await expect(layout.get_by_role("link", name="Error rate")).to_be_visible()
    await expect(layout).not_to_contain_text("A notification")
    await expect(chat.message("Disk full").locator("rect")).to_have_attribute("fill", "#e01e5a")
    await assert_accessible(chat.page)

    await layout.get_by_role("button", name="Ship").click()
    await expect(chat.message("Ada chose ship 42")).to_be_visible()
    await layout.get_by_label("Region").select_option("Asia")
    await expect(chat.message("Ada chose region ap")).to_be_visible()
    assert {url for url in fetched if not url.startswith(str(dev.link.origin()))} == set()


async def test_a_card_waits_for_a_second_person_who_is_on_call(dev, chat, browser):
    await chat.say("/bot restart")
    await expect(chat.message("Restart the API?")).to_be_visible()
    async with watched_page(browser) as page:
        await page.goto(str(dev.link.with_path("/waiting", keep_query=True)))
        await expect(page.get_by_role("row").filter(has_text=chat.channel)).to_contain_text("Ada")
        other = await Chat(page, dev.link, chat.channel).open(CY)
        await page.get_by_role("button", name="Approve").click()
        await expect(other.message("Only visible to you")).to_be_visible()
        await other.open(BEN)
        await page.get_by_role("button", name="Approve").press("Enter")
        await expect(other.message("Approved by Ben")).to_be_focused()
    await expect(chat.message("Restarting.")).to_be_visible()
    await expect(chat.page.get_by_role("button", name="Approve")).to_have_count(0)
    await expect(chat.message("Only visible to you")).to_have_count(0)


async def test_a_form_opens_as_a_modal_that_objects_before_it_closes(chat):
    await chat.say("/bot scale")
    await chat.page.get_by_role("button", name="Fill in").click()
    modal = chat.page.get_by_role("dialog", name="Scale up")
    await modal.get_by_label("Why").fill(" ")
    await modal.get_by_label("Region").select_option("us")
    await modal.get_by_label("Owner").select_option("Cy")
    await modal.get_by_label("Day").fill("2027-01-04")
    await modal.get_by_role("checkbox").check()
    await modal.get_by_role("button", name="Submit").click()
    await expect(modal.get_by_label("Why")).to_have_attribute("aria-invalid", "true")
    await assert_accessible(chat.page)

    await modal.get_by_label("Why").fill("Load")
    await modal.get_by_label("Why").press("Enter")
    await expect(chat.message("Load, 3, us, U0CY, 2027-01-04, true")).to_be_visible()
    await expect(chat.composer).to_be_focused()


async def test_a_slash_command_is_answered_privately_or_said_to_have_no_answer(chat):
    await chat.say('/bot whisper "a b" c')
    await expect(chat.message("Psst: a b c").get_by_role("link", name="View run")).to_be_visible()
    await chat.say("/nothing")
    await expect(chat.log.get_by_text("No handler has answered")).to_have_count(1)
    await chat.open(BEN)
    await expect(chat.log).to_contain_text(f"This is #{chat.channel}")


async def test_markup_in_messages_and_files_stays_text_and_no_file_is_served_as_a_page(dev, chat):
    page, content = chat.page, f"<svg onload='alert(1)'/>{HOSTILE}"
    await chat.say(f"@moonbus echo {HOSTILE} [click](javascript:alert(1))")
    await expect(chat.message(HOSTILE)).to_have_count(2)
    file = {"name": f"{HOSTILE}.svg", "mimeType": "image/svg+xml", "buffer": content.encode()}
    await page.locator("input[type=file]").set_input_files(file)
    await chat.say("@moonbus read it")
    await expect(chat.message("copy.html")).to_contain_text(content)
    await expect(chat.log.locator("img:not(.avatar), [onload], a[href^=javascript]")).to_have_count(0)

    for name in (".svg", "copy.html"):
        path = await chat.log.get_by_role("link", name=name).get_attribute("href")
        served = await page.request.get(str(dev.link.with_path(path)))
        kind, disposition = served.headers["content-type"], served.headers["content-disposition"]
        assert (kind, disposition[:11]) == ("application/octet-stream", "attachment;")
        assert content in await served.text()


async def test_blocks_that_slack_would_refuse_break_no_page_and_link_to_no_script(chat):
    await chat.say("@moonbus garbage")
    await expect(chat.message("a script")).to_contain_text("video is not drawn here")
    await expect(chat.message("a script").locator(".blocks a")).to_have_count(0)
    assert (await chat.page.reload()).ok


async def test_a_chart_shows_as_a_picture(chat):
    await chat.say("@moonbus chart")
    picture = chat.log.get_by_alt_text("Queue length")
    assert await picture.evaluate("picture => picture.decode().then(() => picture.naturalWidth)") > 500
