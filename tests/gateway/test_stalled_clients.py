"""Clients that stall are dropped, hold little meanwhile, and keep nobody else out."""

import asyncio
import gzip

import pytest

from tests.support import slack_events as slack
from tests.support import webhooks
from tests.support.bot import PATIENCE
from tests.support.stalling import MOST_OF_A_BODY, POST, Stallers
from worker.cli.process import allow_many_sockets

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n" + (b"2710\r\n" + b"x" * 10_000 + b"\r\n") * 90


@pytest.fixture
async def stallers():
    allow_many_sockets()
    async with Stallers() as stallers:
        yield stallers


async def answers(connections):
    return await asyncio.wait_for(asyncio.gather(*connections), PATIENCE)


async def slack_gets_in(door):
    return len(await door.deliver(slack.mention("hello"))) == 1


@pytest.mark.slow
async def test_stalled_clients_of_every_kind_are_dropped_while_slack_gets_in(door, stallers):
    bodies = await stallers.open(door.url, MOST_OF_A_BODY, 250) + await stallers.open(door.url, CHUNKED, 250)
    silent = await stallers.open(door.url, count=400)
    kept_alive = []
    for url in (door.url, door.process.metrics_url):
        for sent in (b"", b"GET /he", POST + b"X-Slow: a"):
            silent += await stallers.open(url, sent)
        for sent in (HEALTH, HEALTH + POST, HEALTH[:-2] + b"Content-Length: 9\r\n\r\nabc"):
            kept_alive += await stallers.open(url, sent)
    assert await slack_gets_in(door)

    assert set(await answers(silent)) == {b""}
    assert all(answer.startswith(b"HTTP/1.1 200") for answer in await answers(kept_alive))
    held_to_the_end = sum(answer.startswith(b"HTTP/1.1 408") for answer in await answers(bodies))
    assert 0 < held_to_the_end <= 48 * 2**20 // 900_000
    assert await slack_gets_in(door)
    assert "Traceback" not in door.process.output


async def test_the_oldest_connections_make_room_for_new_ones(door, stallers):
    oldest = await stallers.open(door.url, POST + b"Content-Length: 9\r\n\r\n", 10)
    await door.get("/healthz")  # by its answer, those requests have begun
    await stallers.open(door.url, count=1024)
    assert await slack_gets_in(door)
    assert set(await answers(oldest)) == {b""}  # had they been kept, they would have got a 408


async def test_oversized_headers_end_their_connection(door, stallers):
    headers = b"".join(b"X-%d: %s\r\n" % (n, b"a" * 8000) for n in range(20))
    sent = HEALTH[:-2] + headers + b"Connection: close\r\n\r\n"
    assert await answers(await stallers.open(door.url, sent)) == [b""]


async def test_answered_requests_count_against_no_limit(door, stallers):
    request = POST + b"Content-Length: 900000\r\n\r\n" + b"x" * 900_000
    last = HEALTH[:-2] + b"Connection: close\r\n\r\n"
    (answer,) = await answers(await stallers.open(door.url, request * 60 + last))
    assert (answer.count(b"HTTP/1.1 401"), answer.count(b"HTTP/1.1 200")) == (60, 1)


async def test_a_compressed_body_is_not_unpacked(door):
    answer = await webhooks.send(door.url, "hook", gzip.compress(b"{}"), {"Content-Encoding": "gzip"})
    assert answer.status == 400
