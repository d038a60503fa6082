"""Requests that are forged, malformed or too large are refused quickly and quietly."""

import asyncio
import json
import time
from urllib.parse import urlsplit

import pytest

from tests.support import slack_events as slack
from tests.support.slack_events import SlackSender, post, signature_headers

FORM = "application/x-www-form-urlencoded"
MEBIBYTE = 1024 * 1024


async def test_slack_can_verify_the_url(door):
    answer = await door.slack.send({"type": "url_verification", "challenge": "abc"})
    assert (answer.status, json.loads(answer.text)) == (200, {"challenge": "abc"})
    assert (
        await post(f"{door.url}/slack/events", b"ssl_check=1&token=x", {"Content-Type": FORM})
    ).status == 200


@pytest.mark.parametrize(
    "forge",
    [
        lambda body: {},
        lambda body: signature_headers(body, "another secret"),
        lambda body: signature_headers(body + b" "),
        lambda body: signature_headers(body, timestamp=int(time.time()) - 400),
        lambda body: signature_headers(body, timestamp="9" * 400),
        lambda body: signature_headers(body, timestamp="soon"),
        lambda body: signature_headers(body) | {"X-Slack-Signature": "v0=é"},
    ],
)
async def test_a_bad_signature_gets_401(door, forge):
    body, content_type = slack.encode(slack.mention("hello"))
    answer = await post(f"{door.url}/slack/events", body, {"Content-Type": content_type, **forge(body)})
    assert (answer.status, await door.events()) == (401, [])


async def test_the_signature_is_checked_before_the_body_is_parsed(door):
    assert (await SlackSender(door.url, "another secret").send_raw(b"{oops")).status == 401


@pytest.mark.parametrize(
    ("body", "content_type", "reason"),
    [
        (b'{"type": ', "application/json", "not JSON"),
        (b"", "application/json", "not JSON"),
        (b"[1]", "application/json", "must be a JSON object"),
        (b'{"a":' * 5000 + b"1" + b"}" * 5000, "application/json", "nested deeper"),
        (b'{"text": "\xff"}', "application/json", "not UTF-8"),
        (b'{"type": "event_callback", "event": 7}', "application/json", "needs an object"),
        (b"payload=%7Boops", FORM, "not JSON"),
        (b"no form at all", FORM, "neither JSON nor a form"),
    ],
    ids=range(8),
)
async def test_a_malformed_body_gets_400_with_the_reason(door, body, content_type, reason):
    answer = await door.slack.send_raw(body, content_type)
    assert answer.status == 400
    assert reason in answer.text


async def test_no_field_of_the_wrong_type_causes_a_server_error(door):
    root = slack.mention("hello")
    samples = root, slack.edit(root, "x"), slack.reaction("+1", "1.1"), slack.click("a", "b", {"ts": "1.1"})
    for sample in samples:
        for holder in (sample, sample.get("event", {})):
            for name, value in holder.items():
                for wrong in (None, [7], {"id": []}):
                    holder[name] = wrong
                    answer = await door.slack.send_raw(json.dumps(sample).encode())
                    assert answer.status in (200, 400), (name, wrong, answer)
                holder[name] = value


async def test_half_an_emoji_does_not_lose_its_message(door):
    [event] = await door.deliver(slack.message("cut \ud83d"))
    assert event["text"] == "cut \ufffd"


async def test_a_body_over_the_limit_gets_413_with_or_without_a_length(door):
    body = b" " * (MEBIBYTE + 1)

    async def chunks():
        yield body

    for content in (body, chunks()):
        answer = await post(f"{door.url}/slack/events", content, signature_headers(body))
        assert answer.status == 413


async def test_a_flood_of_bad_requests_does_not_flood_the_log(door):
    before = len(door.process.output.splitlines())
    address = urlsplit(door.url)
    for noise in (
        b"\x16\x03\x01 not HTTP\r\n\r\n",
        b"POST /slack/events HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{",
    ):
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        writer.write(noise)
        writer.write_eof()
        await reader.read()
        writer.close()
    for _ in range(50):
        await SlackSender(door.url, "another secret").send(slack.mention("hello"))
    assert len(door.process.output.splitlines()) - before <= 2
    assert "Traceback" not in door.process.output
