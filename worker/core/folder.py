"""The handlers folder as one load sees it: on disk, or as a stored release holds it."""

import os
from collections.abc import Mapping
from pathlib import Path

from worker.core.files import read_text
from worker.core.globs import matcher


class Folder:
    """What is read under `path` before `seal` is remembered, and is what a release is made of."""

    def __init__(self, path: Path, stored: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.is_stored = stored is not None
        self._texts = dict(stored or {})
        self._is_sealed = False

    def glob(self, directory: Path, pattern: str) -> list[Path]:
        if not self.is_stored or (start := self._name_of(directory)) is None:
            return list(directory.glob(pattern))
        prefix, matches = "" if start == "." else f"{start}/", matcher([pattern])
        names = (name for name in self._texts if name.startswith(prefix))
        return [self.path / name for name in names if matches(name.removeprefix(prefix))]

    def held(self, path: Path) -> str | None:
        """The file's text, if it is part of the release."""
        return self._texts.get(self._name_of(path) or "")

    def never_had(self, path: Path) -> bool:
        """Whether a stored release, while it loads, asks for a file that was not there when it was made."""
        return self.is_stored and not self._is_sealed and self.held(path) is None

    def read(self, path: Path, limit: int) -> str:
        """From the release if it holds the file, else from disk. Raises `SetupError`."""
        if (text := self.held(path)) is None:
            text = read_text(path, limit)
            if not (self.is_stored or self._is_sealed) and (name := self._name_of(path)):
                self._texts[name] = text
        return text

    def seal(self) -> Mapping[str, str]:
        """End the load, and return the texts by their path in the folder."""
        self._is_sealed = True
        return self._texts

    def _name_of(self, path: Path) -> str | None:
        # Links are not followed, since a stored release's files need not exist on this machine.
        name = Path(os.path.relpath(path, self.path))
        return None if name.parts[:1] == ("..",) else name.as_posix()
