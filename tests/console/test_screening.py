"""What no page may show."""

import html
import re

import pytest

from tests.console.awkward_content import MARKUP, PRIVATE, SECRET
from tests.console.crawling import crawl, follow, one_of_each_kind, words_of
from tests.support.console import Console

pytestmark = pytest.mark.slow

WITH_WORDS = {
    "/runs",
    "/runs/ID",
    "/runs/ID/cancel",
    "/waiting",
    "/dead",
    "/dead/ID",
    "/dead/ID/drop",
    "/conversations",
    "/conversations/show",
    "/conversations/forget",
    "/usage/feedback",
}


def having(text, answers):
    return {path: answer for path, answer in answers.items() if text in answer.text}


async def test_private_words_are_on_no_page_unless_the_setting_shows_them(office, every_page):
    assert [*having(PRIVATE, every_page)] == []
    frank = await Console.start(office.bot, MOONBUS_CONSOLE_SHOW_PRIVATE="true")
    assert one_of_each_kind(having(PRIVATE, await crawl(frank))).keys() >= WITH_WORDS
    assert f"Note {PRIVATE}" in words_of(await frank.get(f"/runs?q={PRIVATE}"))
    await frank.process.kill()


async def test_a_search_does_not_tell_what_was_said_in_private(console):
    assert "No run matches" in words_of(await console.get(f"/runs?q={PRIVATE}"))


async def test_a_private_run_still_shows_its_steps_and_says_why_the_rest_is_hidden(every_page):
    runs = [words_of(answer) for path, answer in every_page.items() if path.startswith("/runs/")]
    assert any("MOONBUS_CONSOLE_SHOW_PRIVATE" in run and "tool note" in run for run in runs)


async def test_markup_from_anybody_stays_text(every_page):
    assert [*having("<marquee", every_page)] == []
    assert one_of_each_kind(having("&lt;marquee", every_page)).keys() >= WITH_WORDS | {"/releases/ID"}


async def test_markup_in_an_address_stays_text(console):
    for path in ("/runs?q=", "/runs?state=", "/runs/", "/conversations/show?id=", "/?done=retried&count="):
        assert "<marquee" not in (await console.get(path + MARKUP)).text


async def test_every_link_leads_to_the_console_or_to_https(every_page):
    links = {
        html.unescape(link) for page in every_page.values() for link in re.findall('href="(.*?)"', page.text)
    }
    assert [link for link in links if not re.match("/(?!/)|#main$|https://", link)] == []


async def test_secrets_are_masked_by_their_value_and_by_their_name(every_page):
    assert [*having(SECRET, every_page), *having("opensesame", every_page)] == []
    assert one_of_each_kind(having("[secret]", every_page)).keys() >= {
        "/runs/ID",
        "/dead/ID",
        "/conversations/show",
    }


async def test_a_webhook_that_has_a_field_called_private_is_shown_whole(console):
    event = words_of(await follow(console, "/dead", "[secret]")).partition("Event {")[2]
    assert '"words": "<marquee' in event and '"private": true' in event
