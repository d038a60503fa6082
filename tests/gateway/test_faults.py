"""Whatever is broken behind it, the gateway never acknowledges an event that it does not have."""

import asyncio

import pytest

from tests.support import slack_events as slack
from tests.support import webhooks
from tests.support.bot import eventually
from tests.support.webhooks import group


@pytest.fixture(scope="module")
async def fragile(open_door):
    return await open_door(MOONBUS_MAX_BACKLOG="3", MOONBUS_MAX_THREAD_BACKLOG="1")


@pytest.fixture
async def door(fragile):
    await fragile.forget()
    return fragile


async def statuses(door, asked):
    answers = await asyncio.gather(door.slack.send(asked), webhooks.send(door.url, "alertmanager", group()))
    return [answer.status for answer in answers]


async def assert_retries_are_taken(door, asked):
    await door.until_readiness(200)
    assert await statuses(door, asked) == [200, 200]
    assert sorted(event["type"] for event in await door.events()) == ["alert.firing", "slack.mention"]
    assert "Traceback" not in door.process.output


async def test_a_full_backlog_gets_503_and_the_retry_is_no_repeat(door):
    for _ in range(3):
        await door.slack.send(slack.message("filler"))
    asked = slack.mention("hello")
    assert await statuses(door, asked) == [503, 503]
    assert await door.get("/readyz") == (503, "the backlog is full\n")
    assert len(await door.events()) == 3
    await assert_retries_are_taken(door, asked)


async def test_a_full_thread_holds_up_no_other(door):
    root = slack.mention("first")
    payloads = root, slack.reply(root, "second"), slack.reply(root, "third"), slack.mention("elsewhere")
    assert [(await door.slack.send(payload)).status for payload in payloads] == [200, 200, 503, 200]


async def test_redis_out_of_memory_gets_503(door):
    asked = slack.mention("hello")
    await door.redis.config_set("maxmemory", 1)
    try:
        assert await statuses(door, asked) == [503, 503]
    finally:
        await door.redis.config_set("maxmemory", 0)
    await assert_retries_are_taken(door, asked)


async def test_redis_away_gets_503_until_it_is_back(door):
    asked = slack.mention("hello")
    door.server.kill()
    try:
        for _ in range(20):
            assert await statuses(door, asked) == [503, 503]
        await door.until_readiness(503, "Redis is not available")
        assert await door.get("/healthz") == (200, "ok\n")
        assert door.process.output.count("Redis cannot take the event") <= 4
    finally:
        await door.server.start()
    await assert_retries_are_taken(door, asked)


@pytest.mark.slow
async def test_redis_frozen_gets_503_and_the_retry_makes_no_second_event(door):
    asked = slack.mention("hello")
    door.server.freeze()
    try:
        assert await statuses(door, asked) == [503, 503]
        await door.until_readiness(503, "Redis is not available")
    finally:
        door.server.thaw()
    await assert_retries_are_taken(door, asked)


async def test_a_message_is_not_acknowledged_while_nothing_names_the_bot(door):
    anonymous = {"authorizations": []}
    door.api.errors["auth.test"] = "internal_error"
    asked = slack.twin(slack.mention("hello")) | anonymous
    assert (await door.slack.send(asked)).status == 503
    assert len(await door.deliver(slack.mention("this payload names it"))) == 1
    door.api.errors.clear()

    async def is_taken():
        return (await door.slack.send(asked, retry=1)).status == 200

    await eventually(is_taken)
    calls = door.api.calls["auth.test"]
    events = await door.deliver(slack.own_message("hi") | anonymous)
    assert [(event["type"], event["text"]) for event in events] == [("slack.mention", "hello")]
    assert door.api.calls["auth.test"] == calls
