"""Keeps the index in step with the files, and answers from it, all off the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TypeVar

from worker.core.data import Json, mend_text
from worker.core.errors import Failure, SetupError
from worker.core.telemetry.logs import log
from worker.knowledge.documents import id_of, read_document
from worker.knowledge.index import Index
from worker.knowledge.sources import Listing, Source, Stamp

T = TypeVar("T")

DEFAULT_LIMIT = 12
MAX_LIMIT = 100
_BATCH = 25  # files indexed between two chances for a search
_POLL_SECONDS = 2
_POLL_FACTOR = 50  # looking for changes takes at most a fiftieth of the time
_QUICK_SCAN_SECONDS = 0.003


class KnowledgeBase:
    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="knowledge")
        self._listings = {source: Listing({}, []) for source in sources}
        self._skipped: dict[Source, dict[str, str]] = {source: {} for source in sources}
        self._scan_seconds: float | None = None
        self._refreshing = asyncio.Lock()
        self._polling: asyncio.Task[None] | None = None

    @property
    def exists(self) -> bool:
        """Whether there is any folder to search."""
        return bool(self._present())

    def start(self) -> None:
        """Index in the background, and keep looking for changes."""
        self._polling = self._polling or asyncio.create_task(self._poll())

    async def close(self) -> None:
        if self._polling:
            self._polling.cancel()
            await asyncio.wait([self._polling])
        await self._in_thread(lambda: self._index.close())
        self._thread.shutdown()

    async def search(self, query: str, limit: int = DEFAULT_LIMIT, source: str | None = None) -> list[Json]:
        """`source` is a full name such as `filesystem:docs`, or either half of one."""
        await self._catch_up()
        names = [each.name for each in self._sources if source in (each.name, *each.name.split(":", 1))]
        limit = max(0, min(limit, MAX_LIMIT))
        return await self._in_thread(lambda: self._index.search(query, limit, names if source else None))

    async def get(self, document_id: str) -> dict[str, Json]:
        await self._catch_up()
        wanted = mend_text(document_id).strip().lower()
        if document := await self._in_thread(lambda: self._index.get(wanted)):
            return document
        raise Failure(f'no document has the id "{wanted[:80]}"; ids come from a search', "not_found")

    async def sources(self) -> list[Json]:
        await self._catch_up()
        return [self._status(source) for source in self._present()]

    def _present(self) -> list[Source]:
        return [source for source in self._sources if source.is_present]

    def _status(self, source: Source) -> dict[str, Json]:
        listing, skipped = self._listings[source], list(self._skipped[source].values())
        problems = listing.problems + skipped
        notes = [f"documents: {len(listing.files) - len(skipped):,}", *problems[:5]]
        if len(problems) > 5:
            notes.append(f"and {len(problems) - 5} more problems")
        healthy = not listing.problems
        return {
            "name": source.name,
            "configured": True,
            "healthy": healthy,
            "notes": mend_text("; ".join(notes)),
        }

    async def _catch_up(self) -> None:
        """A small base is checked before each read. A large one is as fresh as the last poll."""
        self.start()
        if self._wants_scan():
            async with self._refreshing:
                if self._wants_scan():
                    await self._refresh()

    def _wants_scan(self) -> bool:
        return self._scan_seconds is None or self._scan_seconds < _QUICK_SCAN_SECONDS

    async def _poll(self) -> None:
        while True:
            try:
                async with self._refreshing:
                    await self._refresh()
            except Exception:
                log.exception("the knowledge base could not be indexed")
            await asyncio.sleep(max(_POLL_SECONDS, _POLL_FACTOR * (self._scan_seconds or 0)))

    async def _refresh(self) -> None:
        seconds = 0.0
        for source in self._sources:
            # In another thread than the index's, so that searches go on meanwhile.
            listing, changed, took = await asyncio.to_thread(_changes, source, self._listings[source])
            seconds += took
            if source.configured and listing.problems != self._listings[source].problems:
                for problem in listing.problems[:5]:
                    log.warning("a knowledge folder cannot be read in full", source=source.name, why=problem)
            for start in range(0, len(changed), _BATCH):
                batch = {path: listing.files.get(path) for path in changed[start : start + _BATCH]}
                await self._in_thread(partial(self._update, source, batch))
            self._listings[source] = listing
        self._scan_seconds = seconds

    def _update(self, source: Source, batch: dict[str, Stamp | None]) -> None:
        documents, skipped = [], self._skipped[source]
        for path, stamp in batch.items():
            skipped.pop(path, None)
            try:
                if stamp:
                    documents.append(read_document(source, path, stamp))
            except SetupError as error:
                skipped[path] = str(error)
                log.warning("a file is left out of the knowledge base", why=str(error))
        self._index.replace([id_of(source, path) for path in batch], documents)

    @cached_property
    def _index(self) -> Index:
        return Index()

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)


def _changes(source: Source, before: Listing) -> tuple[Listing, list[str], float]:
    """The files now, the paths that were added, changed or removed, and the CPU seconds that this took."""
    started = time.thread_time()
    now = source.scan()
    changed = [path for path in before.files | now.files if before.files.get(path) != now.files.get(path)]
    return now, sorted(changed), time.thread_time() - started
