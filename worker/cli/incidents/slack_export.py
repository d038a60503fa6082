"""Reads one channel of a Slack export: the zip, its unpacked folder, a channel's folder or one day's file."""

import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from worker.core import data
from worker.core.data import Json
from worker.core.errors import SetupError, did_you_mean
from worker.core.files import decode_text
from worker.core.foreign_json import Table, string, table, tables
from worker.slack.place import order_of

Files = dict[PurePosixPath, Callable[[], IO[bytes]]]
"""How to open each JSON file, by its path."""

MAX_BYTES = 256 * 1024 * 1024
"""The limit on the unpacked size of all the files that are read."""

_UTF8_FLAG = 0x800
_CHANNEL_LISTS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_USER_LISTS = ("users.json", "org_users.json")
_DAY = re.compile(r"\d{4}-\d\d-\d\d.*\.json", re.IGNORECASE)
_ID = re.compile(r"[CDG](?=.*\d)[A-Z\d]{4,}")
_TS = re.compile(r"(\d{9,10})(?:\.(\d{1,6}))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    """Its name, if the export's list of channels is not at hand."""
    messages: list[Table]
    """Oldest first, replies included."""
    users: dict[str, Table]


def read_channel(path: Path, name: str | None = None) -> Channel:
    """`name` chooses one of several channels, or gives the id of the only one."""
    given_id = name if name and _ID.fullmatch(name) else None
    try:
        with _opened(path) as (files, days):
            folders = {day.parent for day in days}
            folder = _choose(folders, None if given_id and len(folders) == 1 else name, path)
            reader = _Reader(files)
            messages = _settled(
                [each for day in days if day.parent == folder for each in reader.messages(day)]
            )
            channels = reader.lists(folder.parent, _CHANNEL_LISTS)
            users = {string(user.get("id")): user for user in reader.lists(folder.parent, _USER_LISTS)}
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise SetupError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    profiles = {
        string(m.get("user")): {"profile": m["user_profile"]} for m in messages if m.get("user_profile")
    }
    ids = {_folded(string(each.get("name"))): string(each.get("id")) for each in channels}
    id = ids.get(_folded(folder.name), folder.name)
    return Channel(given_id or re.sub(r"[^\w-]", "-", id) or "channel", messages, profiles | users)


def ts_of(value: Json) -> str | None:
    """A ts as Slack writes it, also if a tool has made a number of it."""
    found = _TS.fullmatch(f"{value:.6f}" if isinstance(value, float) else string(value).strip())
    return f"{found[1]}.{(found[2] or '').ljust(6, '0')}" if found else None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Files, list[PurePosixPath]]]:
    """All files that may be needed, and those of them that hold messages."""
    if not path.is_dir() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)):
        with zipfile.ZipFile(path) as archive:
            files: Files = {_place_of(entry): partial(archive.open, entry) for entry in archive.infolist()}
            yield files, sorted(place for place in files if _DAY.fullmatch(place.name))
        return
    path = path.resolve(strict=True)
    days = [path] if not path.is_dir() else _days_in(path, "*") or _days_in(path, "*/*")
    roots = {day.parent.parent for day in days}
    lists = [
        root / name for root in roots for name in (*_CHANNEL_LISTS, *_USER_LISTS) if (root / name).is_file()
    ]
    yield {PurePosixPath(file): partial(_open, file) for file in days + lists}, [*map(PurePosixPath, days)]


def _place_of(entry: zipfile.ZipInfo) -> PurePosixPath:
    """Slack writes names in UTF-8 without the flag that says so, and `zipfile` then reads them as CP437."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return PurePosixPath(name.replace("\\", "/"))


def _folded(name: str) -> str:
    """A channel's name for comparing. macOS writes "が" and "é" as two characters each in a file's name."""
    return unicodedata.normalize("NFC", name).lower()


def _open(file: Path) -> IO[bytes]:
    return file.open("rb")


def _days_in(folder: Path, pattern: str) -> list[Path]:
    return sorted(file for file in folder.glob(pattern) if _DAY.fullmatch(file.name))


def _choose(folders: set[PurePosixPath], name: str | None, path: Path) -> PurePosixPath:
    by_name = {_folded(folder.name): folder for folder in sorted(folders)}
    if not by_name:
        raise SetupError(f"{path}: found no file named like 2025-03-01.json, so this is no Slack export")
    if name is None and len(by_name) == 1:
        return folders.pop()
    wanted = _folded(name or "").strip().removeprefix("#")
    if wanted not in by_name:
        problem = (
            f'has no channel "{name}"{did_you_mean(wanted, by_name)}' if name else "has several channels"
        )
        listed = ", ".join(list(by_name)[:20]) + (", …" if len(by_name) > 20 else "")
        raise SetupError(f"{path} {problem}; choose with --channel from: {listed}")
    return by_name[wanted]


class _Reader:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._room = MAX_BYTES

    def lists(self, root: PurePosixPath, names: tuple[str, ...]) -> list[Table]:
        present = [root / name for name in names if root / name in self._files]
        return [entry for file in present for entry in tables(self._json(file))]

    def messages(self, file: PurePosixPath) -> Iterator[Table]:
        content = self._json(file)
        listed = table(content).get("messages", content)  # as the Web API wraps them
        if not isinstance(listed, list):
            raise SetupError(f"{file}: expected a list of Slack messages")
        for number, message in enumerate(listed, 1):
            if not (ts := ts_of(table(message).get("ts"))):
                raise SetupError(f'{file}: message {number} needs a "ts" such as "1740798000.000100"')
            yield message | {"ts": ts, "thread_ts": ts_of(message.get("thread_ts"))}

    def _json(self, file: PurePosixPath) -> Json:
        with self._files[file]() as stream:
            content = stream.read(self._room + 1)
        self._room -= len(content)
        if self._room < 0:
            raise SetupError(f"{file}: the files come to over {MAX_BYTES >> 20} MiB; pass one day's file")
        try:
            return data.parse(decode_text(content))
        except ValueError as error:
            raise SetupError(f"{file}: not JSON: {error}") from None


def _settled(entries: list[Table]) -> list[Table]:
    """Each message once. Some exports also log edits and deletions, beside the messages as they ended up."""
    logs = ("message_changed", "message_deleted")
    by_ts = {entry["ts"]: entry for entry in entries if entry.get("subtype") not in logs}
    return [by_ts[ts] for ts in sorted(by_ts, key=order_of)]
