"""The `context` module: the knowledge base. Reads are journalled, since its files change under a run."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import Misuse
from worker.effects.call import Call, Effect
from worker.effects.feature import Feature
from worker.knowledge.base import DEFAULT_LIMIT, MAX_LIMIT, KnowledgeBase
from worker.knowledge.sources import sources_of
from worker.knowledge.tools import knowledge_tools
from worker.lua.program import Program


class KnowledgeFeature(Feature):
    lua_module = Path(__file__).with_name("context.lua")

    def __init__(self, settings: Settings, bus: Bus) -> None:
        super().__init__(settings, bus)
        self.base = KnowledgeBase(sources_of(settings.config, settings.handlers_folder))
        self.tools = knowledge_tools(self.base)
        """For the agent."""

    def effects(self, program: Program) -> Mapping[str, Effect]:
        return {"context.search": self._search, "context.get": self._get, "context.sources": self._sources}

    async def start(self) -> None:
        if self.base.exists:
            self.base.start()

    async def close(self) -> None:
        await self.base.close()

    async def _search(self, call: Call, arguments: dict[str, Json]) -> Json:
        query, limit = arguments["query"], arguments.get("limit", DEFAULT_LIMIT)
        if not 1 <= limit <= MAX_LIMIT:
            raise Misuse(f"context.search: limit must be from 1 to {MAX_LIMIT}, not {limit}")
        search = partial(self.base.search, query, int(limit), arguments.get("source"))
        return await call.scope.once("context.search", query, search)

    async def _get(self, call: Call, arguments: dict[str, Json]) -> Json:
        return await call.scope.once("context.get", arguments["id"], partial(self.base.get, arguments["id"]))

    async def _sources(self, call: Call, _: dict[str, Json]) -> Json:
        return await call.scope.once("context.sources", None, self.base.sources)
