"""Channels that the bot makes, with Slack's rules for their names and members."""

import re

from tests.support.slack_events import BOT_USER
from tests.support.slack_rules import is_on, require


class Channels:
    def reset_channels(self):
        self.members: dict[str, list[str]] = {}
        """Of each channel that the bot has made, by its id."""

    def conversations_create(self, arguments):
        name, is_private = arguments.get("name", ""), is_on(arguments.get("is_private"))
        self._require_scope(is_private)
        require(name, "invalid_name_required")
        require(len(name) <= 80, "invalid_name_maxlength")
        require(re.fullmatch(r"[\w-]+", name) and name == name.lower(), "invalid_name_specials")
        require(name.strip("-_"), "invalid_name_punctuation")
        require(name not in self.channel_names, "name_taken")
        channel = self.channel_names[name] = f"C0MADE{len(self.channel_names)}"
        self.members[channel] = [BOT_USER]
        self.private_channels |= {channel} if is_private else set()
        return {"channel": {"id": channel, "name": name, "is_private": is_private}}

    def conversations_invite(self, arguments):
        channel, users = self._channel(arguments), arguments.get("users", "").split(",")
        self._require_scope(channel in self.private_channels)
        members = self.members.setdefault(channel, [BOT_USER])
        require(all(users), "no_user")
        require(BOT_USER not in users, "cant_invite_self")
        require(all(user in self.users for user in users), "user_not_found")
        require(not set(users) & set(members), "already_in_channel")
        members += users
        return {"channel": {"id": channel}}

    def users_conversations(self, arguments):
        with_private = "private_channel" in arguments.get("types", "")
        joined = [
            {"id": channel, "name": name}
            for name, channel in self.channel_names.items()
            if channel not in self.closed_channels and (with_private or channel not in self.private_channels)
        ]
        return {"channels": joined, "response_metadata": {"next_cursor": ""}}

    def _require_scope(self, is_private):
        require(("groups:write" if is_private else "channels:manage") in self.scopes, "missing_scope")
