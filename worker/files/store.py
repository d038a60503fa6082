"""Who may read which files, and their decoded content. The Redis side is `store.redis.lua`."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from worker.core import data
from worker.core.data import Json
from worker.core.errors import TooNew
from worker.core.event import new_id
from worker.core.forgetting import Forgetting
from worker.core.run import Action
from worker.core.shared_files import SharedFile
from worker.files.chunks import FORMAT
from worker.files.content import Content

REDIS_ACTIONS = Path(__file__).with_name("store.redis.lua")

_OVERHEAD = 1.25
"""Redis's allocator rounds a large value up by as much as a quarter."""
_KEY_BYTES = 1000


class Evicted(Exception):
    """Content gave way to other content while it was being read."""


class Holding(NamedTuple):
    """A file, and what makes its holder give it up again."""

    file: SharedFile
    thread: str | None = None
    """Forgetting this thread does."""
    ts: str | None = None
    """So does deleting this message in it."""
    asker: str | None = None
    """So does forgetting this person, or the one who uploaded the file."""


class Store:
    def __init__(self, act: Callable[[Action], Awaitable[Json]]) -> None:
        self._act = act

    async def listed(self, holder: str) -> list[SharedFile]:
        return list(await self._act(listing(holder)))

    async def find(self, holder: str, id: str) -> Content | SharedFile | None:
        """The content if it is stored, else the file if it is held."""
        return self._read(await self._act(Action("files.find", {"holder": holder, "id": id})))

    async def identify(self, holder: str, file: SharedFile, hash: str) -> Content | SharedFile | None:
        """Note what a download has shown. The same bytes may be stored already, for another holder."""
        arguments = {"holder": holder, "id": file["id"], "file": _to_store(file), "hash": hash}
        return self._read(await self._act(Action("files.find", arguments)))

    async def put(self, holder: str, content: Content, sizes: Sequence[int]) -> None:
        """Store the chunks, which have these sizes, if there is room and the file is still held."""
        whose = {"holder": holder, "id": content.file["id"], "hash": content.hash, "writer": new_id()}
        count = max(len(sizes), 1)
        for number in range(count):
            chunk: dict[str, Json] = {
                "number": str(number),
                "chunk": await content.chunk(number) if sizes else "",
            }
            if number == 0:
                chunk["bytes"] = int(sum(sizes) * _OVERHEAD) + _KEY_BYTES
            if number == count - 1:
                chunk["facts"] = data.dumps(content.facts)
            if not await self._act(Action("files.put", whose | chunk)):
                return

    def _read(self, entry: Json) -> Content | SharedFile | None:
        if entry is None:
            return None
        facts = data.loads(entry.get("facts", "null"))
        if (newest := max(entry["v"], facts["v"] if facts else FORMAT)) > FORMAT:
            raise TooNew("a shared file", newest)
        file: SharedFile = entry["file"]
        return Content(file, entry["hash"], facts, partial(self._chunk, entry["hash"])) if facts else file

    async def _chunk(self, hash: str, number: int) -> str:
        chunk = await self._act(Action("files.chunk", {"hash": hash, "number": str(number)}))
        if chunk is None:
            raise Evicted
        return str(chunk)


def holding(holder: str, holdings: Iterable[Holding], seconds: int) -> Action:
    """Lets `holder` read the files. It is harmless to repeat."""
    entries = [
        {name: value for name, value in each._asdict().items() if value}
        | {"v": FORMAT, "file": _to_store(each.file)}
        for each in holdings
    ]
    return Action("files.hold", {"holder": holder, "entries": entries, "seconds": seconds})


def releasing(holder: str, id: str) -> Action:
    return Action("files.release", {"holder": holder, "id": id})


def listing(holder: str) -> Action:
    return Action("files.list", {"holder": holder})


def dropping(thread: str, ids: Collection[str], ts: str | None = None) -> Action:
    """Takes these files from the thread's holders, and all that the message `ts` brought, as by a link."""
    return Action("files.drop", {"thread": thread, "ids": dict.fromkeys(ids, True), "ts": ts})


async def forget_user(forgetting: Forgetting) -> None:
    async for holder in forgetting.storage.names_after("files:held:"):
        action = Action("files.forget_user", {"holder": holder, "user": forgetting.user})
        forgetting.removed["files"] += await forgetting.storage.act(action)


def _to_store(file: SharedFile) -> dict[str, Json]:
    return {name: value for name, value in file.items() if name != "preview"}
