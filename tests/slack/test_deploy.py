"""The shipped guarded action."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.support.bot import eventually
from tests.support.slack_events import USER, command
from tests.support.slack_office import card_in, open_office


@pytest.fixture
async def pipeline():
    """A deploy service that fails its first request, and has finished at the second poll."""
    starts, statuses = [], [{"status": "running"}, {"status": "succeeded"}]

    async def start(request):
        starts.append(
            (request.headers["Idempotency-Key"], request.headers["Authorization"], await request.json())
        )
        return web.json_response({"id": 7}, status=503 if len(starts) == 1 else 201)

    async def poll(_request):
        return web.json_response(statuses.pop(0))

    app = web.Application()
    app.add_routes([web.post("/deploys", start), web.get("/deploys/7", poll)])
    async with Server(app) as server:
        yield server.port, starts, statuses


@pytest.fixture
async def office(tmp_path, redis_server, pipeline):
    port, _, _ = pipeline
    (tmp_path / "moonbus.toml").write_text(f"""
        handlers.deploy.group = "S0OPS"
        handlers.deploy.url = "http://127.0.0.1:{port}/deploys"
        handlers.deploy.token = "${{DEPLOY_TOKEN}}"
        handlers.deploy.poll_seconds = 0.01
        http.allow = ["127.0.0.1:{port}"]
    """)
    async with open_office(tmp_path, redis_server, DEPLOY_TOKEN="deploy-secret") as office:
        yield office


async def test_a_deploy_takes_two_people_on_call_and_is_followed_to_its_end(office, slack, pipeline):
    _, starts, _ = pipeline
    slack.groups["S0OPS"] = [USER, "U0BOB"]
    for user in ("U0CAROL", USER):
        await office.send(command("/bot deploy api 1.2", user=user, response_url=slack.response_url()))
        await office.idle()
    card = await card_in(slack)
    await office.press(card, "Approve", USER)
    await office.idle()
    assert (starts, len(slack.posts)) == ([], 1)
    assert [whisper.text[:12] for whisper in slack.whispers] == ["Only the on-", "You made thi"]

    await office.press(card, "Approve", "U0BOB")
    await slack.posted(3)
    assert slack.replies_to(card)[-1].text == f"<@{USER}> The deploy of `api` at `1.2` succeeded."
    first, second = starts
    assert first == second
    request = {"service": "api", "version": "1.2", "by": USER, "approved_by": "U0BOB"}
    assert first[1:] == ("Bearer deploy-secret", request)


@pytest.mark.slow
async def test_the_outcome_is_posted_after_170_polls_of_a_large_status(office, slack, pipeline):
    _, _, statuses = pipeline
    statuses[:1] = [{"status": "running", "log": "x" * 250_000}] * 169
    slack.groups["S0OPS"] = [USER, "U0BOB"]
    await office.send(command("/bot deploy api 1.2", response_url=slack.response_url()))
    await office.press(await card_in(slack), "Approve", "U0BOB")

    async def has_ended():
        return len(slack.posts) == 3 or await office.bot.dead()

    await eventually(has_ended, patience=100)
    assert [letter["error"] for letter in await office.bot.dead()] == []
    assert (slack.posts[-1].text, statuses) == (f"<@{USER}> The deploy of `api` at `1.2` succeeded.", [])
