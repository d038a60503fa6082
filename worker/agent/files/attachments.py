"""What a message has besides its text. It is stored beside the text, and joins it only in a request."""

from collections.abc import Collection, Iterable, Sequence

from worker.agent.history.transcript import attachments_of
from worker.agent.models.step import Attachment, Message, UserMessage
from worker.core.shared_files import without_previews

IMAGES_REFUSED = "the model cannot take images"


def attach(message: UserMessage, attachments: Sequence[Attachment]) -> UserMessage:
    return {**message, "attachments": list(attachments)} if attachments else message


def attachments_in(messages: Iterable[Message]) -> list[Attachment]:
    return [each for message in messages for each in attachments_of(message)]


def refused(attachment: Attachment, reason: str) -> Attachment:
    """The attachment as one that both the model and the person are told was not read."""
    told = f"[The file {attachment['name']} was not read, because {reason}.]"
    result: Attachment = {**attachment, "text": told, "problem": reason}
    result.pop("image", None)
    return result


def with_images_refused(messages: Iterable[Message]) -> list[Message]:
    result = [message.copy() for message in messages]
    for message in result:
        if message["role"] != "assistant" and "attachments" in message:
            message["attachments"] = [
                refused(each, IMAGES_REFUSED) if "image" in each else each for each in message["attachments"]
            ]
    return result


def spelt_out(messages: list[Message], loaded: Collection[str] = ()) -> list[Message]:
    """The messages with their attachments as text, and as those images whose hashes are `loaded`."""
    if not attachments_in(messages):
        return messages
    result = [message.copy() for message in messages]
    for message in result:
        if message["role"] == "assistant":
            continue
        attachments = message.pop("attachments", [])
        texts = [_text_of(each, loaded) for each in attachments]
        if message["role"] == "user":  # models do best with the material first and the question last
            texts.append(without_previews(message["text"]))
        else:
            texts.insert(0, message["text"])
        message["text"] = "\n\n".join(filter(None, texts))
        images = [each["image"] for each in attachments if "image" in each]
        if shown := [image for image in images if image["hash"] in loaded]:
            message["images"] = shown
    return result


def unread_in(messages: Iterable[Message]) -> list[dict[str, str]]:
    pairs = [(each["name"], each["problem"]) for each in attachments_in(messages) if "problem" in each]
    return [{"name": name, "reason": reason} for name, reason in dict.fromkeys(pairs)]


def notices(messages: Iterable[Message]) -> str:
    """For the person. A name stands as code, so that it cannot be a link or anything else in Markdown."""
    names: dict[str, list[str]] = {}
    for each in unread_in(messages):
        names.setdefault(each["reason"], []).append("`" + each["name"].replace("`", "'") + "`")
    return "\n\n".join(f"I could not read {', '.join(files)}: {reason}." for reason, files in names.items())


def _text_of(attachment: Attachment, loaded: Collection[str]) -> str:
    if "image" in attachment and attachment["image"]["hash"] not in loaded:
        return f"[The image {attachment['name']} (id {attachment['id']}) is no longer shown.]"
    return attachment["text"]
