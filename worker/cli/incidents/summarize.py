"""`moonbus summarize`: the incident bot's report on a Slack export."""

import re
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from worker.cli.incidents.rehearsal import Send, rehearse, shipped_bot
from worker.cli.incidents.slack_export import Channel, read_channel, ts_of
from worker.cli.output import print_text
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.event import Event
from worker.core.foreign_json import Table, table
from worker.effects.call import Call
from worker.slack.bindings.messages import MAX_MESSAGES
from worker.slack.place import Place
from worker.slack.terminal.screen import printable
from worker.slack.terminal.terminal import Terminal

_KINDS = {"summary": "summarize", "timeline": "timeline", "postmortem": "postmortem"}


@dataclass(frozen=True, slots=True)
class Selection:
    channel: str | None
    thread: str | None
    since: str | None
    until: str | None


async def summarize(settings: Settings, path: Path, selection: Selection, report: str, workspace: str) -> int:
    if report not in _KINDS:
        raise SetupError(f'--report must be one of {", ".join(_KINDS)}, not "{report}"')
    channel = _selected(read_channel(path, selection.channel), selection, path)
    export = _Export(channel, _address_of(workspace))
    progress = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    task = progress.add_task("Reading messages", total=len(channel.messages))
    written: Table = {}

    async def on_page(call: Call) -> None:
        progress.update(task, completed=call.scope.event.data.get("read", 0))

    async def on_written(call: Call) -> None:
        written.update(call.scope.event.data)
        if not written.get("problem"):
            progress.update(task, completed=len(channel.messages))

    async def play(send: Send) -> int:
        with progress:
            await send(Event("incident.report", "export", {"kind": _KINDS[report], "channel": channel.id}))
        if not written:
            raise SetupError("incidents.lua wrote no report; it must handle the event incident.report")
        print_text(written["markdown"].rstrip())
        if problem := written.get("problem"):
            print(f"moonbus: the report is incomplete: {printable(problem)}", file=sys.stderr)
        return int(bool(problem))

    with ExitStack() as stack:
        if not (settings.handlers_folder / "incidents.lua").is_file():
            own = table(settings.config.values.get("handlers")).get("incidents", {})
            settings = stack.enter_context(shipped_bot(settings, {"incidents": own}))
        return await rehearse(
            settings, export, play, {"incident.report": on_page, "incident.reported": on_written}
        )


class _Export(Terminal):
    """A Slack with one channel. It lists replies beside their roots, which an export may not even hold."""

    def __init__(self, channel: Channel, address: str) -> None:
        super().__init__()
        self._channel = channel
        self._address = address

    async def call(self, method: str, arguments: Table) -> Table:
        if method == "auth.test":
            return {"url": self._address}
        if method == "users.info":
            return {"user": self._channel.users.get(arguments["user"], {})}
        if method == "conversations.history":
            return {"messages": [each | {"reply_count": None} for each in reversed(self._channel.messages)]}
        return await super().call(method, arguments)


def _selected(channel: Channel, selection: Selection, path: Path) -> Channel:
    since, until = _moment("--since", selection.since, 0), _moment("--until", selection.until, float("inf"))
    root = _root_of(selection.thread) if selection.thread else None
    messages = [
        message
        for message in channel.messages
        if since <= float(message["ts"]) < until and root in (None, message["thread_ts"] or message["ts"])
    ]
    if not messages:
        raise SetupError(f"{path} has no messages" + (" that fit the options" if channel.messages else ""))
    if len(messages) > MAX_MESSAGES:
        size = f"{len(messages):,} messages, and the limit is {MAX_MESSAGES:,}"
        raise SetupError(f"{path} has {size}; narrow it with --since, --until or --thread")
    return replace(channel, messages=messages)


def _moment(option: str, given: str | None, default: float) -> float:
    if given is None:
        return default
    try:
        moment = datetime.fromisoformat(given.strip())
    except ValueError:
        raise SetupError(f'{option} must be like 2025-03-01 or 2025-03-01T14:00, not "{given}"') from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _root_of(given: str) -> str:
    """From a ts, or a link to any message of the thread."""
    place = Place.linked_by(given)
    if ts := ts_of(place.thread_ts if place else given):
        return ts
    raise SetupError(
        f'--thread must be a link to a message, or a ts such as 1740798000.000100, not "{given}"'
    )


def _address_of(workspace: str) -> str:
    host = re.sub(r"^https?://", "", workspace.strip()).partition("/")[0]
    if not re.fullmatch(r"[\w.-]+", host):
        raise SetupError(f'--workspace must be like acme or acme.slack.com, not "{workspace}"')
    return f"https://{host if '.' in host else host + '.slack.com'}/"
