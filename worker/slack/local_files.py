"""Files that are on this machine, in Slack's place. Implements `core.shared_files.FileSource`."""

import mimetypes
import shlex
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.event import new_id
from worker.core.foreign_json import Table, string, table
from worker.core.shared_files import MAX_BYTES, SharedFile, check_size, file_label, for_handlers
from worker.slack.file_objects import file_of

_USAGE = 't.send: files must be a list such as { { name = "api.log", content = "the text" } }'

MAX_HELD_BYTES = 128 * 1024 * 1024
MAX_HELD_FILES = 1000
"""Past either limit, the oldest files go."""


class LocalFiles:
    def __init__(self) -> None:
        self._files: dict[str, tuple[SharedFile, Path | bytes]] = {}
        self.pending: list[Table] = []
        """The file objects for the terminal's next message."""

    def attach(self, typed: str) -> str:
        """`/attach`. Returns what to tell the person."""
        if not typed:
            return "Usage: /attach FILE, such as /attach logs/api.log"
        try:
            path = _path_of(typed)
            size = path.stat().st_size
        except (OSError, ValueError, RuntimeError) as error:
            return f"Not attached: {typed}: {getattr(error, 'strerror', error)}."
        if not path.is_file():  # opening a pipe or a device could block for ever
            return f"Not attached: {typed} is not a regular file."
        self.pending.append(self._add({"name": path.name, "size": size}, path))
        return f"{path.name} goes with your next message. An empty line sends it alone."

    def take_pending(self) -> list[Table]:
        files, self.pending = self.pending, []
        return files

    def make(self, given: Json) -> list[Table]:
        """The file objects for the `files` of `t.send`."""
        if given and not isinstance(given, list):
            raise Misuse(_USAGE)
        return [self._make(table(each)) for each in given or ()]

    def hold(self, name: str, content: bytes) -> Table:
        """The file object for this content, which is kept in memory."""
        return self._add({"name": name, "size": len(content)}, content)

    def held(self, id: str) -> tuple[SharedFile, bytes] | None:
        file, content = self._files.get(id, (None, None))
        return (file, content) if file and isinstance(content, bytes) else None

    async def fetch(self, file: SharedFile, into: BinaryIO) -> SharedFile:
        if file["id"] not in self._files:
            raise Failure("it was not attached in this session", "file_not_found")
        known, content = self._files[file["id"]]
        check_size(known["size"])
        if isinstance(content, Path):
            try:
                with content.open("rb") as opened:
                    content = opened.read(MAX_BYTES + 1)
            except OSError as error:
                raise Failure(f"it cannot be opened ({error.strerror})", "file_not_found") from None
        check_size(len(content))
        into.write(content)
        return known

    async def close(self) -> None:
        """There is no connection."""

    def _make(self, given: Table) -> Table:
        name, content = given.get("name"), given.get("content", given.get("text", ""))
        if not (name and isinstance(name, str) and isinstance(content, str)):
            raise Misuse(_USAGE)
        known = {"id": given.get("id"), "mimetype": given.get("type"), "size": given.get("size")}
        fields = {"name": name, "size": len(content.encode())}
        return self._add(fields | {field: value for field, value in known.items() if value}, content.encode())

    def _add(self, fields: Table, content: Path | bytes) -> Table:
        guessed = string(mimetypes.guess_type(fields["name"])[0], "text/plain")
        raw = {"id": f"F{new_id()[:10].upper()}", "mimetype": guessed} | fields
        file = file_of(raw)
        self._files[file["id"]] = file, content
        while len(self._files) > MAX_HELD_FILES or self._held_bytes() > MAX_HELD_BYTES:
            del self._files[next(iter(self._files))]
        return raw

    def _held_bytes(self) -> int:
        return sum(len(content) for _, content in self._files.values() if isinstance(content, bytes))


def text_in(content: bytes) -> str | None:
    """None if it is binary. Text has no zero byte, whatever else is wrong with it."""
    return None if b"\0" in content else content.decode(errors="replace")


def with_files(fields: Table, objects: list[Table]) -> Table:
    """An event's fields as they would be if Slack had sent these files with the message."""
    if not objects:
        return fields
    files = [file_of(each) for each in objects]
    lines = [string(fields.get("text")), *(file_label(file["name"], "") for file in files)]
    return fields | {"text": "\n".join(lines).strip(), "files": list(map(for_handlers, files))}


def _path_of(typed: str) -> Path:
    """A terminal quotes or escapes the path of a file that is dropped on it."""
    if not Path(typed).expanduser().exists():
        with suppress(ValueError):
            (typed,) = shlex.split(typed)
    return Path(typed).expanduser()
