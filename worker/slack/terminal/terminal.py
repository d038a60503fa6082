"""The terminal in Slack's place: the same calls, shown on a screen."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string, tables
from worker.slack.format import cards
from worker.slack.format.blocks import safe
from worker.slack.format.compose import Draft, Piece, controls_of
from worker.slack.format.escape import escape
from worker.slack.format.readable import plain, readable
from worker.slack.forms import modals
from worker.slack.local_files import LocalFiles
from worker.slack.terminal.screen import Output, Printer, Screen, printable

BOT = "UMOONBUS"
_KEPT = 10_000


class Terminal:
    """Implements `Transport`. It keeps its latest messages, so that handlers can read them back."""

    def __init__(self, screen: Screen | None = None, clock: Callable[[], float] = time.time) -> None:
        self.screen = screen or Printer()
        self.groups: dict[str, set[str]] = {}
        self.cards: dict[str, str] = {}
        """The key of each open card's wait, by the card's ts."""
        self.forms: dict[str, str] = {}
        """The same for forms."""
        self.attached = LocalFiles()
        self._messages: dict[str, Table] = {}
        self._files: dict[str, str] = {}
        self._clock = clock
        self._last_microsecond = 0

    def new_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, round(self._clock() * 1_000_000))
        return "{}.{:06}".format(*divmod(self._last_microsecond, 1_000_000))

    def keep(
        self, channel: str, thread_ts: str | None, ts: str, user: str, text: str, files: Sequence[Table] = ()
    ) -> None:
        if len(self._messages) >= _KEPT:
            del self._messages[next(iter(self._messages))]
        message: Table = {
            "channel": channel,
            "thread_ts": thread_ts,
            "ts": ts,
            "user": user,
            "text": escape(text),
        }
        message |= {"files": list(files)} if files else {}
        self._messages[ts] = message | ({"bot_id": "BMOONBUS"} if user == BOT else {})

    def pieces(self, draft: Draft) -> list[Piece]:
        text = readable({"blocks": safe(draft.blocks, draft.mention)}) if draft.blocks else draft.text
        text = " ".join([*(f"@{id}" for id in draft.mention if f"<@{id}>" not in text), text])
        return [{"text": text, "markdown": text, "blocks": controls_of(draft), "pending": draft.pending}]

    async def call(self, method: str, arguments: Table) -> Table:
        methods: dict[str, Callable[[Table], Table]] = {
            "auth.test": lambda _: {"user_id": BOT, "bot_id": "BMOONBUS"},
            "chat.postEphemeral": self._whisper,
            "chat.postMessage": self._post,
            "chat.update": self._update,
            "conversations.history": self._history,
            "conversations.info": lambda given: {"channel": {"is_private": given["channel"][:1] != "C"}},
            "conversations.replies": self._replies,
            "files.completeUploadExternal": self._share,
            "reactions.add": self._react,
            "usergroups.users.list": lambda given: {"users": sorted(self.groups.get(given["usergroup"], ()))},
            "users.info": lambda given: {"user": {"name": given["user"], "is_bot": given["user"] == BOT}},
        }
        if method not in methods:
            raise Failure(f"{method} needs Slack, and this is the terminal", "unknown_method")
        try:
            return {"ok": True} | methods[method](arguments)
        except KeyError as missing:
            raise Failure(f"{method} needs the argument {missing}", "invalid_arguments") from None

    async def respond(self, url: str, piece: Piece) -> None:
        self._whisper(piece)

    async def upload(self, filename: str, content: bytes) -> str:
        file = f"F{self.new_ts().replace('.', '')}"
        self._files[file] = content.decode(errors="replace")
        return file

    async def close(self) -> None:
        """There is no connection."""

    def _post(self, arguments: Table) -> Table:
        channel, ts, text = arguments["channel"], self.new_ts(), _text_of(arguments)
        self.keep(channel, arguments.get("thread_ts"), ts, BOT, text)
        values = {each.get("action_id"): each.get("value") for each in _elements(arguments)}
        if wait := values.get(cards.APPROVE) or values.get(modals.FORM):
            (self.forms if modals.FORM in values else self.cards)[ts] = wait
        self._show(text, channel=channel, ts=ts, pending=bool(arguments.get("pending")), wait=wait)
        return {"channel": channel, "ts": ts}

    def _update(self, arguments: Table) -> Table:
        channel, ts, text = arguments["channel"], arguments["ts"], _text_of(arguments)
        self.keep(channel, self._messages.get(ts, {}).get("thread_ts"), ts, BOT, text)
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
            self._show(f"[file: {file['title']}]\n\n{self._files.pop(file['id'], '')}")
        return {}

    def _show(self, text: str, **details: Json) -> None:
        self.screen.show(Output(printable(text), **details))

    def _replies(self, arguments: Table) -> Table:
        channel = self._in(arguments["channel"])
        return {"messages": [each for each in channel if arguments["ts"] in (each["thread_ts"], each["ts"])]}

    def _history(self, arguments: Table) -> Table:
        channel = self._in(arguments["channel"])
        counts = Counter(each["thread_ts"] for each in channel if each["thread_ts"] != each["ts"])
        roots = [each for each in reversed(channel) if each["thread_ts"] in (None, each["ts"])]
        return {"messages": [each | {"reply_count": counts.get(each["ts"])} for each in roots]}

    def _in(self, channel: str) -> list[Table]:
        return [message for message in self._messages.values() if message["channel"] == channel]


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
