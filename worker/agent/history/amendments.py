"""What an edit or a deletion in chat does to messages that took the original in. All of it works in place."""

import re
from collections.abc import Callable, Iterator
from typing import NotRequired, TypedDict

from worker.agent.history import quotes, transcript
from worker.agent.models.step import Attachment, Message, Quote, UserMessage
from worker.core import data
from worker.core.data import Json
from worker.core.shared_files import file_label

DELETED, REMOVED = "(This message was deleted.)", "[removed]"
LONGEST_EDIT_BYTES = 8000

_SHORTEST_ECHO = 8
"""A shorter text, such as "ok", is found everywhere."""
_WORD = re.compile(r"[!-~]{6,}|[^\W\x00-\x7f]{6,}")
_PLAIN_WORD = re.compile(r"[^\W\d_][^\W\dA-Z_]{0,14}")
_PUNCTUATION = "\"'`*_~()[]{}<>.,:;!?"


class Amendment(TypedDict):
    ts: str
    time: float
    text: NotRequired[str]
    """What the message reads now. A deleted one has none."""


def amend(messages: list[Message], amendment: Amendment) -> bool:
    """Rewrite the message's quotes, and what later messages repeat of them. False if there are none."""
    changed = _drop_attachments(messages, amendment)
    for position, message in enumerate(messages):
        for user_message, quote in quotes.quotes_in([message]):
            if quote["ts"] != amendment["ts"] or quote.get("amended", 0) >= amendment["time"]:
                continue
            before = quotes.text_of(user_message, quote)
            quotes.replace_text(user_message, quote, _new_text(amendment, quote))
            quote["amended"], changed = amendment["time"], True
            if "text" not in amendment:
                elsewhere = (
                    each for n, each in enumerate(messages) if n <= position or each["role"] == "user"
                )
                known = " ".join(each["text"] for each in elsewhere)
                secrets = [word for word in _words(before) if _is_unusual(word) and word not in known]
                _remove_echoes(messages[position:], _remover(before, secrets))
            elif before not in amendment["text"]:
                _remove_echoes(messages[position:], _remover(before, []))
    return changed


def remove_from_summarised(summary: str, later: list[Message], deleted: str) -> str:
    """For a deleted message that only a summary stands for. A summary rewords, so every long word goes."""
    words = list(_words(deleted))
    _remove_echoes(later, _remover(deleted, [word for word in words if _is_unusual(word)]))
    return _remover(deleted, words)(summary)


def add_missing_quote(messages: list[Message], ts: str, text: str, *, is_own_turn: bool) -> None:
    """Versions up to 0.2.0 stored no quotes, so there a message is found by its text."""
    if not text.strip() or (len(text) < _SHORTEST_ECHO and not is_own_turn):
        return
    for message in messages:
        if message["role"] != "user" or not all(each["user"] == "" for each in message.get("quotes", ())):
            continue
        for form in (text, quotes.indented(text)):
            start, found = message["text"].rfind(form), message.get("quotes", [])
            quote = Quote(ts=ts, user="", start=start, end=start + len(form))
            if start >= 0 and all(each["end"] <= start or quote["end"] <= each["start"] for each in found):
                message["quotes"] = sorted([*found, quote], key=lambda each: each["start"])
                return


def _drop_attachments(messages: list[Message], amendment: Amendment) -> bool:
    """Remove the files and links that the message has lost, and what tools and answers show of them."""
    changed = False
    for position, message in enumerate(messages):
        if message["role"] != "user":
            continue
        gone = [each for each in message.get("attachments", ()) if _is_lost(each, message, amendment)]
        if not gone:
            continue
        message["attachments"] = [each for each in message["attachments"] if each not in gone]
        shown, changed = [each["text"] for each in gone], True
        for later in messages[position:]:
            if later["role"] == "tool" and any(f"(id {each['id']})" in later["text"] for each in gone):
                shown.append(later["text"])
                later["text"] = REMOVED
                later.pop("attachments", None)
        known = " ".join(each["text"] for each in messages if each["role"] != "assistant")
        said = data.dumps([each for each in messages[position:] if each["role"] == "assistant"])
        words = {word for word in _words(" ".join(shown)) if _is_unusual(word) and word in said}
        _remove_echoes(messages[position:], _remover("", [word for word in words if word not in known]))
    return changed


def _is_lost(attachment: Attachment, message: UserMessage, amendment: Amendment) -> bool:
    if attachment.get("ts") != amendment["ts"] or "text" not in amendment:
        return attachment.get("ts") == amendment["ts"]
    stale = (
        each
        for each in message.get("quotes", ())
        if each["ts"] == amendment["ts"] and each.get("amended", 0) < amendment["time"]
    )
    before = " ".join(quotes.text_of(message, quote) for quote in stale)
    marks = (file_label(attachment["name"], ""), attachment["id"])  # the id of a link is the link
    return any(mark in before and mark not in amendment["text"] for mark in marks)


def _remover(text: str, words: list[str]) -> Callable[[str], str]:
    doomed = sorted({*words, *([text] if len(text) >= _SHORTEST_ECHO else [])}, key=len, reverse=True)
    if not doomed:
        return str
    pattern = re.compile("|".join(map(re.escape, doomed)))
    return lambda within: pattern.sub(REMOVED, within)


def _new_text(amendment: Amendment, quote: Quote) -> str:
    if "text" not in amendment:
        return DELETED
    text = transcript.clip(amendment["text"], max(LONGEST_EDIT_BYTES, quote["end"] - quote["start"]))
    return f"{text if quote.get('is_prompt') else quotes.indented(text)} (edited)"


def _words(text: str) -> Iterator[str]:
    stripped = (word.strip(_PUNCTUATION) for word in _WORD.findall(text))
    # `token=abc123` is repeated as `abc123`.
    return (part for word in stripped for part in {word, *re.split("[=:@]", word)} if _WORD.fullmatch(part))


def _is_unusual(word: str) -> bool:
    """Whether it could be a password or a key: it has digits, signs or mixed case, or is very long."""
    return not _PLAIN_WORD.fullmatch(word)


def _remove_echoes(messages: list[Message], remove: Callable[[str], str]) -> None:
    for message in messages:
        if message["role"] != "user":
            message["text"] = remove(message["text"])
        if message["role"] == "assistant":
            message.pop("lasting", None)  # reasoning repeats a message in any words
            for call in message.get("calls", ()):
                call["arguments"] = _in_strings(call["arguments"], remove)


def _in_strings(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {name: _in_strings(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [_in_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
