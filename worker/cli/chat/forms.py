"""A form at the terminal: one question for each field, and one line for each answer."""

from collections.abc import Callable

from worker.bus.client import Bus
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.foreign_json import Table
from worker.slack.forms.fields import Field, Form
from worker.slack.inbound.form_waits import FormWaits
from worker.slack.terminal.screen import printable
from worker.slack.terminal.terminal import Terminal

_EMPTY = "-"
_LABEL_CHARACTERS = 30
_BOOLEANS = dict.fromkeys(("y", "yes", "true"), True) | dict.fromkeys(("n", "no", "false"), False)
_HINTS = {
    "long_text": "\\n starts a new line",
    "number": "a number",
    "user": "a user id",
    "date": "YYYY-MM-DD",
    "boolean": "y/n",
}


class FormFiller:
    """Goes through the oldest open form that the speaker may fill in."""

    def __init__(self, bus: Bus, terminal: Terminal, note: Callable[[str], None]) -> None:
        self._bus = bus
        self._terminal = terminal
        self._waits = FormWaits(bus, terminal.call)
        self._note = note
        self._key = ""
        self._form: Form | None = None
        self._entered: Table = {}
        self._refused: set[tuple[str, str]] = set()
        """The forms and speakers for which it has said so."""

    @property
    def label(self) -> str | None:
        """For the prompt, if the next line answers a field."""
        if not self._form:
            return None
        return printable(" ".join(self._field(self._form).label.split())[:_LABEL_CHARACTERS])

    async def ask(self, user: str) -> None:
        """Put the next question, if there is a form for this person."""
        self._form = None
        for key in list(self._terminal.forms.values()):
            try:
                self._form = await self._waits.open_for(key, user)
            except Failure as refusal:
                if refusal.code == "denied" and (key, user) not in self._refused:
                    self._refused.add((key, user))
                    self._note(f"{refusal.message} /as changes who speaks.")
                continue
            if key != self._key:
                self._key, self._entered = key, {}
                self._note(f'Answer each question in a line. "{_EMPTY}" is no answer, and "stop" gives up.')
            return self._note(_question(self._field(self._form)))
        return None

    async def take(self, line: str, user: str) -> None:
        """A line that the field does not take leaves it to be asked for again."""
        if not self._form:
            return
        if line.lower() == "stop":
            await self._withdraw(self._key, user)
            return
        field = self._field(self._form)
        try:
            self._entered[field.name] = field.accept(_value_in(line, field))
            if len(self._entered) == len(self._form.fields):
                key, self._key = self._key, ""
                await self._waits.submit(key, user, self._entered)
        except (ValueError, Failure) as problem:
            self._note(str(problem))

    async def withdraw_all(self, user: str) -> None:
        while self._terminal.forms:
            await self._withdraw(self._terminal.forms.popitem()[1], user)

    async def _withdraw(self, key: str, user: str) -> None:
        await self._bus.answer(key, {"user": user, "withdrawn": True})

    def _field(self, form: Form) -> Field:
        return next((field for field in form.fields if field.name not in self._entered), form.fields[-1])


def _question(field: Field) -> str:
    hints = [_HINTS.get(field.type), ", ".join(option["label"] for option in field.options)]
    if field.default is not None:
        shown = {True: "y", False: "n"}[field.default] if field.type == "boolean" else field.default
        hints.append(f"Enter for {shown}")
    elif field.optional:
        hints.append("optional")
    listed = "; ".join(filter(None, hints))
    return f"{field.label} ({listed})" if listed else field.label


def _value_in(line: str, field: Field) -> Json:
    if line in ("", _EMPTY):
        return None if line else field.default
    if field.type == "boolean":
        return _BOOLEANS.get(line.lower(), line)
    if field.type == "long_text":
        return line.replace("\\n", "\n")
    by_label = {option["label"].casefold(): option["value"] for option in field.options}
    is_a_value = any(str(option["value"]) == line for option in field.options)
    return line if is_a_value else by_label.get(line.casefold(), line)
