"""Turns messages into a transcript that every provider accepts, and makes one smaller."""

from collections.abc import Iterable

from worker.agent.models.step import Message, with_speaker

CUT_RESULT_LENGTH = 200


def size(messages: Iterable[Message]) -> int:
    """The bytes that the messages put before a model."""
    return sum(len(_as_text(message).encode()) for message in messages)


def acceptable(messages: Iterable[Message]) -> list[Message]:
    """Start with the user, leave out empty messages, and never let one side speak twice in a row."""
    result: list[Message] = []
    for message in messages:
        if message["role"] != "tool" and not message["text"].strip() and not message.get("calls"):
            continue
        if not result and message["role"] != "user":
            result.append({"role": "user", "text": "(The conversation begins.)"})
        if result and message["role"] != "tool" and result[-1]["role"] == message["role"]:
            earlier, message = result.pop(), message.copy()
            message["text"] = f"{earlier['text']}\n\n{with_speaker(message)}".strip()
            if message["role"] == "user" and earlier["role"] == "user":
                message.pop("speaker", None)
                message.update({"speaker": earlier["speaker"]} if "speaker" in earlier else {})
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
    """Shorten tool results, oldest first, until `limit` bytes are met. Every call keeps a result."""
    excess = size(messages) - limit
    result = []
    for message in messages:
        if excess > 0 and message["role"] == "tool" and len(message["text"]) > 2 * CUT_RESULT_LENGTH:
            whole, message = message["text"], message.copy()
            message["text"] = whole[:CUT_RESULT_LENGTH] + "\n[The rest was cut to save room.]"
            excess -= len(whole.encode()) - len(message["text"].encode())
        result.append(message)
    return result


def as_document(messages: list[Message], limit: int) -> str:
    """The messages as one text of at most about `limit` bytes, for a model to summarise."""
    texts = [f"{message['role']}: {_as_text(message)}" for message in cut_results(messages, limit)]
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


def _as_text(message: Message) -> str:
    if message["role"] != "assistant" or "calls" not in message:
        return with_speaker(message)
    calls = (f" [calls {call['name']} with {call['arguments']}]" for call in message["calls"])
    return message["text"] + "".join(calls)
