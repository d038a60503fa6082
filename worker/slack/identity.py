"""Who we are in the workspace, and who sent a payload."""

from dataclasses import dataclass
from typing import Self

from worker.core.foreign_json import Table, items, string, table, tables

_SLACK_ITSELF = ("USLACKBOT", "USLACK")


@dataclass(frozen=True, slots=True)
class Identity:
    """The bot's three ids. One that is not known is ""."""

    user: str = ""
    app: str = ""
    bot: str = ""

    @classmethod
    def named_in(cls, payload: Table) -> Self:
        grants = tables(payload.get("authorizations"))
        users = [grant.get("user_id") for grant in grants if grant.get("is_bot", True)]
        if not grants and len(legacy := items(payload.get("authed_users"))) == 1:
            users = legacy  # of several, nothing says which one is the bot
        return cls(user=string(*users), app=string(payload.get("api_app_id")))

    def wrote(self, message: Table) -> bool:
        theirs = (string(message.get("user")), _app_of(message), string(message.get("bot_id")))
        return any(
            ours and ours == id for ours, id in zip((self.user, self.app, self.bot), theirs, strict=True)
        )


def is_bot(message: Table) -> bool:
    # A modern app's message has a user and no subtype, and Slack's own have no bot_id.
    return (
        bool(message.get("bot_id"))
        or message.get("subtype") == "bot_message"
        or message.get("user") in _SLACK_ITSELF
    )


def may_be_a_person(message: Table) -> bool:
    """An app that posts with a person's token adds a `bot_id`. Only `users.info` tells that from a bot."""
    return bool(message.get("bot_id") and message.get("user")) and message.get("subtype") != "bot_message"


def has_only_bot_id(message: Table) -> bool:
    """Whether only our own bot id, which no payload carries, can tell if we wrote this."""
    return bool(message.get("bot_id")) and not message.get("user") and not _app_of(message)


def _app_of(message: Table) -> str:
    return string(message.get("app_id"), table(message.get("bot_profile")).get("app_id"))
