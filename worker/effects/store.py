"""The `store` module: JSON values that all workers share."""

import asyncio
import math
import re
from collections.abc import Awaitable, Mapping
from functools import partial
from pathlib import Path

from worker.bus.client import Bus
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.event import new_id
from worker.core.forgetting import Forgetting
from worker.core.run import Action
from worker.effects.call import Call, Effect
from worker.effects.feature import Feature
from worker.effects.store_authors import remove_authored
from worker.effects.store_forgetting import SUMMARIES, remove_own_keys
from worker.lua.program import Program

MAX_KEY_LENGTH = 512
MAX_VALUE_BYTES = 1024 * 1024
MAX_LIST_LENGTH = 100_000
MAX_SCAN_KEYS = 10_000
_LONGEST_TTL = 100 * 365 * 86400


class StoreFeature(Feature):
    lua_module = Path(__file__).with_suffix(".lua")
    redis_actions = (Path(__file__).with_suffix(".redis.lua"),)
    summaries = SUMMARIES

    def __init__(self, settings: Settings, bus: Bus) -> None:
        super().__init__(settings, bus)
        self._indexing = asyncio.Lock()

    def effects(self, program: Program) -> Mapping[str, Effect]:
        on_one_key = ("get", "set", "add", "delete", "incr", "push", "remove", "list")
        return {"store.scan": self._scan} | {f"store.{name}": partial(_on_key, name) for name in on_one_key}

    async def forget_user(self, forgetting: Forgetting) -> None:
        await remove_authored(self.bus, forgetting)
        await remove_own_keys(self.bus, forgetting)

    async def _scan(self, call: Call, arguments: dict[str, Json]) -> Json:
        prefix = arguments.get("prefix", "")
        scan = call.scope.once("store.scan", prefix, partial(self._keys_with, prefix))
        return await _never_nil("scan", scan)

    async def _keys_with(self, prefix: str) -> list[str]:
        terms = {"prefix": prefix, "pattern": self._pattern(prefix), "most": MAX_SCAN_KEYS}
        while isinstance(found := await self.bus.act(Action("store.scan", terms)), str):
            if found == "unindexed":
                await self._complete_index()
        if len(found) > MAX_SCAN_KEYS:
            raise Failure(f"more than {MAX_SCAN_KEYS:,} keys match; use a longer prefix", "too_large")
        return sorted(set(found))

    async def _complete_index(self) -> None:
        """Walk the database for keys that were stored without an entry in the index."""
        async with self._indexing:
            place = {"cursor": "0", "walk": new_id()}
            while place:
                place = await self.bus.act(Action("store.index", place | {"pattern": self._pattern("")}))

    def _pattern(self, prefix: str) -> str:
        return re.sub(r"[\\*?\[\]]", r"\\\g<0>", self.bus.key("store", "") + prefix) + "*"


async def _on_key(name: str, call: Call, arguments: dict[str, Json]) -> Json:
    key = arguments["key"]
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise Misuse(f"store.{name}: a key has 1 to {MAX_KEY_LENGTH} characters, not {len(key)}")
    terms = {"key": key, "max": arguments.get("max"), "last": arguments.get("last")}
    if name == "set" and "value" not in arguments:
        name = "delete"
    if name in ("set", "add", "push", "remove"):
        terms["value"] = _encoded(name, arguments.get("value"))
    if name == "incr":
        terms["by"] = data.dumps(arguments.get("by", 1))
    if name == "push":
        terms["longest"] = MAX_LIST_LENGTH
    if (ttl := arguments.get("ttl")) is not None:
        terms["ttl_ms"] = str(max(1, math.ceil(min(ttl, _LONGEST_TTL) * 1000)))
    return await _never_nil(name, call.scope.commit(Action(f"store.{name}", terms), key))


async def _never_nil(name: str, effect: Awaitable[Json]) -> Json:
    """From the store, nil means absent. So what would be a failure elsewhere raises."""
    try:
        return await effect
    except Failure as failure:
        raise Misuse(f"store.{name}: {failure.message}") from None


def _encoded(name: str, value: Json) -> str:
    try:
        text = data.dumps(value)
    except TypeError:
        raise Misuse(f"store.{name}: a function cannot be stored") from None
    if (size := len(text.encode())) > MAX_VALUE_BYTES:
        raise Misuse(f"store.{name}: the value has {size:,} bytes; the limit is {MAX_VALUE_BYTES:,}")
    return text
