"""Whatever goes wrong gets a page that says so."""

import pytest
from playwright.async_api import expect

from tests.console.crawling import words_of
from tests.support.browser import assert_accessible, expect_errors
from tests.support.console import Console


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/runs/0123456789abcdef0123", 404, "records are kept for"),
        ("/runs/nonsense/cancel", 404, "not here"),
        ("/runs/%ff%00", 404, "not here"),
        ("/dead/gone", 404, "no dead letter"),
        ("/conversations/show?id=gone", 404, "no conversation"),
        ("/releases/0123456789ab", 404, "no release"),
        ("/nowhere", 404, "no such page"),
        ("/static/missing.css", 404, ""),
        ("/runs?state=ded", 400, 'cannot be "ded"'),
        ("/runs?stat=dead", 400, 'did you mean "state"'),
        ("/runs?q=" + "x" * 501, 400, "longer than 500"),
        ("/runs?after=nonsense", 400, "did not work"),
        ("/dead?after=nonsense", 400, "did not work"),
        ("/usage/audit?after=nonsense", 400, "did not work"),
        ("/waiting?kind=godot", 400, "use approvals"),
        ("/usage?days=0", 400, "use 1, 7"),
        ("/?hours=-1", 400, "use 1, 6"),
    ],
    ids=lambda value: str(value)[:40],
)
async def test_a_missing_thing_or_a_wrong_filter_is_named(idle_console, path, status, words):
    answer = await idle_console.get(path)
    assert answer.status == status
    assert words in words_of(answer)


@pytest.mark.slow
async def test_it_starts_without_redis_says_so_and_recovers(bot, own_redis, page):
    expect_errors(page, "503")
    own_redis.kill()
    console = await Console.start(bot)
    for path in ("/runs", "/waiting", "/dead", "/conversations", "/releases", "/usage"):
        answer = await console.get(path)
        assert answer.status == 503 and "Redis does not answer" in words_of(answer)
    await console.open(page)
    await assert_accessible(page)
    await own_redis.start()
    await expect(page.get_by_role("status")).to_have_text("Live")

    own_redis.kill()
    await expect(page.get_by_role("heading", name="Redis does not answer")).to_be_visible()
    await own_redis.start()
    await expect(page.get_by_role("heading", name="Workers")).to_be_visible()

    expect_errors(page, "net::ERR_")
    await console.process.stop()
    await expect(page.get_by_role("status")).to_contain_text("Not connected")
