"""Socket Mode, over real WebSockets."""

import pytest

from tests.support import slack_events as slack
from tests.support.bot import eventually
from tests.support.socket_mode import APP_TOKEN


@pytest.fixture(scope="module")
async def socket_door(open_door):
    return await open_door(
        config='[slack]\nchannels = ["C0OPS"]', SLACK_APP_TOKEN=APP_TOKEN, SLACK_SIGNING_SECRET=""
    )


@pytest.fixture
async def door(socket_door):
    await eventually(lambda: len(socket_door.api.peers) == 2)
    await socket_door.forget()
    return socket_door


async def acknowledged(door, *envelopes):
    await eventually(lambda: door.api.acks.keys() >= set(envelopes))
    return [door.api.acks[envelope] for envelope in envelopes]


async def replaced(door, old):
    await eventually(lambda: len(door.api.peers) == 2 and not set(old) & set(door.api.peers))


async def test_events_commands_and_clicks_arrive_on_either_connection(door):
    first, second = door.api.peers
    asked = slack.mention("hello")
    await acknowledged(
        door,
        await first.send(asked),
        await second.send(asked, retry_attempt=1, retry_reason="timeout"),
        await second.send(slack.command("/bot status")),
        await first.send(slack.click("retry", "1", {"ts": slack.new_ts()})),
    )
    assert sorted(event["type"] for event in await door.events()) == [
        "slack.action",
        "slack.command",
        "slack.mention",
    ]


async def test_a_burst_in_one_thread_keeps_its_order(door):
    root = slack.message("0")
    burst = [root, *(slack.reply(root, str(n)) for n in range(1, 100))]
    await acknowledged(door, *[await door.api.peers[0].send(payload) for payload in burst])
    assert [event["text"] for event in await door.events()] == [str(n) for n in range(100)]


async def test_what_redis_refuses_is_not_acknowledged_and_its_retry_is_published(door):
    peer, asked = door.api.peers[0], slack.mention("hello")
    await door.redis.set(door.key("backlog"), 10**9)
    refused = await peer.send(asked)
    await eventually(lambda: "backlog is full" in door.process.output)
    await door.redis.delete(door.key("backlog"))
    await acknowledged(door, await peer.send(asked, retry_attempt=1))
    assert refused not in door.api.acks
    assert len(await door.events()) == 1


async def test_a_command_that_is_left_out_gets_its_note_in_the_acknowledgement(door):
    [ack] = await acknowledged(
        door, await door.api.peers[0].send(slack.command("/bot x", channel="C0RANDOM"))
    )
    assert ack["payload"]["text"] == "This bot is not enabled in this conversation."


async def test_malformed_frames_do_not_end_a_connection(door):
    peer = door.api.peers[0]
    for frame in ("", "{oops", "[]", '{"envelope_id": "e1", "payload": 7}'):
        await peer.socket.send_str(frame)
    await acknowledged(door, "e1", await peer.send(slack.mention("hello")))
    assert len(await door.events()) == 1


async def test_a_refresh_opens_the_new_connection_before_the_old_one_closes(door):
    old = list(door.api.peers)
    door.api.history.clear()
    for peer in old:
        await peer.socket.send_json({"type": "disconnect", "reason": "warning"})
    last_words = await old[0].send(slack.mention("still here"))
    await replaced(door, old)
    assert door.api.history[0] == "open"
    assert last_words in door.api.acks


async def test_readiness_shows_a_lost_connection_until_it_is_back(door):
    old = list(door.api.peers)
    door.api.errors["apps.connections.open"] = "invalid_auth"
    for peer in old:
        await peer.socket.close()
    await door.until_readiness(503, "SLACK_APP_TOKEN was refused")
    door.api.errors.clear()
    await door.until_readiness(200)
    await replaced(door, old)
    assert "Traceback" not in door.process.output


@pytest.mark.slow
async def test_a_silent_peer_shows_in_readiness_and_is_replaced(door):
    old = list(door.api.peers)
    for peer in old:
        peer.silent = True
    await door.until_readiness(503, "Slack is silent")
    await replaced(door, old)
    await door.until_readiness(200)
    await acknowledged(door, await door.api.peers[0].send(slack.mention("hello")))
    assert len(await door.events()) == 1


async def test_signed_requests_are_refused_without_a_signing_secret(door):
    assert (await slack.SlackSender(door.url, secret="").send(slack.mention("hello"))).status == 401
