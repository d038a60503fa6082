"""Builds user messages that remember which of their characters came from which chat message."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from worker.agent.models.step import Message, Quote, UserMessage


class Quotation(NamedTuple):
    text: str
    ts: str
    user: str
    is_prompt: bool = False


Passage = str | Quotation


def paragraphs(*groups: str | list[Passage]) -> list[Passage]:
    """The groups that are not blank, with an empty line between them."""
    passages: list[Passage] = []
    for group in groups:
        if group.strip() if isinstance(group, str) else group:
            passages += ["\n\n"] if passages else []
            passages += [group] if isinstance(group, str) else group
    return passages


def message_of(passages: Iterable[Passage]) -> UserMessage:
    message = UserMessage(role="user", text="")
    for passage in passages:
        start = len(message["text"])
        message["text"] += passage if isinstance(passage, str) else passage.text
        if isinstance(passage, Quotation):
            quote = Quote(ts=passage.ts, user=passage.user, start=start, end=len(message["text"]))
            if passage.is_prompt:
                quote["is_prompt"] = True
            message.setdefault("quotes", []).append(quote)
    return message


def quotes_in(messages: Iterable[Message]) -> Iterator[tuple[UserMessage, Quote]]:
    for message in messages:
        if message["role"] == "user":
            yield from ((message, quote) for quote in message.get("quotes", ()))


def text_of(message: UserMessage, quote: Quote) -> str:
    return message["text"][quote["start"] : quote["end"]]


def replace_text(message: UserMessage, quote: Quote, text: str) -> None:
    """Put `text` in the place of a quote, and move those after it along."""
    quotes, shift = message["quotes"], len(text) - (quote["end"] - quote["start"])
    message["text"] = message["text"][: quote["start"]] + text + message["text"][quote["end"] :]
    for later in quotes[quotes.index(quote) + 1 :]:
        later["start"] += shift
        later["end"] += shift
    quote["end"] += shift


def indented(text: str) -> str:
    """Indenting keeps a line within a message from passing for another person's."""
    return "\n  ".join(text.splitlines())
