"""Takes the files and links of chat messages, and the images of tools, into a turn."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import NamedTuple

from worker.agent.files import links
from worker.agent.files.attachments import attachments_in, refused
from worker.agent.files.images import ALWAYS_SHOWN
from worker.agent.files.previews import described, excerpt_of
from worker.agent.files.tools import READ, FileTools
from worker.agent.models.step import Attachment, Message
from worker.core.chat import Sharing
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.foreign_json import string
from worker.core.run import Scope, WithAction
from worker.core.shared_files import MAX_PER_MESSAGE, SharedFile
from worker.core.telemetry.logs import log
from worker.core.tool import Tool
from worker.files.content import Content
from worker.files.store import Holding, holding, releasing

MOST_OPENED = 16
"""Files that one `take` downloads, the latest first. The model can open earlier ones with its tools."""
MOST_NAMED = 64
MOST_LINKS = 5

_LONGEST_PREVIEW, _SHORTEST_PREVIEW = 12_000, 500
_TOO_MANY = f"only the first {MAX_PER_MESSAGE} files of a message are read"


class _Candidate(NamedTuple):
    held: Holding
    blank: Attachment
    is_wanted: bool
    """Whether it is opened at once, if there is room."""
    is_excess: bool


@dataclass(slots=True)
class Intake:
    sharing: Sharing
    tools: FileTools
    has_tools: bool
    filter_output: Callable[[Scope, Tool, str, str, float], Awaitable[str]]
    seconds: int
    """How long the conversation may read the files."""
    room: int
    """About how many characters the previews of one `take` may have together. Its links get as many."""
    earlier: list[Attachment]
    """Those of the conversation's stored turns."""
    has_earlier_files: bool = False
    """Whether it may have files that only a summary tells of."""

    def offered(self, own: Sequence[Message], *, is_shortened: bool) -> dict[str, Tool]:
        """The tools for files, if there is more than the model sees. `own` are the turn's messages."""
        read = [each for each in (*self.earlier, *attachments_in(own)) if "problem" not in each]
        is_needed = (
            self.has_earlier_files
            or any(is_shortened or "shown" in each for each in read)
            or sum("image" in each for each in read) > ALWAYS_SHOWN
        )
        tools = (self.tools.read, self.tools.search) if is_needed and self.has_tools else ()
        return {tool.name: tool for tool in tools}

    async def take(
        self, scope: Scope, messages: Sequence[Json], own: Sequence[Message] = ()
    ) -> list[Attachment]:
        """An attachment for each file and link of the messages, which come oldest first.

        What earlier turns or this turn's `own` messages have is not taken in again.
        It is one journal entry, at `scope`. Without files and links there is none, and no round trip.
        """
        taken = [*self.earlier, *attachments_in(own)]
        had = {(each.get("ts", ""), each["id"]) for each in taken}
        found = {
            link: message
            for message in messages
            if not message.get("is_self")
            for link in self.sharing.links_in(message["text"])
            if (message["ts"], link) not in had
        }
        if not (found or scope.is_recorded or any(message.get("files") for message in messages)):
            return []
        work = partial(self._take, scope, messages, found, taken)
        return list(await scope.once("agent.attachments", None, work))

    async def take_images(self, scope: Scope, tool: str, images: Sequence[bytes]) -> list[Attachment]:
        """For the result of a tool. Call it inside journalled work."""
        attachments = []
        for number, image in enumerate(images[:MOST_NAMED], 1):
            id = f"image-{digest(scope.key)}-{number}"
            blank = Attachment(id=id, name=f"image {number} of {tool}", text="")
            try:
                if number > MAX_PER_MESSAGE:
                    raise Failure(f"only the first {MAX_PER_MESSAGE} images of a tool's result are read")
                attachments.append(await self._image(scope, blank, image))
            except Failure as failure:
                attachments.append(refused(blank, failure.message))
        return attachments

    async def _image(self, scope: Scope, blank: Attachment, image: bytes) -> Attachment:
        library, holder = self.tools.library, self.tools.holder
        file = SharedFile(id=blank["id"], name=blank["name"], type="image/*", size=len(image))
        file["problem"] = "it is no longer kept"  # it cannot be downloaded again once it has left Redis
        held = Holding(file, scope.event.thread, asker=_asker(scope))
        await scope.apply(holding(holder, [held], self.seconds))
        excerpt = await library.add(holder, file, image, partial(excerpt_of, _SHORTEST_PREVIEW))
        if excerpt.image_bytes and not isinstance(await library.store.find(holder, file["id"]), Content):
            raise Failure("Redis has no room for it")
        filtered = partial(self._filtered, scope.child(file["id"]), file["id"])  # in case it is a PDF
        return await described(blank, excerpt, filtered, has_tools=False)

    async def _take(
        self, scope: Scope, messages: Sequence[Json], found: dict[str, Json], taken: list[Attachment]
    ) -> list[Attachment]:
        quoted, linked = await self._read_links(scope, found)
        shared = [each for message in messages for each in _candidates(scope, message, message)]
        candidates = _new([*linked, *shared], taken)
        readable = [each for each in candidates if not each.is_excess]
        opened = [each for each in readable if each.is_wanted][-MOST_OPENED:]
        if readable:
            await scope.apply(holding(self.tools.holder, [each.held for each in readable], self.seconds))
        texts = sum(not each.held.file["type"].startswith("image/") for each in opened)
        length = max(min(self.room // max(texts, 1), _LONGEST_PREVIEW), _SHORTEST_PREVIEW)
        branches = [partial(self._file, scope, each, each in opened, length) for each in candidates]
        return [*quoted, *await scope.gather(branches)]

    async def _read_links(
        self, scope: Scope, found: dict[str, Json]
    ) -> tuple[list[Attachment], list[_Candidate]]:
        """The linked threads, and their files. Those of a linked message are opened, as a forward's are."""
        quoted, files = [], []
        chosen = list(found)[-MOST_LINKS:]
        for link, message in list(found.items())[-MOST_NAMED:]:
            read = partial(self.sharing.read_link, scope.event, message["channel"], link)
            try:
                if link not in chosen:
                    raise Failure(f"only the latest {MOST_LINKS} links are followed")
                thread = await scope.child(f"link-{digest(link)}").once("agent.link", link, read)
            except Failure as failure:
                quoted.append(_blank(link, link, message, links.unread_link(link, failure)))
                continue
            if thread:
                text = links.linked_thread(link, thread, self.room // len(chosen))
                quoted.append(_blank(link, link, message, text))
                files += [each for linked in thread for each in _candidates(scope, linked, message)]
        return quoted, files

    async def _file(self, scope: Scope, candidate: _Candidate, is_opened: bool, length: int) -> Attachment:
        blank = candidate.blank
        if candidate.is_excess:
            return refused(blank, _TOO_MANY)
        if not is_opened:
            hint = f" {READ} opens it." if self.has_tools else ""
            text = f"[The file {blank['name']} (id {blank['id']}) has not been opened.{hint}]"
            return {**blank, "text": text, "shown": "not_yet"}
        # An entry of its own, so that a crash costs no finished download, and no filter is run twice.
        place = scope.child(f"file-{digest(blank['id'])}")
        work = partial(self._open, place, candidate, length)
        attachment: Attachment = await place.once("agent.file", blank["id"], work)
        return attachment

    async def _open(self, scope: Scope, candidate: _Candidate, length: int) -> Attachment | WithAction:
        file, blank = candidate.held.file, candidate.blank
        filtered = partial(self._filtered, scope, file["id"])
        try:
            excerpt = await self.tools.library.use(self.tools.holder, file["id"], partial(excerpt_of, length))
            return await described(blank, excerpt, filtered, has_tools=self.has_tools)
        except Failure as failure:
            log.info("a shared file was not read", file=file["id"], reason=failure.message)
            attachment = refused(
                blank, "an output filter failed on it" if failure.code == "filter" else failure.message
            )
        if "preview" in file:
            with suppress(Failure):
                start = await filtered("preview", file["preview"])
                attachment["text"] += f"\n[Slack's preview of it follows.]\n{start}\n[End of the preview]"
        # Or every search of all files would download it again.
        return WithAction(attachment, releasing(self.tools.holder, file["id"]))

    async def _filtered(self, scope: Scope, id: str, part: str, text: str) -> str:
        return await self.filter_output(scope.child(part), self.tools.read, id, text, 0)


def _candidates(scope: Scope, message: Json, brought_by: Json) -> list[_Candidate]:
    """The files of `message`, which is `brought_by` itself or by a message that links to its thread."""
    candidates = []
    is_wanted = message.get("is_linked", not message.get("is_self"))
    for index, shared in enumerate(message.get("files", ())):
        file: SharedFile = shared.copy()
        file.setdefault("user", message["user"])
        held = Holding(file, brought_by["thread"], brought_by["ts"], _asker(scope))
        blank = _blank(file["id"], file["name"], brought_by | {"user": file.get("user")})
        if is_wanted or index < MAX_PER_MESSAGE:
            candidates.append(_Candidate(held, blank, is_wanted, index >= MAX_PER_MESSAGE))
    return candidates


def _new(candidates: list[_Candidate], taken: list[Attachment]) -> list[_Candidate]:
    """Each file once, where it came last. One that was not read before gets a try if it is shared again."""
    tried = {(each.get("ts"), each["id"]) for each in taken}
    read = {each["id"] for each in taken if "problem" not in each and each.get("shown") != "not_yet"}
    new = (each for each in candidates if (each.blank.get("ts"), each.blank["id"]) not in tried)
    latest = {each.blank["id"]: each for each in new if each.blank["id"] not in read}
    return [each for each in candidates if latest.get(each.blank["id"]) is each][-MOST_NAMED:]


def _blank(id: str, name: str, message: Json, text: str = "") -> Attachment:
    attachment = Attachment(id=id, name=name, text=text)
    if message["ts"]:
        attachment["ts"] = message["ts"]
    if message["user"]:
        attachment["user"] = message["user"]
    return attachment


def _asker(scope: Scope) -> str:
    return string(scope.event.origin.get("user"))


def digest(text: str) -> str:
    """A name for a place in the journal."""
    return blake2b(text.encode(), digest_size=5).hexdigest()
