"""Turns messages into a transcript that every provider accepts, and makes one smaller."""

from collections.abc import Iterable

from worker.agent.models.step import Attachment, Message, with_speaker
from worker.core.shared_files import without_previews

CUT_RESULT_LENGTH = 200
IMAGE_BYTES = 6000
"""What an image counts as: a large one takes about as many tokens as this much text."""

_CUT = "\n[The rest was cut to save room.]"


def size(messages: Iterable[Message]) -> int:
    """The bytes that the messages put before a model."""
    return sum(
        len((_as_text(message) + _kept_reasoning(message)).encode())
        + sum(map(_size_of, attachments_of(message)))
        for message in messages
    )


def attachments_of(message: Message) -> list[Attachment]:
    return [] if message["role"] == "assistant" else message.get("attachments", [])


def acceptable(messages: Iterable[Message]) -> list[Message]:
    """Start with the user, leave out empty messages, and never let one side speak twice in a row."""
    result: list[Message] = []
    for message in messages:
        is_empty = not (message["text"].strip() or message.get("calls") or attachments_of(message))
        if message["role"] != "tool" and is_empty:
            continue
        if not result and message["role"] != "user":
            result.append({"role": "user", "text": "(The conversation begins.)"})
        if result and message["role"] != "tool" and result[-1]["role"] == message["role"]:
            earlier, message = result.pop(), message.copy()
            message["text"] = f"{earlier['text']}\n\n{with_speaker(message)}".strip()
            if message["role"] == "user" and earlier["role"] == "user":
                message.pop("speaker", None)
                message.update({"speaker": earlier["speaker"]} if "speaker" in earlier else {})
                if "attachments" in earlier:
                    message["attachments"] = earlier["attachments"] + attachments_of(message)
        result.append(message)
    return result


def without_thinking(messages: Iterable[Message]) -> list[Message]:
    """Reasoning is of use only to the model that wrote it, and only until its turn ends."""
    copies = [message.copy() for message in messages]
    for message in copies:
        if message["role"] == "assistant":
            message.pop("thinking", None)
    return copies


def cut_results(messages: list[Message], limit: int) -> list[Message]:
    """Shorten tool results and attachments, oldest first, to `limit` bytes. Every call keeps a result."""
    excess = size(messages) - limit
    result = []
    for message in messages:
        if excess > 0 and message["role"] == "tool" and len(message["text"]) > 2 * CUT_RESULT_LENGTH:
            whole, message = message["text"], message.copy()
            message["text"] = whole[:CUT_RESULT_LENGTH] + _CUT
            excess -= len(whole.encode()) - len(message["text"].encode())
        if excess > 0 and message["role"] != "assistant" and "attachments" in message:
            before, message = size([message]), message.copy()
            message["attachments"] = list(map(_cut, message["attachments"]))
            excess -= before - size([message])
        result.append(message)
    return result


def as_document(messages: list[Message], limit: int) -> str:
    """The messages as one text of at most about `limit` bytes, for a model to summarise."""
    texts = [f"{each['role']}: {without_previews(_as_text(each))}" for each in cut_results(messages, limit)]
    # The longest messages give way first, so that a short remark outlives a pasted log.
    room, share = limit, limit
    for index, length in enumerate(sorted(len(text.encode()) for text in texts)):
        if length > room // (len(texts) - index):
            share = room // (len(texts) - index)
            break
        room -= length
    return "\n".join(clip(text, share) for text in texts)


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of `text`, cut between characters and marked if cut."""
    encoded = text.encode()
    return text if len(encoded) <= limit else encoded[: max(limit - 3, 0)].decode(errors="ignore") + "…"


def _size_of(attachment: Attachment) -> int:
    return len(attachment["text"].encode()) + IMAGE_BYTES * ("image" in attachment)


def _cut(attachment: Attachment) -> Attachment:
    result = attachment.copy()
    if result.pop("image", None):
        result["text"] = f"[The image {result['name']} is left out to save room.]"
    elif len(result["text"]) > 2 * CUT_RESULT_LENGTH:
        result["text"] = result["text"][:CUT_RESULT_LENGTH] + _CUT
    return result


def _kept_reasoning(message: Message) -> str:
    kept = message.get("lasting", []) if message["role"] == "assistant" else []
    return "".join(each.get("text", "") for each in kept)


def _as_text(message: Message) -> str:
    if message["role"] != "assistant" or "calls" not in message:
        return with_speaker(message)
    calls = (f" [calls {call['name']} with {call['arguments']}]" for call in message["calls"])
    return message["text"] + "".join(calls)
