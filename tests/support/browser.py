"""One Chromium for all tests, and pages that fail their test on any error in the browser's console.

    async def test_opens(page):
        await page.goto(link)
        await assert_accessible(page)

A breach of the content security policy is such an error. So is any answer with a status of 400 or more:
a test that expects one passes a part of its message to `expect_errors`.
"""

from contextlib import asynccontextmanager

import pytest

from tests.support.programs import program

WIDE = {"width": 1360, "height": 850}
NARROW = {"width": 390, "height": 844}

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_OFFLINE += ["--disable-quic", "--no-first-run", "--disable-gpu"]
_PATIENCE_MS = 30_000


@asynccontextmanager
async def chromium():
    from playwright.async_api import async_playwright, expect  # slow to import, and few tests need it

    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=_PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        await browser.close()


@asynccontextmanager
async def watched_page(browser, **options):
    """`options` are those of Playwright's `new_context`. Each page has its own cookies."""
    async with await browser.new_context(**{"viewport": WIDE, **options}) as context:
        context.set_default_timeout(_PATIENCE_MS)
        page, errors = await context.new_page(), []
        page.expected_errors = []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        assert [error for error in errors if not any(part in error for part in page.expected_errors)] == []


def expect_errors(page, *parts):
    page.expected_errors += parts


async def assert_accessible(page):
    """By all of axe's rules, and with nothing that makes the page scroll sideways."""
    from axe_playwright_python.async_playwright import Axe

    results = await Axe().run(page)
    assert not results.violations_count, f"{page.url}\n{results.generate_report()}"
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (
        f"{page.url} is too wide"
    )


@pytest.fixture(scope="session")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def page(browser):
    async with watched_page(browser) as page:
        yield page
