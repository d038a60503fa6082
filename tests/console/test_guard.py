"""Who gets in, and from where."""

import asyncio
import re
from contextlib import AsyncExitStack

import aiohttp
import pytest

from tests.support.bot import eventually
from tests.support.browser import assert_accessible, expect_errors
from tests.support.console import TOKEN, Console
from worker.console.streams import MOST_STREAMS

ACTION = "/releases/unpin"


@pytest.mark.parametrize("path", ["/", "/runs", "/live", "/static/console.css", "/nowhere", ACTION])
@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_no_page_stream_or_file_is_served_without_the_token(idle_console, method, path):
    answer = await idle_console.request(method, path, token=None)
    assert answer.status == 401
    assert "Set-Cookie" not in answer.headers


@pytest.mark.parametrize("wrong", [TOKEN[:-1], TOKEN + "x", TOKEN.upper(), "pässwörd🔑", " "])
async def test_a_wrong_token_is_refused_wherever_it_is_put(idle_console, wrong):
    cookie = f"moonbus_console_{idle_console.url.rpartition(':')[2]}={wrong}"
    answers = [
        await idle_console.get("/", token=wrong),
        await idle_console.get("/", token=None, params={"token": wrong}),
        await idle_console.get("/", token=None, headers={"Cookie": cookie}),
        await idle_console.request("POST", "/", token=None, data={"token": wrong}),
    ]
    assert [answer.status for answer in answers] == [401] * 4


async def test_a_link_trades_its_token_for_a_cookie_that_scripts_cannot_read(idle_console):
    answer = await idle_console.get(f"/runs?state=dead&token={TOKEN}", token=None)
    assert (answer.status, answer.headers["Location"]) == (303, "/runs?state=dead")
    cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(attributes)
    assert TOKEN not in cookie
    assert (await idle_console.get("/runs", token=None, headers={"Cookie": cookie})).status == 200


async def test_behind_https_the_cookie_is_sent_over_https_alone(idle_console):
    answer = await idle_console.get(f"/?token={TOKEN}", token=None, headers={"Host": "bot.example.com"})
    assert "Secure" in answer.headers["Set-Cookie"].split("; ")


async def test_signing_in_never_leads_to_another_site(idle_console):
    answer = await idle_console.get(f"//example.com/?token={TOKEN}", token=None)
    assert re.match(r"/[^/\\]|/$", answer.headers["Location"])


async def test_the_token_can_be_typed_in(idle_console, page):
    expect_errors(page, "401")
    await page.goto(f"{idle_console.url}/runs?state=dead&token=stale")
    await assert_accessible(page)
    await page.get_by_label("Token").fill(TOKEN)
    await page.keyboard.press("Enter")
    await page.wait_for_url(f"{idle_console.url}/runs?state=dead")
    assert await page.locator("h1").inner_text() == "Runs"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:9470", 200),
        ("BOT.example.com", 200),
        ("example.com", 403),
        ("localhost.example.com", 403),
        ("example.com@localhost", 403),
        ("localhost:none", 403),
        ("[", 403),
    ],
)
async def test_it_answers_only_to_its_own_names(idle_console, host, status):
    assert (await idle_console.get("/", headers={"Host": host})).status == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
async def test_another_site_can_do_nothing_even_with_the_token(idle_console, headers):
    answer = await idle_console.request("POST", ACTION, headers=headers, data={"confirmed": "yes"})
    assert answer.status == 403
    assert "unpin" not in (await idle_console.get("/usage/audit")).text


async def test_another_site_may_link_to_a_page_but_not_load_it(idle_console):
    def fetched_as(destination):
        return idle_console.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination})

    statuses = [(await fetched_as(each)).status for each in ("document", "iframe", "script", "empty")]
    assert statuses == [200, 403, 403, 403]


async def test_a_proxy_that_rewrites_the_host_passes_forms_on(idle_console):
    answer = await idle_console.request("POST", ACTION, headers={"Origin": "https://bot.example.com"})
    assert answer.status == 200


@pytest.mark.parametrize(
    ("path", "token"), [("/", TOKEN), ("/", None), ("/no", TOKEN), ("/static/live.js", TOKEN)]
)
async def test_every_answer_forbids_inline_code_frames_and_shared_caches(idle_console, path, token):
    headers = (await idle_console.get(path, token=token)).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Cache-Control"] in ("no-store", "private, no-cache")


async def test_a_large_form_is_refused(idle_console):
    assert (await idle_console.post(ACTION, confirmed="yes", padding="x" * 20_000)).status == 413


async def test_streams_are_limited_and_a_closed_one_frees_its_place(idle_console):
    async def status_of_another():
        async with session.get("/live") as response:
            return response.status

    async def has_room():
        return await status_of_another() == 200

    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with aiohttp.ClientSession(idle_console.url, headers=headers) as session:
        async with AsyncExitStack() as streams:
            opening = (streams.enter_async_context(session.get("/live")) for _ in range(MOST_STREAMS))
            await asyncio.gather(*opening)
            assert await status_of_another() == 429
        await eventually(has_room)


async def test_a_token_that_is_set_is_never_printed(idle_console):
    await idle_console.get(f"/nowhere?token={TOKEN}", token=None)
    assert idle_console.process.output.startswith("The console is at https://bot.example.com/\n")
    assert TOKEN not in idle_console.process.output


async def test_without_a_token_it_prints_a_link_that_works_and_stops_with_a_page_open(bot):
    console = await Console.start(bot, MOONBUS_CONSOLE_TOKEN=None)
    token = re.search(rf"{console.url}/\?token=(\S{{32}})\n", console.process.output)[1]
    async with aiohttp.request(
        "GET", f"{console.url}/live", headers={"Authorization": f"Bearer {token}"}
    ) as live:
        assert live.status == 200
        assert await console.process.stop() == 0
    assert console.process.output.count(token) == 1
    assert "Traceback" not in console.process.output


async def test_a_port_that_is_taken_is_named(idle_console, bot):
    result = await bot.moonbus("console", "--port", idle_console.url.rpartition(":")[2], check=False)
    assert result.code == 1
    assert "Address already in use; change --port" in result.stderr
