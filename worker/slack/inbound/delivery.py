"""An event read from a Slack payload, with the facts that decide whether it is published."""

from dataclasses import dataclass, replace
from typing import Self

from worker.core.data import Json
from worker.core.event import Event
from worker.slack.place import thread_of


@dataclass(frozen=True, slots=True)
class Sender:
    id: str
    """A user id, or the bot id of an app that has no user."""
    team: str
    """The sender's workspace or organisation, or "" where the payload does not say."""
    home: frozenset[str]
    """The ids of the workspace and organisation in which the app is installed."""
    may_be_external: bool


@dataclass(frozen=True, slots=True)
class Delivery:
    event: Event
    dedupe: str | None
    sender: Sender
    is_own: bool = False
    """The bot's own message. It is never published, but reactions to it need its thread."""
    aliases: tuple[str, ...] = ()
    """Other dedupe keys under which the same thing may come again."""

    @property
    def channel(self) -> str:
        return str(self.event.fields["channel"])

    def with_data(self, data: Json) -> Self:
        return replace(self, event=replace(self.event, data=data))

    def in_thread(self, thread_ts: str) -> Self:
        fields = {**self.event.fields, "thread_ts": thread_ts}
        return replace(
            self, event=replace(self.event, thread=thread_of(self.channel, thread_ts), fields=fields)
        )


def is_dm(channel: str) -> bool:
    """Judged by the channel's id, because `app_mention`, reactions and clicks have no `channel_type`."""
    return channel.startswith("D")
