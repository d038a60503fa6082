"""Logins with several workers, and with workers that die."""

import asyncio

import pytest

from tests.support.bot import eventually
from tests.support.model import Answer
from tests.support.oauth_service import Gate
from worker.agent.logins.account import MAX_CONNECTIONS

pytestmark = pytest.mark.slow


async def test_the_turn_goes_on_after_a_kill_and_a_deploy_with_the_callback_in_between(desk):
    user = desk.person()
    hold = desk.slack.hold("chat.postEphemeral", took_effect=True)
    question = await desk.ask(user, "use close_ticket")
    first_link = await desk.link(user)
    await desk.worker.kill()
    hold.release()
    desk.worker = await desk.bot.start("worker")
    await desk.link(user)  # nobody knew whether the first had arrived
    await eventually(desk.bot.parked)

    await desk.worker.kill()
    assert (await desk.tracker.log_in(first_link, "ida"))[0] == 200
    assert not await desk.leaks()
    desk.bot.write("handlers/more.lua", 'require("bus").on("other", function() end)')
    desk.worker = await desk.bot.start("worker")
    assert await desk.said(question) == "RESULT closed T-1"
    assert desk.tracker.closed == [("ida", "T-1")]
    assert (len(desk.model.requests), len(desk.slack.posts)) == (3, 2)


async def test_workers_that_need_a_token_at_once_refresh_it_once(desk):
    grants = desk.tracker.grants
    user = await desk.logged_in("jo")
    await desk.worker.stop()
    workers = [await desk.bot.start("worker", MOONBUS_CONCURRENCY=2) for _ in range(2)]
    grants.revoke("jo", refresh_too=False)
    grants.after_rotating = Gate()
    before = len(desk.model.requests)
    questions = [await desk.ask(user, "use whoami whoami") for _ in range(4)]
    await desk.model.received(before + 4)
    await eventually(lambda: grants.after_rotating.reached)
    await asyncio.sleep(1)  # time for the other worker to go wrong
    grants.after_rotating.opened.set()
    assert [await desk.said(question) for question in questions] == ["RESULT jo jo"] * 4
    assert grants.refreshes["jo"] == 1
    for worker in workers:
        await worker.stop()
    desk.worker = await desk.bot.start("worker")


async def test_a_right_that_is_lost_during_the_wait_stops_the_call(desk):
    user, config = await desk.logged_in("kay"), (desk.bot.folder / "moonbus.toml").read_text()
    desk.tracker.grants.revoke("kay")
    question = await desk.ask(user, "use close_ticket")
    link = await desk.link(user)
    await eventually(desk.bot.parked)
    await desk.worker.kill()
    desk.bot.write("moonbus.toml", config + f'[rights.close_ticket]\nusers = ["{desk.person()}"]')
    desk.worker = await desk.bot.start("worker")
    await desk.tracker.log_in(link, "kay")
    assert "not allowed" in await desk.said(question)
    assert not desk.tracker.closed
    await desk.worker.kill()
    desk.bot.write("moonbus.toml", config)
    desk.worker = await desk.bot.start("worker")


async def test_a_worker_opens_only_so_many_connections(desk):
    user, gate = await desk.logged_in("kim"), desk.tracker.gate
    desk.model.script(*[Answer(calls=[("slow", {})] * 24)] * 3)
    questions = [await desk.ask(user, "use slow") for _ in range(3)]
    await eventually(lambda: gate.reached >= MAX_CONNECTIONS)
    await asyncio.sleep(0.5)
    assert gate.reached == MAX_CONNECTIONS
    gate.opened.set()
    assert [(await desk.said(question)).count("kim") for question in questions] == [24] * 3


@pytest.mark.timeout(180)
async def test_a_kill_that_loses_the_rotated_token_costs_a_new_login_and_not_the_call(desk):
    grants = desk.tracker.grants
    grants.lifetime = 2
    user = await desk.logged_in("lou")
    grants.lifetime, grants.after_rotating = 3600, Gate()
    await asyncio.sleep(2)
    question = await desk.ask(user, "use close_ticket")
    await eventually(lambda: grants.after_rotating.reached)
    await desk.worker.kill()
    grants.after_rotating.opened.set()
    desk.worker = await desk.bot.start("worker")
    await desk.slack.until(lambda: desk.slack.whispers, 90)  # the dead worker's lock has to run out
    await desk.tracker.log_in(await desk.link(user), "lou")
    assert await desk.said(question) == "RESULT closed T-1"
    assert desk.tracker.closed == [("lou", "T-1")]
