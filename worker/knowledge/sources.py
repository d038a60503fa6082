"""The folders that hold documents, and which files in them count."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from worker.core import globs
from worker.core.config.file import Config, ConfigTable

MAX_DOCUMENTS = 100_000
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst")


class _Folder(ConfigTable):
    root: str
    include_globs: list[str] | None = None
    exclude_globs: list[str] = Field(default_factory=list)
    follow_symlinks: bool = False
    """Whether to follow links to folders. Links to files are always followed, for Kubernetes mounts."""


class _Connectors(ConfigTable):
    filesystem: dict[str, _Folder] = Field(default_factory=dict)


class Stamp(NamedTuple):
    """Changes when a file does."""

    modified: float
    changed_ns: int
    size: int


class Listing(NamedTuple):
    files: dict[str, Stamp]
    """By path below the root."""
    problems: list[str]


class Source:
    def __init__(self, name: str, home: Path, folder: _Folder, *, configured: bool = True) -> None:
        self.name = f"filesystem:{name}"
        self.root = (home / Path(folder.root).expanduser()).absolute()
        self.configured = configured
        """False for `handlers/knowledge/`, which need not exist."""
        self._follows = folder.follow_symlinks
        self._includes = globs.matcher(map(_anywhere, folder.include_globs)) if folder.include_globs else None
        excluded = [f"{_anywhere(pattern)}/**" for pattern in folder.exclude_globs]
        self._excludes = globs.matcher(excluded) if excluded else None

    @property
    def is_present(self) -> bool:
        return self.configured or self.root.is_dir()

    def scan(self) -> Listing:
        listing = Listing({}, [])
        for path, stamp in self._walk(listing.problems):
            if len(listing.files) == MAX_DOCUMENTS:
                listing.problems.append(f"only the first {MAX_DOCUMENTS:,} files are indexed")
                break
            listing.files[path] = stamp
        return listing

    def _walk(self, problems: list[str]) -> Iterator[tuple[str, Stamp]]:
        pending, visited = [""], set[Path]()
        while pending:
            prefix = pending.pop()
            for entry in self._entries(prefix, visited, problems):
                path = prefix + entry.name
                # Hidden files hold secrets, and `~$` ones are editors' locks.
                if entry.name.startswith((".", "~$")) or (self._excludes and self._excludes(path)):
                    continue
                try:
                    if entry.is_dir(follow_symlinks=self._follows) and entry.name != "node_modules":
                        pending.append(f"{path}/")
                    elif self._wants(path) and entry.is_file():
                        status = entry.stat()
                        yield path, Stamp(status.st_mtime, status.st_ctime_ns, status.st_size)
                except OSError as error:
                    problems.append(f"{path}: {error.strerror}")

    def _entries(self, prefix: str, visited: set[Path], problems: list[str]) -> Iterator[os.DirEntry[str]]:
        folder = self.root / prefix
        try:
            if self._follows:
                if (real := folder.resolve()) in visited:
                    return
                visited.add(real)
            with os.scandir(folder) as entries:
                yield from entries
        except OSError as error:
            problems.append(f"{folder}: {error.strerror}")

    def _wants(self, path: str) -> bool:
        return self._includes(path) if self._includes else path.lower().endswith(_SUFFIXES)


def sources_of(config: Config, handlers_folder: Path) -> list[Source]:
    """Raises `SetupError` if `[connectors]` is wrong."""
    folders = config.section("connectors", _Connectors).filesystem
    sources = [Source(name, config.folder, folder) for name, folder in folders.items()]
    shipped = Source(
        "handlers" if "knowledge" in folders else "knowledge",
        handlers_folder,
        _Folder(root="knowledge"),
        configured=False,
    )
    is_listed = any(source.root.resolve() == shipped.root.resolve() for source in sources)
    return sources if is_listed else [shipped, *sources]


def _anywhere(pattern: str) -> str:
    """As in `.gitignore`, a pattern without a folder applies in every folder."""
    pattern = pattern.rstrip("/")
    return pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
