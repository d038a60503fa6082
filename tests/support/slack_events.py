"""Builds what Slack sends to a bot, and sends it signed.

    slack = SlackSender(f"http://127.0.0.1:{port}")
    asked = mention("is the API up?")
    assert (await slack.send(asked)).status == 200
    await slack.send(reply(asked, "and the database?"))

Extra keyword arguments of the builders go into the message, as in `mention("hi", user="U0BOB")`.
"""

import hashlib
import hmac
import io
import itertools
import json
import time
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp

SIGNING_SECRET = "test-signing-secret"
TEAM, APP = "T0HOME", "A0MOONBUS"
BOT_USER, BOT_ID = "U0BOT", "B0BOT"
USER, CHANNEL, DM_CHANNEL = "U0ALICE", "C0OPS", "D0ALICE"

_serial = itertools.count(1)
_last_microsecond = 0


def new_ts():
    """The time as Slack writes it, later than every earlier one."""
    global _last_microsecond
    _last_microsecond = max(_last_microsecond + 1, time.time_ns() // 1000)
    return "{}.{:06}".format(*divmod(_last_microsecond, 1_000_000))


def callback(event, **outer):
    """The Events API payload around an inner event."""
    installation = {"enterprise_id": None, "team_id": TEAM, "user_id": BOT_USER, "is_bot": True}
    return {
        "type": "event_callback",
        "team_id": TEAM,
        "api_app_id": APP,
        "event_id": f"Ev{next(_serial):08}",
        "event_time": int(time.time()),
        "authorizations": [installation],
        "is_ext_shared_channel": False,
        "event": {"event_ts": new_ts(), **event},
        **outer,
    }


def message(text, **fields):
    """A person's message in a channel. A field given as None is left out."""
    event = {"type": "message", "channel": CHANNEL, "user": USER, "team": TEAM, "ts": new_ts(), "text": text}
    event["channel_type"] = "im" if fields.get("channel", CHANNEL).startswith("D") else "channel"
    return callback({name: value for name, value in (event | fields).items() if value is not None})


def mention(text, **fields):
    return message(f"<@{BOT_USER}> {text}", **{"type": "app_mention", "channel_type": None, **fields})


def twin(payload):
    """The `message` that Slack sends beside an `app_mention`."""
    return callback({**payload["event"], "type": "message", "channel_type": "channel"})


def direct_message(text, **fields):
    return message(text, **{"channel": DM_CHANNEL, **fields})


def reply(parent, text, **fields):
    """A message in the thread of `parent`, an earlier payload."""
    event = parent["event"]
    return message(
        text, **{"channel": event["channel"], "thread_ts": event.get("thread_ts", event["ts"]), **fields}
    )


def bot_message(text, **fields):
    """Another app's message."""
    return message(text, **{"user": "U0OTHERBOT", "bot_id": "B0OTHER", "app_id": "A0OTHER", **fields})


def own_message(text, **fields):
    """Slack's echo of something that the bot posted."""
    return message(text, **{"user": BOT_USER, "bot_id": BOT_ID, "app_id": APP, **fields})


def change(payload, **changes):
    """A `message_changed` for an earlier payload. Only with `edited` is it a person's doing."""
    before = payload["event"]
    return _about(before, "message_changed", message={**before, **changes})


def edit(payload, text):
    return change(payload, text=text, edited={"user": payload["event"].get("user"), "ts": new_ts()})


def delete(payload):
    return _about(payload["event"], "message_deleted", deleted_ts=payload["event"]["ts"])


def _about(before, subtype, **fields):
    event = {
        "type": "message",
        "subtype": subtype,
        "hidden": True,
        "channel": before["channel"],
        "ts": new_ts(),
    }
    return callback({**event, "previous_message": before, **fields})


def reaction(name, ts, *, channel=CHANNEL, user=USER, item_user=BOT_USER, added=True):
    item = {"type": "message", "channel": channel, "ts": ts}
    kind = "reaction_added" if added else "reaction_removed"
    return callback({"type": kind, "user": user, "reaction": name, "item": item, "item_user": item_user})


def command(line, *, user=USER, channel=CHANNEL, response_url="http://127.0.0.1:9/respond"):
    """A slash command as typed, such as "/bot deploy api"."""
    name, _, text = line.partition(" ")
    return {
        "token": "legacy-verification-token",
        "team_id": TEAM,
        "api_app_id": APP,
        "channel_id": channel,
        "user_id": user,
        "command": name,
        "text": text,
        "response_url": response_url,
        "trigger_id": new_ts(),
    }


def click(
    action_id,
    value,
    message,
    *,
    user=USER,
    team=TEAM,
    channel=CHANNEL,
    response_url="http://127.0.0.1:9/respond",
):
    """A click on `message`, which has a `ts` and perhaps a `thread_ts`, `channel` and `blocks`."""
    channel = message.get("channel", channel)
    return {
        "type": "block_actions",
        "token": "legacy-verification-token",
        "api_app_id": APP,
        "team": {"id": TEAM},
        "user": {"id": user, "team_id": team},
        "channel": {"id": channel},
        "container": {"type": "message", "channel_id": channel, "message_ts": message["ts"]},
        "message": message,
        "actions": [{"type": "button", "action_id": action_id, "value": value, "action_ts": new_ts()}],
        "response_url": response_url,
        "trigger_id": new_ts(),
    }


def thread_of(payload):
    """The `thread` of the event that a message's payload becomes."""
    event = payload["event"]
    return f"slack:{event['channel']}:{event.get('thread_ts', event['ts'])}"


def encode(payload):
    """The body and content type with which Slack sends this kind of payload."""
    if "command" in payload:
        return urlencode(payload).encode(), "application/x-www-form-urlencoded"
    if payload.get("type") in ("block_actions", "view_submission"):
        return urlencode({"payload": json.dumps(payload)}).encode(), "application/x-www-form-urlencoded"
    return json.dumps(payload).encode(), "application/json"


def signature_headers(body, secret=SIGNING_SECRET, timestamp=None):
    timestamp = str(int(time.time()) if timestamp is None else timestamp)
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest}"}


@dataclass
class Answer:
    status: int
    text: str


async def post(url, body, headers):
    content = io.BytesIO(body) if isinstance(body, bytes) else body  # aiohttp warns about large bytes
    async with aiohttp.request("POST", url, data=content, headers=headers) as response:
        return Answer(response.status, await response.text())


@dataclass
class SlackSender:
    gateway_url: str
    secret: str = SIGNING_SECRET

    async def send(self, payload, *, retry=0):
        body, content_type = encode(payload)
        headers = {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"} if retry else {}
        return await self.send_raw(body, content_type, headers)

    async def send_raw(self, body, content_type="application/json", headers=None):
        """Send any bytes, correctly signed unless `headers` says otherwise."""
        signed = {"Content-Type": content_type, **signature_headers(body, self.secret), **(headers or {})}
        return await post(f"{self.gateway_url}/slack/events", body, signed)
