"""The agent's tools over the knowledge base."""

from worker.core.data import Json
from worker.core.run import Scope
from worker.core.tool import Tool
from worker.knowledge.base import MAX_LIMIT, KnowledgeBase

_RESULTS = 5  # fewer than a handler gets, since each costs tokens


def offered_unasked(base_exists: bool) -> tuple[str, ...]:
    """The others, which would only distract a model, go to a turn that names them."""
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
    return [
        Tool(
            "search",
            "Search the team's runbooks and documents.",
            {"type": "object", "properties": search_parameters, "required": ["query"]},
            search,
            "builtin",
            read_only=True,
        ),
        Tool(
            "get",
            "Read a whole document that search found.",
            {"type": "object", "properties": get_parameters, "required": ["id"]},
            get,
            "builtin",
            read_only=True,
        ),
        Tool(
            "sources",
            "List the collections of documents that search covers.",
            {"type": "object", "properties": {}},
            sources,
            "builtin",
            read_only=True,
        ),
    ]
