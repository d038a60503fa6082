"""Gives a holder the content of its files: from Redis, or else by downloading and decoding them."""

import asyncio
import hashlib
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from tempfile import TemporaryFile
from typing import BinaryIO, TypeVar

from worker.core.errors import Failure
from worker.core.shared_files import MAX_BYTES, FileSource, SharedFile, check_readable, check_size
from worker.core.telemetry.logs import log
from worker.files.content import Content
from worker.files.decoding.searching import Found
from worker.files.processes import Processes
from worker.files.room import Room
from worker.files.store import Evicted, Store

T = TypeVar("T")
Use = Callable[[Content], Awaitable[T]]

DOWNLOADS_BYTES = 6 * MAX_BYTES + MAX_BYTES // 2
"""What may lie in temporary files at once. The half is room for small files while large ones queue."""
REQUESTS_BYTES = 30_000_000
"""The images that may be on their way to models at once. An SDK holds several copies of each."""

_LEAST_BYTES = 1024 * 1024  # so that the number of open files is bounded too
_PIECE = 256 * 1024


class Library:
    def __init__(self, store: Store, source: FileSource) -> None:
        self.store = store
        self.requests = Room(REQUESTS_BYTES)
        self._source = source
        self._processes = Processes()
        self._downloads = Room(DOWNLOADS_BYTES)

    async def use(self, holder: str, id: str, work: Use[T]) -> T:
        """The result of `work`, which may be begun twice. A `Failure` says why the file cannot be read."""
        found = await self.store.find(holder, id)
        if found is None:
            raise Failure("it was deleted or forgotten, or is no longer kept", "not_found")
        if isinstance(found, Content):
            with suppress(Evicted):
                return await work(found)
            found = found.file
        check_readable(found)
        return await self._load(holder, found, self._source.fetch, work)

    async def add(self, holder: str, file: SharedFile, content: bytes, work: Use[T]) -> T:
        """Like `use`, for a held file whose bytes are at hand."""

        async def write(file: SharedFile, into: BinaryIO) -> SharedFile:
            into.write(content)
            return file

        check_size(len(content))
        return await self._load(holder, file, write, work)

    async def search(self, content: Content, pattern: str, line: int) -> Found:
        chunks = (await content.chunk(number) for number in range(len(content.facts["breaks"])))
        with _local_faults():
            found: Found = await self._processes.search(pattern, line, chunks)
        return found

    async def close(self) -> None:
        await self._source.close()

    async def _load(
        self,
        holder: str,
        file: SharedFile,
        fetch: Callable[[SharedFile, BinaryIO], Awaitable[SharedFile]],
        work: Use[T],
    ) -> T:
        """`work` reads from the temporary file, so it does not matter whether Redis had room."""
        async with self._downloads.taken(max(file["size"] or MAX_BYTES, _LEAST_BYTES)):
            with _local_faults(), TemporaryFile() as raw, TemporaryFile() as decoded:
                file = await fetch(file, raw)
                hash = await asyncio.to_thread(_hash_of, raw)
                if isinstance(stored := await self.store.identify(holder, file, hash), Content):
                    with suppress(Evicted):
                        return await work(stored)
                facts = await self._processes.decode(file["type"], raw, decoded)
                await asyncio.to_thread(raw.truncate, 0)
                sizes = await asyncio.to_thread(_chunk_sizes, decoded)
                content = Content(file, hash, facts, _reader(decoded, sizes))
                await self.store.put(holder, content, sizes)
                return await work(content)


@contextmanager
def _local_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.error("a shared file could not be worked on; check TMPDIR", error=str(error))
        raise Failure(f"the worker could not work on it ({error.strerror})", "unavailable") from None


def _hash_of(raw: BinaryIO) -> str:
    raw.seek(0)
    digest = hashlib.sha256()
    while piece := raw.read(_PIECE):
        digest.update(piece)
    return digest.hexdigest()


def _chunk_sizes(decoded: BinaryIO) -> list[int]:
    decoded.seek(0)
    return [len(line) for line in decoded][:-1]


def _reader(decoded: BinaryIO, sizes: list[int]) -> Callable[[int], Awaitable[str]]:
    starts = [0, *accumulate(sizes)]

    async def chunk(number: int) -> str:
        await asyncio.sleep(0)
        return os.pread(decoded.fileno(), sizes[number] - 1, starts[number]).decode()

    return chunk
