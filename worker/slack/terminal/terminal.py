"""The terminal in Slack's place: the same calls, shown on a screen."""

import re
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string, tables
from worker.slack.format import cards
from worker.slack.format.blocks import safe
from worker.slack.format.compose import Draft, Piece, controls_of
from worker.slack.format.escape import escape
from worker.slack.format.readable import plain, readable
from worker.slack.forms import modals
from worker.slack.local_files import LocalFiles, text_in
from worker.slack.terminal.archive import Archive
from worker.slack.terminal.screen import Output, Printer, Screen, printable

BOT = "UMOONBUS"
BOT_ID = "BMOONBUS"
_KEPT = 10_000

Methods = Mapping[str, Callable[[Table], Table]]


def answer(methods: Methods, method: str, arguments: Table, stand_in: str) -> Table:
    """A call of the Web API, for a stand-in that has only these methods."""
    if method not in methods:
        raise Failure(f"{method} needs Slack, and this is {stand_in}", "unknown_method")
    try:
        return {"ok": True} | methods[method](arguments)
    except KeyError as missing:
        raise Failure(f"{method} needs the argument {missing}", "invalid_arguments") from None


class Terminal:
    """Implements `StandIn`."""

    def __init__(self, screen: Screen | None = None, clock: Callable[[], float] = time.time) -> None:
        self.screen = screen or Printer()
        self.groups: dict[str, set[str]] = {}
        self.cards: dict[str, str] = {}
        """The key of each open card's wait, by the card's ts."""
        self.forms: dict[str, str] = {}
        """The same for forms."""
        self.attached = LocalFiles()
        self._archive = Archive(_KEPT, clock)
        self._files: dict[str, str] = {}
        """What to show of each upload, once it is shared."""

    @property
    def attended(self) -> bool:
        return self.screen.attended

    def new_ts(self) -> str:
        return self._archive.new_ts()

    def keep(
        self, channel: str, thread_ts: str | None, ts: str, user: str, text: str, files: Sequence[Table] = ()
    ) -> None:
        message: Table = {
            "channel": channel,
            "thread_ts": thread_ts,
            "ts": ts,
            "user": user,
            "text": escape(text),
        }
        message |= {"files": list(files)} if files else {}
        self._archive.keep(message | ({"bot_id": BOT_ID} if user == BOT else {}))

    def pieces(self, draft: Draft) -> list[Piece]:
        text = readable({"blocks": safe(draft.blocks, draft.mention)}) if draft.blocks else draft.text
        text = " ".join([*(f"@{id}" for id in draft.mention if f"<@{id}>" not in text), text])
        return [{"text": text, "markdown": text, "blocks": controls_of(draft), "pending": draft.pending}]

    async def call(self, method: str, arguments: Table) -> Table:
        methods: Methods = {
            "auth.test": lambda _: {"user_id": BOT, "bot_id": BOT_ID},
            "chat.postEphemeral": self._whisper,
            "chat.postMessage": self._post,
            "chat.update": self._update,
            "conversations.history": self._archive.history,
            "conversations.info": lambda given: {"channel": {"is_private": given["channel"][:1] != "C"}},
            "conversations.replies": self._archive.replies,
            "files.completeUploadExternal": self._share,
            "reactions.add": self._react,
            "usergroups.users.list": lambda given: {"users": sorted(self.groups.get(given["usergroup"], ()))},
            "users.info": lambda given: {"user": {"name": given["user"], "is_bot": given["user"] == BOT}},
        }
        return answer(methods, method, arguments, "the terminal")

    async def respond(self, url: str, piece: Piece) -> None:
        self._whisper(piece)

    async def upload(self, filename: str, content: bytes) -> str:
        file = f"F{self.new_ts().replace('.', '')}"
        text = text_in(content)
        self._files[file] = f" {self.save(filename, content)}" if text is None else f"\n\n{text}"
        return file

    def save(self, filename: str, content: bytes) -> str:
        """Keep an upload that cannot be printed, such as a chart. Returns where to find it."""
        name = re.sub(r"[^\w.-]|^\.", "_", filename[-60:], flags=re.ASCII)
        path = Path(tempfile.mkdtemp(prefix="moonbus-"), name)
        path.write_bytes(content)
        return str(path)

    async def close(self) -> None:
        """There is no connection."""

    def _post(self, arguments: Table) -> Table:
        channel, ts, text = arguments["channel"], self.new_ts(), _text_of(arguments)
        self.keep(channel, arguments.get("thread_ts"), ts, BOT, text)
        values = {each.get("action_id"): each.get("value") for each in _elements(arguments)}
        wait = values.get(cards.APPROVE) or values.get(modals.FORM)
        if wait and self.attended:
            (self.forms if modals.FORM in values else self.cards)[ts] = wait
        self._show(text, channel=channel, ts=ts, pending=bool(arguments.get("pending")), wait=wait)
        return {"channel": channel, "ts": ts}

    def _update(self, arguments: Table) -> Table:
        channel, ts, text = arguments["channel"], arguments["ts"], _text_of(arguments)
        self.keep(channel, self._archive.get(ts).get("thread_ts"), ts, BOT, text)
        is_verdict = "markdown" not in arguments and bool(arguments.get("blocks"))
        if is_verdict and (elements := _elements(arguments)):
            text = plain(string(elements[-1].get("text")))
        self.cards.pop(ts, None)
        self.forms.pop(ts, None)
        self._show(text, channel=channel, ts=ts, pending=bool(arguments.get("pending")), is_remark=is_verdict)
        return {"channel": channel, "ts": ts}

    def _whisper(self, arguments: Table) -> Table:
        self._show(_text_of(arguments))
        return {}

    def _react(self, arguments: Table) -> Table:
        self._show(f":{arguments['name']}:", is_remark=True)
        return {}

    def _share(self, arguments: Table) -> Table:
        for file in tables(arguments["files"]):
            self._show(f"[file: {file['title']}]{self._files.pop(file['id'], '')}")
        return {}

    def _show(self, text: str, **details: Json) -> None:
        self.screen.show(Output(printable(text), **details))


def _elements(arguments: Table) -> list[Table]:
    return [element for block in tables(arguments.get("blocks")) for element in tables(block.get("elements"))]


def _text_of(arguments: Table) -> str:
    """The text, then any small print and the labels of a handler's own buttons."""
    parts = [string(arguments.get("text"))]
    for element in _elements(arguments) if "markdown" in arguments else ():
        if element["type"] == "mrkdwn":
            parts.append(plain(element["text"]))
        elif element["action_id"] not in (cards.APPROVE, cards.DENY, modals.FORM):
            parts.append(f"[{element['text']['text']}]")
    return "\n".join(parts)
