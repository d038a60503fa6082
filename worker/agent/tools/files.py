"""What the file tools do. Everything here blocks, and runs in a thread."""

import itertools
import shutil
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import regex

from worker.agent.tools.folders import Folders
from worker.core import globs
from worker.core.errors import Failure, SetupError
from worker.core.files import MAX_FILE_BYTES, encoding_of, read_text

_GREP_SECONDS = 20
_MAX_SHOWN_LINE = 500
# The calls of one step run side by side, and an edit must not write back what another has just changed.
_writing = threading.Lock()


class Files:
    def __init__(self, folders: Folders, max_output_bytes: int) -> None:
        self._folders = folders
        self._max_bytes = max_output_bytes

    def read(self, path: str, offset: int = 1, limit: int | None = None) -> str:
        first = max(int(offset), 1)
        lines = itertools.islice(_lines(self._folders.readable(path)), min(first - 1, 2**62), None)
        text, whole_lines = self._capped(itertools.islice(lines, limit and min(int(limit), 2**62)))
        if whole_lines is not None:
            return (
                f"{text}\n[cut at {self._max_bytes:,} bytes; go on with offset={first + max(whole_lines, 1)}]"
            )
        return text or ("[the file is empty]" if first == 1 else f"[the file has fewer than {first} lines]")

    def list_dir(self, path: str = ".") -> str:
        entries = self._folders.entries(self._folders.readable(path))
        return self._listing(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)

    def glob(self, pattern: str, path: str = ".") -> str:
        return self._listing(map(self._folders.shown, self._matching(path, pattern)))

    def grep(self, pattern: str, path: str = ".", glob: str = "*") -> str:
        try:
            # Unlike `re`, this can give up on a slow pattern, and lets the event loop run meanwhile.
            expression = regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            raise Failure(f"not a regular expression: {error}") from None
        try:
            return self._listing(self._hits(expression, self._matching(path, f"**/{glob}")))
        except TimeoutError:
            raise Failure(
                f"no result within {_GREP_SECONDS} s; narrow the pattern or path", "timeout"
            ) from None

    def write(self, path: str, content: str) -> str:
        encoded = content.encode(errors="replace")
        with _writing:
            _replace(self._folders.writable(path), encoded)
        return f"wrote {len(encoded):,} bytes to {path}"

    def edit(self, path: str, old_string: str, new_string: str) -> str:
        with _writing:
            self._edit(path, old_string, new_string)
        return f"edited {path}"

    def _edit(self, path: str, old_string: str, new_string: str) -> None:
        """Works on the bytes, so that the rest of the file stays exactly as it was."""
        file = _regular(self._folders.writable(path))
        if file.stat().st_size > MAX_FILE_BYTES:
            raise Failure(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
        content = file.read_bytes()
        encoding = encoding_of(content)
        try:
            if content.decode(encoding).encode(encoding) != content:
                encoding += "_be"  # "utf_16" and "utf_32" read either byte order, but write little-endian
            text = content.decode(encoding)
            if "\r\n" in text and text.count("\r\n") == text.count("\n"):  # file_read shows these as \n
                old_string, new_string = (regex.sub(r"\r?\n", "\r\n", s) for s in (old_string, new_string))
            count = text.count(old_string) if old_string else 0
            if count != 1:
                raise Failure(f"{path}: old_string occurs {count} times, and must occur exactly once")
            _replace(file, text.replace(old_string, new_string).encode(encoding))
        except UnicodeError:
            raise Failure(f"{path}: the file or the new text does not fit its encoding, {encoding}") from None

    def _matching(self, path: str, pattern: str) -> Iterable[Path]:
        top = self._folders.readable(path)
        if not top.is_dir():
            return [_regular(top)]
        matches = globs.matcher([pattern.removeprefix(f"{top}/")])
        return (file for file in self._folders.walk(top) if matches(file.relative_to(top).as_posix()))

    def _hits(self, expression: "regex.Pattern[str]", files: Iterable[Path]) -> Iterator[str]:
        deadline = time.monotonic() + _GREP_SECONDS
        for file in files:
            try:
                for number, line in enumerate(_lines(file), 1):
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError
                    if expression.search(line, timeout=left):
                        yield f"{self._folders.shown(file)}:{number}:{line.rstrip()[:_MAX_SHOWN_LINE]}"
            except (Failure, SetupError, PermissionError, FileNotFoundError):
                continue  # as grep passes over binary and unreadable files

    def _listing(self, items: Iterable[str]) -> str:
        text, whole_lines = self._capped(f"{item}\n" for item in items)
        note = "" if whole_lines is None else f"\n[cut at {self._max_bytes:,} bytes; narrow the search]"
        return text.rstrip("\n") + note or "[nothing found]"

    def _capped(self, lines: Iterable[str]) -> tuple[str, int | None]:
        """The lines that fit, and if not all do, their number. A first line that is too long is cut."""
        kept: list[str] = []
        room = self._max_bytes
        for line in lines:
            encoded = line.encode(errors="replace")
            if len(encoded) > room:
                return "".join(kept) or encoded[:room].decode(errors="ignore"), len(kept)
            kept.append(line)
            room -= len(encoded)
        return "".join(kept), None


def _lines(file: Path) -> Iterator[str]:
    if _regular(file).stat().st_size <= MAX_FILE_BYTES:
        text = read_text(file)
        if "\0" in text[:8192]:
            raise Failure(f"{file.name}: not a text file")
        yield from regex.findall(r"[^\n]*\n|[^\n]+", text)
    else:  # a log, most likely, of which only a part is wanted
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            yield from iter(partial(stream.readline, MAX_FILE_BYTES), "")


def _regular(file: Path) -> Path:
    """Opening a pipe or a device could block for ever."""
    if not file.is_file():
        problem = "a folder" if file.is_dir() else "not a regular file" if file.exists() else "no such file"
        raise Failure(f"{file.name}: {problem}")
    return file


def _replace(file: Path, content: bytes) -> None:
    """A crash leaves the old file or the new one, never half of one."""
    if len(content) > MAX_FILE_BYTES:
        raise Failure(f"{file.name}: the content is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    existed = file.exists() and _regular(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.touch()
        if existed:
            shutil.copymode(file, temporary)  # before the content, which may be private
        temporary.write_bytes(content)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)
