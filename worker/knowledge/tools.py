"""The agent's tools over the knowledge base."""

from functools import partial

from worker.core.data import Json
from worker.core.run import Scope
from worker.core.tool import Tool
from worker.knowledge.base import MAX_LIMIT, KnowledgeBase

_RESULTS = 5  # fewer than a handler gets, since each costs tokens


def offered_unasked(base_exists: bool) -> tuple[str, ...]:
    """The tools that a turn gets without naming them. Any others would only distract the model."""
    return ("search", "get") if base_exists else ()


def knowledge_tools(base: KnowledgeBase) -> list[Tool]:
    async def search(arguments: dict[str, Json], _: Scope) -> Json:
        limit = int(arguments.get("limit") or _RESULTS)
        found = await base.search(arguments["query"], limit, arguments.get("source"))
        shown = [{key: each[key] for key in ("id", "title", "source_id", "snippet")} for each in found]
        return shown or "No document matches. Try other words."

    async def get(arguments: dict[str, Json], _: Scope) -> Json:
        document = await base.get(arguments["id"])
        return {key: document[key] for key in ("title", "source_id", "updated_at", "body")}

    async def sources(_arguments: dict[str, Json], _: Scope) -> Json:
        return await base.sources()

    search_parameters = {
        "query": {"type": "string", "description": "A few keywords."},
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT},
        "source": {"type": "string", "description": "Only in this source. Usually left out."},
    }
    get_parameters = {"id": {"type": "string", "description": "The id of a search result."}}
    search_schema = {"type": "object", "properties": search_parameters, "required": ["query"]}
    get_schema = {"type": "object", "properties": get_parameters, "required": ["id"]}
    no_arguments = {"type": "object", "properties": {}}
    tool = partial(Tool, server="builtin", read_only=True)
    return [
        tool("search", "Search the team's runbooks and documents.", search_schema, search),
        tool("get", "Read a whole document that search found.", get_schema, get),
        tool("sources", "List the collections of documents that search covers.", no_arguments, sources),
    ]
