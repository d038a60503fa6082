"""What run records keep of Slack's journal entries."""

from dataclasses import replace

from worker.core.data import Json
from worker.core.foreign_json import string, table
from worker.core.run import Action
from worker.effects.summaries import LOOK_UP, WITHOUT_RESULT, Facts, Summary, clip, excerpt
from worker.slack.bindings.message_events import MESSAGES
from worker.slack.place import Place

OVERHEARD = (*(kind for kind in MESSAGES if kind != "slack.mention"), "slack.reaction")

_POSTING_METHODS = ("chat.postMessage", "chat.meMessage")


def subject_of_message(channel: str, ts: str) -> str:
    """Finds the run that posted it."""
    return f"posted:{channel}:{ts}"


def subject_of_upload(thread: str) -> str:
    """Slack does not tell the ts of the message with an upload, so only its thread finds the run."""
    return f"uploaded:{thread}"


def _start_of_post(address: Json, posted: Action | None) -> Facts:
    return {"subject": excerpt(address)} | ({"text": clip(posted.arguments["text"])} if posted else {})


def _posted(_subject: Json, message: Json) -> list[str]:
    return [subject_of_message(message["channel"], message["ts"])]


def _channel_of_post(address: Json, message: Json) -> str:
    """The address may name its channel, and then only Slack's answer has the id."""
    channel = string((message or address)["channel"])
    return channel if channel.isupper() else ""


def _posted_by_call(subject: Json, answer: Json) -> list[str]:
    return _posted(subject, answer) if subject[0] in _POSTING_METHODS else []


def _uploaded(subject: Json, _file: Json) -> list[str]:
    return [subject_of_upload(Place(**subject[0]).thread)]


_READ = replace(WITHOUT_RESULT, only_reads=True)
_OF_A_CHANNEL = replace(_READ, channel=lambda channel, _: string(channel))

SUMMARIES = {
    "slack.post": Summary(
        _start_of_post,
        lambda message: {"ts": message["ts"]},
        is_notable=True,
        subjects=_posted,
        channel=_channel_of_post,
    ),
    "slack.update": Summary(channel=lambda subject, _: string(subject[0])),
    "slack.upload": Summary(
        is_notable=True, subjects=_uploaded, channel=lambda subject, _: _channel_of_post(subject[0], None)
    ),
    "slack.call": Summary(
        subjects=_posted_by_call,
        channel=lambda subject, answer: string(table(answer).get("channel"), subject[1]),
    ),
    "slack.form": Summary(of_result=lambda answer: {"user": answer["user"]}),
    "slack.thread": replace(_READ, channel=lambda thread, _: Place.of(thread).channel),
    "slack.history": _OF_A_CHANNEL,
    "slack.messages": _OF_A_CHANNEL,
    **dict.fromkeys(("slack.read_file", "slack.twin", "slack.late_twin"), _READ),
    **dict.fromkeys(("slack.channel", "slack.in_group", "slack.link", "slack.time", "slack.user"), LOOK_UP),
}
