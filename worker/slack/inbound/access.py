"""The `[slack]` table of the config file: where the bot listens, and to whom."""

from typing import Annotated

from pydantic import BeforeValidator, field_validator

from worker.core.config.file import ConfigTable
from worker.core.data import Json
from worker.core.slack_ids import ids_in
from worker.slack.format.action_ids import CLICK
from worker.slack.inbound.delivery import Delivery

_Channels = Annotated[frozenset[str], BeforeValidator(lambda ids: ids_in(ids, "CGD", "channel"))]
_Users = Annotated[frozenset[str], BeforeValidator(lambda ids: ids_in(ids, "UWB", "user"))]


class Access(ConfigTable):
    channels: _Channels | None = None
    users: _Users | None = None
    direct_messages: bool | None = None
    """Direct messages are answered by default, unless `channels` limits the bot."""
    allow_external: bool | frozenset[str] = False
    """True admits everyone in shared channels; a list admits only those workspaces and organisations."""

    @field_validator("allow_external", mode="before")
    @classmethod
    def _switch_or_ids(cls, value: Json) -> Json:
        if str(value).strip().lower() in ("true", "false"):
            return str(value).strip().lower() == "true"
        return ids_in(value, "TE", "workspace")

    def listens_in(self, delivery: Delivery) -> bool:
        if delivery.event.fields["is_dm"] and self.direct_messages is not None:
            return self.direct_messages
        return self.channels is None or delivery.channel in self.channels

    def refusal(self, delivery: Delivery) -> str | None:
        """The list that leaves this delivery out, "channel" or "user", or None if neither does."""
        if delivery.event.type == CLICK:
            return None  # a handler chose where to put the card and who may answer it
        if not self.listens_in(delivery):
            return "channel"
        ids = (delivery.sender.id, delivery.event.fields.get("bot_id"))
        return "user" if self.users is not None and self.users.isdisjoint(ids) else None

    def welcomes(self, *teams: str) -> bool:
        """Whether people of one of these other workspaces or organisations are allowed."""
        if isinstance(self.allow_external, bool):
            return self.allow_external
        return not self.allow_external.isdisjoint(teams)
