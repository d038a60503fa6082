"""Slack's `:names:` as emoji."""

import re

from rich.emoji import Emoji

_NAME = re.compile(r"(?<![A-Za-z0-9]):([\w+-]+):(?::skin-tone-\d:)?")


def with_emoji(text: str) -> str:
    """A name that is not known, such as a workspace's own, stays as it is."""
    return _NAME.sub(lambda found: Emoji.replace(f":{found[1]}:"), text)
