"""One run's journal: what is in Redis, and the writes that add to it."""

import re
from dataclasses import dataclass
from hashlib import blake2b

import orjson

from worker.bus.job import check_format
from worker.bus.queue.lease import Lease
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Fatal
from worker.core.run import Action

MAX_ENTRIES = 10_000
MAX_BYTES = 32 * 1024 * 1024
_EFFECT = re.compile(r"(?:^|/)\d+:([^/]+)")
_FULL = "the run's journal reached its limit of {}; split the work with bus.emit"


@dataclass(frozen=True, slots=True)
class Entry:
    time: float
    digest: str | None
    """Starts with the effect's name. The answer to a wait has none."""
    result: Json
    failure: list[str] | None
    size: int

    @classmethod
    def decode(cls, text: str) -> "Entry":
        record = data.loads(text)
        check_format(record, "a journal entry")
        return cls(record["t"], record.get("d"), record.get("r"), record.get("e"), len(text))

    def outcome(self) -> Json:
        if self.failure:
            raise Failure(*self.failure)
        return self.result


def digest_of(name: str, subject: Json) -> str:
    try:
        canonical = orjson.dumps(subject, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        return digest_of(name, data.loads(data.dumps(subject)))
    # The name goes into JSON inside Redis, unescaped.
    return f"{data.dumps(name)[1:-1]} {blake2b(canonical, digest_size=8).hexdigest()}"


class Journal:
    def __init__(self, lease: Lease, handler: str, run: str, stored: dict[str, str]) -> None:
        self.lease = lease
        self.handler = handler
        self.run = run
        self.advanced = False
        """Whether this attempt got further than the ones before it."""
        self._entries = {path: Entry.decode(text) for path, text in stored.items()}
        self._bytes = sum(entry.size for entry in self._entries.values())
        self._touched = bool(stored)
        self.earlier_effects = {
            path[: effect.start(1) - 1]: effect[1] for path in stored for effect in _EFFECT.finditer(path)
        }
        """The name of each effect that earlier attempts performed, by its path up to the number."""
        self.last_effects: dict[str, int] = {}
        """The highest of those numbers, by the path of their coroutine."""
        for path in self.earlier_effects:
            coroutine, _, number = path.rpartition("/")
            self.last_effects[coroutine] = max(self.last_effects.get(coroutine, 0), int(number))

    @property
    def exists(self) -> bool:
        """Whether Redis may hold anything for this run."""
        return self._touched

    @property
    def size(self) -> int:
        return self._bytes

    def get(self, path: str) -> Entry | None:
        return self._entries.get(path)

    def below(self, path: str) -> list[str]:
        prefix = f"{path}/"
        return [other for other in self._entries if other.startswith(prefix)]

    async def record(
        self,
        path: str,
        digest: str,
        *,
        body: str | None = None,
        action: Action | None = None,
        drop: list[str] | None = None,
    ) -> Entry:
        """Write an entry whose outcome is `body` (a JSON member), or else what `action` returns."""
        self._check_room(len(body or ""))
        write: dict[str, Json] = {"path": path, "digest": digest}
        if body:
            write["body"] = body
        if drop:
            write["drop"] = drop
        if action:
            write["action"] = action.for_script()
        reply = await self.write("record", **write)
        self._forget(drop or [])
        self.advanced = self.advanced or not path.endswith("~intent")
        # Redis does not send our own body back. Decoding it gives exactly what a replay would see.
        echo_left_out = body and reply.endswith(f'"d":"{digest}"}}')
        return self._keep(path, f"{reply[:-1]},{body}}}" if echo_left_out else reply)

    async def erase(self, path: str) -> None:
        await self.write("erase", drop=[path])
        self._forget([path])

    async def settle(self, path: str, deadline: float) -> Entry | float:
        """The wait's entry if it has one by now, or else the seconds left."""
        reply = await self.write("settle", path=path, deadline=deadline)
        return self._keep(path, reply) if reply.startswith("{") else deadline - float(reply)

    async def clock(self) -> float:
        return float(await self.write("clock"))

    async def write(self, kind: str, **members: Json) -> str:
        self._touched = True
        return await self.lease.write(kind, run=self.run, handler=self.handler, **members)

    def _keep(self, path: str, text: str) -> Entry:
        entry = self._entries[path] = Entry.decode(text)
        self._bytes += entry.size
        return entry

    def _forget(self, paths: list[str]) -> None:
        self._bytes -= sum(self._entries.pop(path).size for path in paths if path in self._entries)

    def _check_room(self, size: int) -> None:
        if len(self._entries) >= MAX_ENTRIES:
            raise Fatal(_FULL.format(f"{MAX_ENTRIES:,} entries"))
        if self._bytes + size > MAX_BYTES:
            raise Fatal(_FULL.format(f"{MAX_BYTES:,} bytes"))
