"""Which paths the file tools may touch."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from worker.core.errors import Failure

_MAX_ENTRIES = 200_000


class Folders:
    def __init__(self, home: Path, read: list[str], write: list[str], protected: list[Path]) -> None:
        self._home = home
        self._writable = [_real(home / Path(folder).expanduser()) for folder in write]
        self._readable = [_real(home / Path(folder).expanduser()) for folder in read] + self._writable
        self._readable = list(dict.fromkeys(self._readable))
        self._protected = [path.absolute() for path in protected]

    def readable(self, name: str) -> Path:
        """The real path of `name`, with links resolved. Raises `Failure` with the code `denied`."""
        return self._confined(name, self._readable, "read")

    def writable(self, name: str) -> Path:
        path = self._confined(name, self._writable, "written")
        if ".git" in _folded(path):  # its hooks and config run programs
            raise Failure(f"{name}: Git's own files are protected", "denied")
        return path

    def entries(self, folder: Path) -> list[Path]:
        """What may be read in `folder`, by name."""
        protected = self._protected_parts()
        return [path for path in sorted(folder.iterdir()) if self._may_read(path, protected)]

    def walk(self, top: Path) -> Iterator[Path]:
        """The readable files below `top`. Links to folders are not followed, so there are no loops."""
        protected, count = self._protected_parts(), 0
        for parent, folders, files in os.walk(top):
            count += len(folders) + len(files)
            if count > _MAX_ENTRIES:
                raise Failure(f"{self.shown(top)} has over {_MAX_ENTRIES:,} entries; name a folder within it")
            folders[:] = sorted(
                f for f in folders if f != ".git" and self._may_read(Path(parent, f), protected)
            )
            paths = (Path(parent, name) for name in sorted(files))
            yield from (path for path in paths if self._may_read(path, protected) and path.is_file())

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self._home) if path.is_relative_to(self._home) else path)

    def _confined(self, name: str, roots: list[Path], verb: str) -> Path:
        if "\0" in name:
            raise Failure("a path cannot hold a NUL character")
        path = _real(self._home / name)
        if not any(path.is_relative_to(root) for root in roots):
            allowed = ", ".join(map(self.shown, roots)) or "none"
            raise Failure(f"{name}: outside the folders that may be {verb} ({allowed})", "denied")
        if _is_protected((Path(name), path), self._protected_parts()):
            raise Failure(f"{name}: the bot's own secrets, config and handlers are protected", "denied")
        return path

    def _may_read(self, path: Path, protected: list[tuple[str, ...]]) -> bool:
        real = _real(path) if path.is_symlink() else path
        inside = any(real.is_relative_to(root) for root in self._readable)
        return inside and not _is_protected((path, real), protected)

    def _protected_parts(self) -> list[tuple[str, ...]]:
        # Resolved on each call: a deployment may point a link at new handlers while we run.
        return [_folded(_real(path)) for path in self._protected]


def _is_protected(paths: Iterable[Path], protected: list[tuple[str, ...]]) -> bool:
    for parts in map(_folded, paths):
        if any(part in (".env", ".envrc") or part.startswith(".env.") for part in parts):
            return True
        if any(parts[: len(each)] == each for each in protected):
            return True
    return False


def _folded(path: Path) -> tuple[str, ...]:
    """On macOS `.ENV` opens `.env`."""
    return tuple(part.casefold() for part in path.parts)


def _real(path: Path) -> Path:
    # After a loop of links `realpath` gives up and leaves later links unresolved, hence twice.
    return Path(os.path.realpath(os.path.realpath(path)))
