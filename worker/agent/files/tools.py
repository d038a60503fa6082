"""The tools with which a model pages through and searches the files of its conversation."""

from dataclasses import dataclass
from functools import partial

from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.run import Scope
from worker.core.shared_files import SharedFile
from worker.core.tool import Tool, WithImages
from worker.files.content import Content, Position
from worker.files.library import Library, Use

READ, SEARCH = "read_attachment", "search_attachments"

_SECONDS = 600  # a file may have to be downloaded again, behind those of other turns
_MARGIN = 300  # for our own remarks, so that a page is not set aside as too large a result
_MOST_SEARCHED = 16
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LINE = {"type": "integer", "minimum": 1, "description": "The line to start at. The default is 1."}
_READ_SCHEMA = {
    "type": "object",
    "properties": {
        "file": {"type": "string", "description": "Its id or name. The default is the latest file."},
        "line": _LINE,
        "column": {"type": "integer", "minimum": 1, "description": "Where to start within a very long line."},
    },
}
_SEARCH_SCHEMA = {
    "type": "object",
    "properties": {
        "pattern": {
            "type": "string",
            "minLength": 1,
            "maxLength": 1000,
            "description": "Plain text or a regular expression. Case is ignored.",
        },
        "file": {"type": "string", "description": "Its id or name. The default is all files."},
        "line": _LINE,
    },
    "required": ["pattern"],
}


@dataclass(frozen=True, slots=True)
class FileTools:
    library: Library
    holder: str
    """The conversation; a model can read no other's files."""
    page_length: int

    @property
    def read(self) -> Tool:
        about = "Read one page of a file that was shared in this conversation."
        return Tool(READ, about, _READ_SCHEMA, self._read, "builtin", read_only=True, timeout=_SECONDS)

    @property
    def search(self) -> Tool:
        about = "Search the files that were shared in this conversation for the lines that match."
        return Tool(SEARCH, about, _SEARCH_SCHEMA, self._search, "builtin", read_only=True, timeout=_SECONDS)

    async def _read(self, arguments: dict[str, Json], _: Scope) -> Json:
        file = (await self._files(arguments.get("file")))[-1]
        start = Position(int(arguments.get("line", 1)), int(arguments.get("column", 1)))
        return await self._use(file, partial(self._page, start))

    async def _search(self, arguments: dict[str, Json], _: Scope) -> Json:
        files = await self._files(arguments.get("file"))
        room, reports = self.page_length - _MARGIN, []
        if len(files) > _MOST_SEARCHED:
            reports.append(f"[Only the latest {_MOST_SEARCHED} files are searched. Name an earlier one.]")
        for left, file in reversed(list(enumerate(files[-_MOST_SEARCHED:], 1))):
            work = partial(self._matches, arguments["pattern"], int(arguments.get("line", 1)), room // left)
            try:
                reports.append(await self._use(file, work))
            except Failure as failure:
                if len(files) == 1 or failure.code == "slow_pattern":
                    raise
                reports.append(f"[{failure.message}.]")
            room -= len(reports[-1])
        return "\n\n".join(reports)

    async def _files(self, wanted: str | None) -> list[SharedFile]:
        """At least one, oldest first. Where several fit, images give way to the others."""
        files = [file for file in await self.library.store.listed(self.holder) if "problem" not in file]
        if found := [file for file in files if not wanted or wanted in (file["id"], file["name"])]:
            return [file for file in found if file["type"] not in _PICTURES] or found[-1:]
        known = ", ".join(f"{file['name']} (id {file['id']})" for file in files[-50:]) or "none"
        raise Failure(f"there is no such file; this conversation has: {known}")

    async def _use(self, file: SharedFile, work: Use[Json]) -> Json:
        try:
            return await self.library.use(self.holder, file["id"], work)
        except Failure as failure:
            raise Failure(f"{file['name']} was not read, because {failure.message}", failure.code) from None

    async def _page(self, start: Position, content: Content) -> Json:
        name = _title(content)
        if content.facts["kind"] == "image":
            return WithImages(f"{name} is an image.", [await content.image()])
        lines = content.facts["lines"]
        text, after = await content.page(start, self.page_length - _MARGIN)
        if not text:
            return f"[{name} ends before that. It has {lines} lines.]"
        column = f" and column={after.column}" if after and after.column > 1 else ""
        onward = f"Go on with line={after.line}{column}." if after else "This is the end."
        return f"{text}\n[That is {name} from line {start.line} of {lines}. {onward}]"

    async def _matches(self, pattern: str, line: int, room: int, content: Content) -> str:
        name = _title(content)
        if content.facts["kind"] == "image":
            return f"[{name} is an image, which cannot be searched.]"
        try:
            found = await self.library.search(content, pattern, line)
        except Failure as failure:
            if failure.code not in ("timeout", "too_large"):
                raise
            raise Failure("the pattern takes too long on it; try a simpler one", "slow_pattern") from None
        shown, onward = [f"[Matches in {name}: {found['count']}]"], None
        for hit in found["hits"]:
            column = f", column {hit['column']}" if hit["column"] > 1 else ""
            text = f"line {hit['line']}{column}: {hit['text']}"
            if (room := room - len(text) - 1) < _MARGIN and onward:
                break
            shown.append(text)
            onward = hit["line"] + 1
        if len(shown) <= found["count"]:
            shown.append(f"[There are more. Narrow the pattern, or go on with line={onward}.]")
        return "\n".join(shown)


def _title(content: Content) -> str:
    """With the id, by which a result is found and removed if the file is deleted."""
    return f"{content.file['name']} (id {content.file['id']})"
