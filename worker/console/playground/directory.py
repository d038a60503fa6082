"""The made-up people and channels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.event import new_id
from worker.core.foreign_json import items, table
from worker.slack.terminal.terminal import BOT

BOT_NAME = "moonbus"
GENERAL = "C0GENERAL"
INCIDENTS = "C0INCIDENTS"
MOST_CHANNELS = 200

_CHANNEL_ID = re.compile(r"[CG][A-Z\d_]{1,40}")
_CHANNEL_NAME = re.compile(r"[\w-]{1,80}")
_ID_IN_A_SETTING = re.compile(r"[CGUW](?=.*\d)[A-Z\d]{3,20}")
"""The digit tells an id from a word such as "CRITICAL"."""


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    name: str
    is_on_call: bool = False
    """Those on call are in every user group, so that a handler's own group ids work here."""
    is_app: bool = False

    @property
    def direct_channel(self) -> str:
        return f"D0PLAY{self.id}"


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    name: str
    is_private: bool = False


_PEOPLE = (
    Person("U0ADA", "Ada", is_on_call=True),
    Person("U0BEN", "Ben", is_on_call=True),
    Person("U0CY", "Cy"),
    Person("U0MONITOR", "Monitor", is_app=True),
)


class Directory:
    def __init__(self) -> None:
        self.people: dict[str, Person] = {}
        self.channels: dict[str, Channel] = {}
        self.names = {BOT: BOT_NAME}
        """Of everybody and every channel, by id."""
        self.made_up = {BOT: BOT_NAME}
        """The same without the ids from the config or a handler, which may be real."""
        for person in _PEOPLE:
            self._add_person(person)
            self.made_up[person.id] = person.name
        self._make_up(Channel(GENERAL, "general"))
        self._make_up(Channel(INCIDENTS, "incidents"))

    def learn_from(self, config: Json) -> None:
        """Add the people and channels that the config names, so that its rules can be tried."""
        for id in filter(_ID_IN_A_SETTING.fullmatch, _strings_in(config)):
            if id[0] in "UW" and id not in self.names:
                self._add_person(Person(id, id))
            elif id not in self.names and len(self.channels) < MOST_CHANNELS:
                self.channel(id)

    def channel(self, given: str) -> Channel:
        """By its id or name, or by a person's id. One that a handler is the first to name is made then."""
        for person in self.people.values():
            if given in (person.id, person.direct_channel):
                return Channel(person.direct_channel, person.name, is_private=True)
        if known := self.channels.get(given) or self._named(given.removeprefix("#")):
            return known
        if _CHANNEL_ID.fullmatch(given):
            return self._add_channel(Channel(given, given, is_private=given[0] == "G"))
        if _CHANNEL_NAME.fullmatch(name := given.removeprefix("#")) and not name.isupper():
            return self.create(name)
        raise Failure(f'the playground has no channel "{given[:80]}"', "channel_not_found")

    def create(self, name: str, *, is_private: bool = False) -> Channel:
        if not _CHANNEL_NAME.fullmatch(name):
            raise Failure("a channel's name takes 1 to 80 letters, digits, - and _", "invalid_name")
        if self._named(name):
            raise Failure(f"there is a channel #{name} already", "name_taken")
        # The store outlasts the playground, so no id may come again.
        return self._make_up(Channel(f"C0PLAY{new_id()[:8].upper()}", name, is_private))

    def _named(self, name: str) -> Channel | None:
        return next((each for each in self.channels.values() if each.name == name), None)

    def _add_person(self, person: Person) -> None:
        self.people[person.id] = person
        self.names[person.id] = self.names[person.direct_channel] = person.name
        self.made_up[person.direct_channel] = f"{person.name} and {BOT_NAME}"

    def _make_up(self, channel: Channel) -> Channel:
        self.made_up[self._add_channel(channel).id] = channel.name
        return channel

    def _add_channel(self, channel: Channel) -> Channel:
        if len(self.channels) >= MOST_CHANNELS:
            raise Failure(f"the playground has its {MOST_CHANNELS} channels already", "restricted_action")
        self.channels[channel.id] = channel
        self.names[channel.id] = channel.name
        return channel


def _strings_in(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for inner in (*table(value).values(), *items(value)):
        yield from _strings_in(inner)
