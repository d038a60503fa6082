"""People talk to the shipped bot, in a real browser."""

import pytest
from playwright.async_api import expect

from tests.playground.conftest import BEN, Chat
from tests.support import sample_files
from tests.support.browser import NARROW, assert_accessible, expect_errors, watched_page
from tests.support.model import Answer, Hold
from tests.support.slack_office import waiting_at_a_floor

pytestmark = pytest.mark.slow

REPORT = """It is **down**. See [the runbook](https://example.com/runbook).

| Service | Errors |
|---|--:|
| checkout | 31% |

1. Roll back

```sh
kubectl rollout undo
```"""


async def test_the_link_opens_a_first_screen_whose_question_streams_an_answer_that_leads_to_its_run(
    dev, page
):
    halfway = Hold()
    dev.model.script(Answer("I answer questions, and keep track of incidents.", pause=halfway))
    await page.goto(str(dev.link))
    await assert_accessible(page)
    await page.get_by_role("button", name="Ask a question").click()

    answer = Chat(page, dev.link).message("I answer")
    await expect(answer).to_have_attribute("aria-busy", "true")
    await expect(answer).not_to_contain_text("incidents.")
    halfway.release()
    await answer.get_by_label("Bad answer").click()
    await expect(answer.get_by_label("Bad answer")).to_have_attribute("aria-pressed", "true")
    await answer.get_by_role("link", name="View run").click()
    await expect(page.get_by_role("main")).to_contain_text("What can you do?")  # a direct message, unhidden
    assert [vote["vote"] for vote in (await dev.bot.moonbus("feedback", "--json")).json()] == ["down"]


async def test_a_channel_needs_a_mention_and_its_thread_then_does_not(dev, chat):
    dev.model.script(REPORT, "Since noon.")
    await chat.say("Is anybody there?")
    await chat.composer.press_sequentially("@mo")
    await chat.composer.press("Tab")
    await chat.composer.press_sequentially("how is checkout, @ben?")
    await chat.composer.press("Enter")
    answer = chat.message("Roll back")
    await expect(answer.get_by_role("cell", name="31%")).to_have_css("text-align", "right")
    await expect(answer.get_by_role("link", name="the runbook")).to_have_attribute(
        "href", "https://example.com/runbook"
    )
    await expect(answer.locator("pre")).to_have_text("kubectl rollout undo")

    await chat.log.get_by_role("link", name="Reply in the thread").click()
    await chat.page.get_by_role("link", name="Ben on call").click()
    await chat.say("Since when?")
    await expect(chat.message("Since noon.")).to_be_visible()
    await expect(chat.message("Is anybody there?")).to_have_count(0)
    first, second = dev.model.requests
    assert "how is checkout, @Ben?" in first.prompt
    assert ("Ben" in second.prompt, second.texts("assistant")) == (True, [REPORT])


async def test_a_second_line_steers_the_answer_that_is_under_way(dev, page):
    dev.model.script(thinking := Hold("About staging."), "About production.")
    chat = await Chat(page, dev.link).open(BEN)
    await chat.say("How is staging?")
    await thinking.reached()
    await chat.say("I mean production")
    await waiting_at_a_floor(dev.bot, 1)
    thinking.release()
    await expect(chat.message("About production.")).to_be_visible()
    await expect(chat.message("View run")).to_have_count(1)


async def test_an_update_leaves_focus_scroll_and_a_half_typed_message_alone(dev, chat):
    dev.model.script(thinking := Hold("Here it is."))
    await chat.say("\n".join(f"line {number}" for number in range(80)))
    await chat.say("@moonbus take your time")
    await thinking.reached()
    await expect(chat.message("Thinking")).to_be_in_viewport()
    await chat.composer.fill("half a thou")
    await chat.log.evaluate("log => log.scrollTop = 100")

    thinking.release()
    await expect(chat.message("Here it is.")).to_be_attached()
    await expect(chat.composer).to_be_focused()
    assert await chat.log.evaluate("log => log.scrollTop") == 100
    await chat.page.reload()
    await expect(chat.composer).to_have_value("half a thou")


async def test_edits_deletions_and_reactions_reach_the_handlers(chat):
    await chat.say("It is @ben's <turn>")
    await chat.use("turn", "Edit")
    await expect(chat.page.get_by_label("New text")).to_have_value("It is @Ben's <turn>")
    await chat.page.get_by_label("New text").fill("It is mine")
    await chat.page.get_by_role("button", name="Save").click()

    await chat.use("to It is mine", "Add a reaction")
    await chat.page.get_by_role("button", name="ticket").click()
    await expect(chat.message("Filed.")).to_have_class("entry message in-thread")
    await expect(chat.log.get_by_title("moonbus reacted with :eyes:")).to_have_text("👀 1")
    await chat.log.get_by_title("Ada reacted with :ticket:").click()
    await expect(chat.message("Withdrawn.")).to_be_visible()

    await chat.use("It is mine", "Delete")
    await expect(chat.message("Deleted: It is mine")).to_be_visible()
    await expect(chat.message("This message was deleted.")).to_be_visible()


async def test_a_dropped_picture_reaches_the_model(dev, chat):
    dev.model.script("It is red.")
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "graph.png"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    await chat.page.evaluate(drop, list(sample_files.screenshot()))
    await chat.say("@moonbus what is this?")
    await expect(chat.message("It is red.")).to_be_visible()
    await expect(chat.log.get_by_alt_text("graph.png")).to_have_js_property("naturalWidth", 640)
    assert [image.size for image in dev.model.requests[0].images] == [(640, 400)]


async def test_a_message_that_is_refused_says_why_and_is_not_lost(chat):
    expect_errors(chat.page, "400")
    await chat.say("x" * 40_001)
    await expect(chat.page.get_by_role("alert")).to_contain_text("40,001 characters, and Slack takes 40,000")
    await expect(chat.composer).to_have_value("x" * 40_001)


async def test_a_phone_in_the_dark_reaches_every_place_and_person(dev, chat, browser):
    dev.model.script(REPORT)
    await chat.say("@moonbus how is checkout?")
    async with watched_page(browser, viewport=NARROW, color_scheme="dark") as page:
        phone = await Chat(page, dev.link, "C0GENERAL").open(BEN)
        await page.get_by_label("Conversations, people and samples").click()
        await page.get_by_role("link", name=f"{chat.channel} 2 unread").click()
        await expect(phone.message("Roll back")).to_be_visible()
        await expect(phone.composer).to_be_in_viewport()
        await assert_accessible(page)
