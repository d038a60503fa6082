"""People's own logins, from the question to the answer."""

import asyncio
import secrets
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.bot import eventually
from tests.support.model import call
from tests.support.oauth_service import visit
from tests.support.slack import Fault
from tests.support.slack_events import CHANNEL, reply
from worker.agent.logins.waiting import MAX_LINKS

pytestmark = pytest.mark.slow

REFUSED = (400, "This login link is unknown, has been used, or has expired. Ask the bot for a new one.\n")


@pytest.fixture(scope="module")
async def ann(shared_desk):
    shared_desk.reset()
    return await shared_desk.logged_in("ann")


async def handler_asks(desk, prompt, *, by="test.ask", tools=None, **fields):
    id = secrets.token_hex(4)
    await desk.bot.send(by, {"id": id, "prompt": prompt} | ({"tools": tools} if tools else {}), **fields)
    return await eventually(lambda: desk.bot.stored(f"answer:{id}"))


async def test_a_first_question_parks_behind_a_private_link_and_goes_on_after_it(desk):
    user = desk.person()
    question = await desk.ask(user, "use close_ticket")
    link = await desk.link(user)
    query = parse_qs(urlsplit(link).query)
    assert query["code_challenge_method"] == ["S256"]
    assert query["redirect_uri"] == [f"{desk.gateway.url}/oauth/callback"]
    assert "good for 10 minutes" in await desk.said(question, f"<@{user}> I am waiting for you to log in")
    await eventually(desk.bot.parked)
    assert not await desk.leaks(*query["state"], *query["code_challenge"])

    status, page = await desk.tracker.log_in(link, "cy")
    assert status == 200 and user in page
    assert await desk.said(question) == "RESULT closed T-1"
    assert desk.tracker.closed == [("cy", "T-1")]
    await desk.said(question, "You are logged in to tracker.")
    before, after = (set(seen.tools) for seen in desk.model.requests[:2])
    assert before - after == {"connect_tracker"}
    assert after - before == {"whoami", "close_ticket", "echo_request", "slow"}
    assert not await desk.leaks(*query["state"], *query["code_challenge"])


async def test_each_person_acts_as_themselves_even_in_one_thread(ann, desk):
    question = await desk.ask(ann, "use whoami")
    assert await desk.said(question) == "RESULT ann"
    assert "connect_tracker" not in desk.model.requests[0].tools

    bob = desk.person()
    await desk.send(reply(question, "use whoami", user=bob))
    await desk.tracker.log_in(await desk.link(bob), "bob")
    assert "whoami" not in desk.model.requests[2].tools
    await desk.said(question, "RESULT bob")
    answers = await asyncio.gather(*(desk.answer(user, "use whoami") for user in (ann, bob, bob, ann)))
    assert answers == ["RESULT ann", "RESULT bob", "RESULT bob", "RESULT ann"]


async def test_subagents_children_and_schedules_use_their_askers_login_and_no_other(ann, desk):
    def waiting(seen):
        return call("wait_for_done", id=seen.results[0].split('"')[3])

    obedient = desk.model.default

    def parent_or_child(seen):
        if "use" in seen.prompt.split() or (seen.results and "RESULT" in seen.results[0]):
            return obedient(seen) if "use" in seen.prompt.split() else seen.results[0]
        return waiting(seen) if seen.results else call("spawn_agent", prompt="use whoami")

    desk.model.default = parent_or_child
    for user, name in ((ann, "ann"), (desk.person(), "needs a login, and this run has no Slack channel")):
        answers = await asyncio.gather(
            handler_asks(desk, "use delegate", user=user),
            handler_asks(desk, "have a child do it", user=user),
            handler_asks(desk, "use whoami", by="test.later", user=user),
        )
        assert all(name in answer for answer in answers), answers


async def test_a_run_with_nobody_behind_it_is_refused(ann, desk):
    answer = await handler_asks(desk, "use whoami", channel=CHANNEL)
    assert "tracker needs a person's own login, and nobody is behind this run" in answer
    assert not desk.slack.whispers


async def test_a_turn_that_names_its_tools_can_connect_and_gets_no_others(desk):
    user = desk.person()
    asking = asyncio.create_task(
        handler_asks(desk, "use whoami", tools=["whoami"], user=user, channel=CHANNEL)
    )
    await desk.tracker.log_in(await desk.link(user), "di")
    assert await asking == "RESULT di"
    assert "close_ticket" not in desk.model.requests[1].tools


async def test_the_tools_that_a_login_brings_are_subject_to_rights(desk):
    user = desk.person()
    asking = asyncio.create_task(handler_asks(desk, "use whoami", user=user, channel="C0ELSEWHERE"))
    await desk.tracker.log_in(await desk.link(user), "dora")
    assert await asking == "RESULT dora"
    assert {"close_ticket", "slow"} & set(desk.model.requests[1].tools) == {"close_ticket"}


async def test_a_token_that_a_tool_echoes_is_masked(ann, desk):
    assert await desk.answer(ann, "use echo_request") == "RESULT you sent Bearer [secret]"
    desk.model.script(call("echo_request", fail=True))
    assert "bad request with Bearer [secret]" in await desk.answer(ann, "use echo_request")


async def test_a_state_that_is_wrong_or_used_is_refused(desk):
    user = desk.person()
    question = await desk.ask(user, "use whoami")
    back = await desk.tracker.authorize(await desk.link(user), "eve")
    callback, state = back.partition("?")[0], parse_qs(urlsplit(back).query)["state"][0]
    for query in (
        "",
        "code=1",
        f"code=1&state={state}x",
        "code=1&state=%ff%00",
        "error=access_denied&state=1",
    ):
        assert await visit(f"{callback}?{query}") == REFUSED
    assert (await visit(f"{callback}?state={state}"))[0] == 400
    assert (await visit(back, "HEAD"))[0] == 405

    visits = sorted(await asyncio.gather(*(visit(back) for _ in range(4))))
    assert (visits[0][0], visits[1:]) == (200, [REFUSED] * 3)
    assert await desk.said(question) == "RESULT eve"
    assert await visit(back) == REFUSED


async def test_a_login_that_times_out_is_said_and_its_link_is_dead(desk):
    user = desk.person()
    question = await desk.ask(user, "use hurried_whoami")
    link = await desk.link(user)
    assert "timed out" in await desk.said(question)
    await desk.said(question, f"<@{user}> The login to hurried timed out")
    await asyncio.sleep(1)  # the link is made after the wait has begun
    assert await desk.tracker.log_in(link, "late") == REFUSED


async def test_a_login_that_is_denied_is_said_and_the_model_cannot_send_a_second_link(desk):
    user = desk.person()
    desk.model.script(call("connect_tracker"), call("connect_tracker"))
    question = await desk.ask(user, "use whoami")
    assert "was not granted" in (await desk.tracker.log_in(await desk.link(user), None))[1]
    assert "The login to tracker was denied" in await desk.said(question)
    await desk.said(question, f"<@{user}> The login to tracker was denied")
    assert not desk.slack.whispers


async def test_a_code_that_the_service_refuses_is_said(desk):
    user = desk.person()
    question = await desk.ask(user, "use whoami")
    back = await desk.tracker.authorize(await desk.link(user), "flo")
    await visit(back.replace("code=code", "code=mode"))
    assert "invalid_grant" in await desk.said(question, f"<@{user}> The login to tracker failed")
    await desk.said(question)


async def test_stop_ends_the_wait(desk):
    user = desk.person()
    question = await desk.ask(user, "use whoami")
    await desk.said(question, "I am waiting")
    await desk.send(reply(question, "stop", user=user))
    await desk.said(question, "The login to tracker was stopped")
    await desk.said(question, "Stopped.")
    assert len(desk.model.requests) == 1


async def test_a_link_that_slack_refuses_fails_the_call_at_once(desk):
    desk.slack.fail("chat.postEphemeral", Fault("user_not_in_channel"))
    assert "use `/bot login tracker`, then ask again" in await desk.answer(desk.person(), "use whoami")


async def test_calls_that_meet_a_revoked_login_share_one_link_and_each_runs_once(desk):
    user = await desk.logged_in("gus")
    desk.tracker.grants.revoke("gus", refresh_too=False)
    assert await desk.answer(user, "use whoami") == "RESULT gus"
    assert desk.tracker.grants.refreshes["gus"] == 1

    desk.tracker.grants.revoke("gus")
    question = await desk.ask(user, "use close_ticket whoami whoami")
    link = await desk.link(user)
    await eventually(desk.bot.parked)
    await desk.tracker.log_in(link, "gus")
    assert await desk.said(question) == "RESULT closed T-1 gus gus"
    assert (desk.tracker.closed, desk.slack.whispers) == ([("gus", "T-1")], [])


async def test_a_token_that_lacks_a_scope_gets_a_new_link(desk):
    user = await desk.logged_in("gia")
    for grant in desk.tracker.grants.access.values():
        grant.scopes = [] if grant.subject == "gia" else grant.scopes
    question = await desk.ask(user, "use whoami")
    await desk.tracker.log_in(await desk.link(user), "gia")
    assert await desk.said(question) == "RESULT gia"


async def test_a_person_gets_only_so_many_links(desk):
    user = desk.person()
    await desk.command(user, "/bot login tracker")
    await desk.link(None)
    key = desk.bot.key(f"logins:user:{user}")
    [link] = [record for field, record in (await desk.bot.redis.hgetall(key)).items() if "link:" in field]
    await desk.bot.redis.hset(key, mapping={f"link:tracker:{n}": link for n in range(MAX_LINKS - 1)})
    assert f"was sent {MAX_LINKS} links lately" in await desk.answer(user, "use whoami")


async def test_the_commands_log_in_and_out(desk):
    user = desk.person()

    async def says(line):
        await desk.command(user, line)
        return (await desk.take_whisper()).text

    assert await says("/bot logout tracker") == "You were not logged in to tracker."
    assert 'did you mean "tracker"' in await says("/bot logout trakcer")
    assert "moonbus logout team" in await says("/bot logout team")
    await desk.command(user, "/bot login tracker")
    await desk.tracker.log_in(await desk.link(None), "hal")
    assert (await desk.take_whisper()).text == "You are logged in to tracker."
    assert not desk.slack.posts
    assert await desk.answer(user, "use whoami") == "RESULT hal"

    assert await says("/bot LOGOUT Tracker") == "You are logged out of tracker."
    assert not desk.tracker.grants.has_tokens("hal")
    assert not await desk.bot.redis.exists(desk.bot.key(f"logins:user:{user}"))
    question = await desk.ask(user, "use whoami")
    link = await desk.link(user)
    await says("/bot logout tracker")
    assert "was stopped" in await desk.said(question)
    assert await desk.tracker.log_in(link, "hal") == REFUSED
    trail = (await desk.bot.moonbus("audit", "--json")).json()
    assert [entry["action"] for entry in trail if entry["user"] == user] == ["logout", "login"]


async def test_tokens_that_are_copied_to_another_person_do_not_open(ann, desk):
    user, key = desk.person(), desk.bot.key("logins:user:")
    await desk.bot.redis.copy(key + ann, key + user)
    assert "needs a login" in await handler_asks(desk, "use whoami", user=user)
