"""An entry of the console's menu, with the pages behind it."""

from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from worker.bus.client import Bus


@dataclass(frozen=True, slots=True)
class Section:
    name: str
    """Its paths begin with `/NAME`, and its icon in `icons.html` has this name."""
    title: str
    routes: Iterable[web.AbstractRouteDef]
    folder: Path | None = None
    """Its own files: `templates/X` there is the template `NAME/X`, and `static/X` is `/static/NAME/X`."""
    queue: Bus | None = None
    """A private queue, which the other pages then show beside the shared one."""
    made_up: MutableMapping[str, str] = field(default_factory=dict)
    """The names of its channels and people, by id. They are not real, so nothing of theirs is hidden."""

    @property
    def path(self) -> str:
        return "/" if self.name == "overview" else f"/{self.name}"
