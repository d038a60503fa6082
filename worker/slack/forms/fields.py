"""What a form asks for: its fields, checked against Slack's limits, and the values that they take."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Self

from worker.core.data import Json
from worker.core.errors import Misuse, did_you_mean
from worker.core.foreign_json import Table
from worker.slack.format.blocks import plain_text

TYPES = ("text", "long_text", "number", "select", "user", "date", "boolean")
TEXT_CHARACTERS = 3000

_MOST_FIELDS = _MOST_OPTIONS = 100
_TITLE_CHARACTERS = 24
_NAME_CHARACTERS = 255
_LABEL_CHARACTERS = 2000
_OPTION_LABEL_CHARACTERS = 75
_OPTION_VALUE_CHARACTERS = 150
_KEYS = ("name", "label", "type", "options", "default", "optional")
_NUMBER = re.compile(r"[+-]?(\d+(?P<point>\.\d*)?|(?P<fraction>\.\d+))(?P<power>[eE][+-]?\d+)?", re.ASCII)


class Invalid(Exception):
    """Values that a form does not take, with a sentence for the person about each, by the field's name."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(" ".join(f"{name}: {problem}" for name, problem in problems.items()))
        self.problems = problems


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    label: str
    type: str
    options: list[Table]
    """Of a select: the `value` and `label` of each."""
    optional: bool
    default: Json = None

    def accept(self, value: Json) -> Json:
        """The value as the handler gets it. Raises ValueError with a sentence for whoever gave it."""
        if value is None or (isinstance(value, str) and not value.strip()):
            if self.type == "boolean":
                return False
            if self.optional:
                return None
            raise ValueError("This needs an answer.")
        return self._option(value) if self.type == "select" else _READERS[self.type](value)

    def _option(self, value: Json) -> Json:
        for option in self.options:
            if str(option["value"]) == str(value):
                return option["value"]
        raise ValueError("Choose one of the options.")


@dataclass(frozen=True, slots=True)
class Form:
    title: str
    fields: list[Field]

    @classmethod
    def defined(cls, title: str, fields: list[Json]) -> Self:
        """From what a handler wrote. Raises `Misuse`."""
        _check_shown(title, "the title", _TITLE_CHARACTERS)
        if not 1 <= len(fields) <= _MOST_FIELDS:
            raise Misuse(f"a form has 1 to {_MOST_FIELDS} fields, not {len(fields)}")
        form = cls(title, [_field(given, f"field {number}") for number, given in enumerate(fields, 1)])
        if name := _repeated([field.name for field in form.fields]):
            raise Misuse(f'two fields have the name "{name}"')
        return form

    @classmethod
    def from_table(cls, stored: Table) -> Self:
        return cls(stored["title"], [Field(**field) for field in stored["fields"]])

    def as_table(self) -> Table:
        return asdict(self)

    def accept(self, given: Mapping[str, Json]) -> Table:
        """The values as the handler gets them. A field that is left out has its default. Raises `Invalid`."""
        values, problems = {}, {}
        for field in self.fields:
            try:
                values[field.name] = field.accept(given.get(field.name, field.default))
            except ValueError as problem:
                problems[field.name] = str(problem)
        if problems:
            raise Invalid(problems)
        return {name: value for name, value in values.items() if value is not None}


def _field(given: Json, place: str) -> Field:
    if not isinstance(given, dict) or not isinstance(name := given.get("name"), str):
        raise Misuse(f'{place} must be a table with a name, such as {{ name = "service" }}')
    _check_length(name, f"the name of {place}", _NAME_CHARACTERS)
    place = f'the field "{name}"'
    for key in sorted(given.keys() - _KEYS):
        raise Misuse(f'{place} has the unknown key "{key}"{did_you_mean(key, _KEYS)}')
    kind, label = given.get("type", "select" if "options" in given else "text"), given.get("label", name)
    if kind not in TYPES:
        hint = did_you_mean(str(kind), TYPES) or f"; the types are {', '.join(TYPES)}"
        raise Misuse(f'{place} has the unknown type "{str(kind)[:40]}"{hint}')
    _check_shown(label, f"the label of {place}", _LABEL_CHARACTERS)
    if not isinstance(optional := given.get("optional", False), bool):
        raise Misuse(f"optional of {place} must be true or false")
    if kind != "select" and "options" in given:
        raise Misuse(f"{place} has options, which only a select takes")
    options = _options(given.get("options"), place) if kind == "select" else []
    field = Field(name, label, kind, options, optional)
    try:
        return replace(field, default=replace(field, optional=True).accept(given.get("default")))
    except ValueError as problem:
        raise Misuse(f"{place} does not take its own default. {problem}") from None


def _options(given: Json, place: str) -> list[Table]:
    if not isinstance(given, list) or not 1 <= len(given) <= _MOST_OPTIONS:
        raise Misuse(f"{place} is a select, so its options must be a list of 1 to {_MOST_OPTIONS}")
    options = [_option(each, f"option {number} of {place}") for number, each in enumerate(given, 1)]
    if value := _repeated([str(option["value"]) for option in options]):
        raise Misuse(f'two options of {place} have the value "{value}"')
    return options


def _option(given: Json, place: str) -> Table:
    option = given if isinstance(given, dict) else {"value": given}
    value = option.get("value")
    if type(value) not in (str, int, float) or option.keys() - {"value", "label"}:
        raise Misuse(
            f'{place} must be a string, a number or a table such as {{ value = "eu", label = "Europe" }}'
        )
    _check_length(str(value), f"the value of {place}", _OPTION_VALUE_CHARACTERS)
    label = option.get("label", str(value))
    _check_shown(label, f"the label of {place}", _OPTION_LABEL_CHARACTERS)
    return {"value": value, "label": label}


def _check_shown(text: Json, what: str, most: int) -> None:
    if not isinstance(text, str):
        raise Misuse(f"{what} must be a string")
    _check_length(plain_text(text), what, most)


def _check_length(text: str, what: str, most: int) -> None:
    if not text.strip():
        raise Misuse(f"{what} is empty")
    if len(text) > most:
        raise Misuse(f"{what} has {len(text):,} characters; Slack's limit is {most:,}")


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _text(value: Json) -> str:
    if not isinstance(value, str):
        raise ValueError("This must be text.")
    if len(value) > TEXT_CHARACTERS:
        raise ValueError(f"This has {len(value):,} characters, and the limit is {TEXT_CHARACTERS:,}.")
    return value


def _number(value: Json) -> float:
    if not (found := _NUMBER.fullmatch(str(value).strip())):
        raise ValueError("This must be a number, such as 3 or 0.5.")
    is_whole = not any(found.groupdict().values())
    # Lua would round a longer whole number, and the handler would act on another than the one typed.
    if not math.isfinite(float(found[0])) or (is_whole and len(found[1]) > 18):
        raise ValueError("This number is too large.")
    return int(found[0]) if is_whole else float(found[0])


def _user(value: Json) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[UW]\w{1,39}", value, re.ASCII):
        raise ValueError("This must be a person's id, such as U0123ABCD.")
    return value


def _date(value: Json) -> str:
    try:
        return date.fromisoformat(value).isoformat()
    except (TypeError, ValueError):
        raise ValueError("This must be a date, such as 2027-01-04.") from None


def _boolean(value: Json) -> bool:
    if not isinstance(value, bool):
        raise ValueError("This must be true or false.")
    return value


_READERS: dict[str, Callable[[Json], Json]] = {
    "text": _text,
    "long_text": _text,
    "number": _number,
    "user": _user,
    "date": _date,
    "boolean": _boolean,
}
