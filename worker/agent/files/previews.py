"""What a model is first told of a file: an image, the whole of a short text, or both ends of a long one."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from worker.agent.files.tools import READ, SEARCH
from worker.agent.models.step import Attachment, ImageReference
from worker.files.content import Content, Position


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A file before the output filters have seen it."""

    content: Content
    start: str = ""
    end: str | None = None
    """None if `start` is the whole."""
    image_bytes: int = 0


async def excerpt_of(length: int, content: Content) -> Excerpt:
    if content.facts["kind"] == "image":
        return Excerpt(content, image_bytes=len(await content.image()))
    if content.facts["characters"] <= length:
        return Excerpt(content, await content.text(0, length))
    start, _ = await content.page(Position(1), length // 2)
    return Excerpt(content, start, await content.ending(length // 2))


async def described(
    blank: Attachment, excerpt: Excerpt, filtered: Callable[[str, str], Awaitable[str]], *, has_tools: bool
) -> Attachment:
    """The ends are filtered apart, since a filter may hide all that follows the start of a private key."""
    content = excerpt.content
    facts, name = content.facts, content.file["name"]
    named: Attachment = {**blank, "name": name}  # in a shared channel, only the download tells the name
    title = f"{name} (id {blank['id']}{', ' + facts['note'] if 'note' in facts else ''})"
    if facts["kind"] == "image":
        image = ImageReference(hash=content.hash, type=facts["type"], name=name)
        return {
            **named,
            "text": f"[The image {title} is attached.]",
            "image": image,
            "size": excerpt.image_bytes,
        }
    if not facts["characters"]:
        return {**named, "text": f"[The file {title} is empty.]"}
    start = (await filtered("start", excerpt.start)).removesuffix("\n")
    if excerpt.end is None:
        return {**named, "text": f"[The file {title} follows.]\n{start}\n[End of {name}]"}
    size = f"{facts['lines']:,} lines and {facts['characters']:,} characters"
    hint = f" {SEARCH} and {READ} reach all of it." if has_tools else ""
    parts = (
        f"[The file {title} has {size}. Its start and its end follow.{hint}]",
        start,
        "[The middle is left out.]",
        (await filtered("end", excerpt.end)).removesuffix("\n"),
        f"[End of {name}]",
    )
    return {**named, "text": "\n".join(parts), "shown": "partly"}
