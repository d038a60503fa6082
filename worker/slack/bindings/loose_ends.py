"""Reads from the journal of a run that has ended which of its cards and streamed messages are unfinished.

The paths are those that `approvals.py`, `chat.py`, `forms.py`, `posts.py` and `streaming.py` write.
"""

import re
from dataclasses import dataclass

from worker.bus.endings import Remains
from worker.core.data import Json
from worker.slack.place import Place

_INTENT = "/~intent"
_SIGN_OF_LIFE = re.compile(r"(.+)/post(?:/there)?(?:/~intent)?")


@dataclass(frozen=True, slots=True)
class Post:
    """If it has neither a place nor a key, it never reached Slack."""

    place: Place | None = None
    key_in_doubt: str | None = None
    """The key in its metadata, if the run ended without learning whether it arrived."""


@dataclass(frozen=True, slots=True)
class OpenCard:
    wait: str
    """The path of its wait."""
    post: Post
    is_decided: bool
    answer: Json
    is_form: bool


def open_cards(remains: Remains) -> list[OpenCard]:
    found, forms = [], remains.waits("slack.form")
    for wait in (*remains.waits("slack.confirm"), *forms):
        asking, answer = wait.removesuffix("/answer"), remains.entries.get(wait)
        if f"{asking}/closed" not in remains.entries:
            post = _last_post(remains, f"{asking}/card")
            found.append(OpenCard(wait, post, answer is not None, answer and answer.result, wait in forms))
    return found


def unfinished_messages(remains: Remains) -> dict[str, Post]:
    """By the path of their reply."""
    replies = [found[1] for path in remains.named("slack.post") if (found := _SIGN_OF_LIFE.fullmatch(path))]
    return {
        reply: _last_post(remains, f"{reply}/post") for reply in replies if not _is_finished(remains, reply)
    }


def _is_finished(remains: Remains, reply: str) -> bool:
    endings = (*remains.at_or_below(f"{reply}/final"), *remains.at_or_below(f"{reply}/instead"))
    return any(not path.endswith(_INTENT) and not remains.entries[path].failure for path in endings)


def _last_post(remains: Remains, path: str) -> Post:
    """A long question takes several messages, and the last has the buttons."""
    below = remains.at_or_below(path)
    for here, entry in reversed(remains.named("slack.post").items()):
        if here in below and here.endswith(_INTENT):
            return Post(key_in_doubt=f"{remains.run}/{here.removesuffix(_INTENT)}")
        if here in below and not entry.failure:
            return Post(Place.of(entry.result))
    return Post()
