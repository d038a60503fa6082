"""Sets oversized tool results aside in Redis, and lets the model page through them."""

from dataclasses import dataclass
from hashlib import blake2b

from worker.agent.config.profiles import Profile
from worker.agent.history.conversation import SCRATCH_SECONDS
from worker.agent.turn.hooks import Hooks
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.run import Action, Scope
from worker.core.tool import Tool

PAGING_TOOL = "read_result"
PAGE_CHARACTERS = 16_000
MOST_KEPT = 16
"""How many results of one conversation are kept."""

_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "description": "The id given with the preview."},
        "page": {"type": "integer", "minimum": 1, "description": "From 1, the default."},
    },
    "required": ["id"],
}


def page_length_of(profile: Profile) -> int:
    return min(PAGE_CHARACTERS, max(profile.threshold // 4, 2000))


@dataclass(frozen=True, slots=True)
class LargeResults:
    owner: str
    """The conversation; a model can read no other's results."""
    page_length: int
    hooks: Hooks

    async def set_aside(self, scope: Scope, tool: str, text: str) -> str:
        """Keep `text`, and return what the model gets in its place."""
        id = "result-" + blake2b(scope.key.encode(), digest_size=5).hexdigest()
        pages = [text[start : start + self.page_length] for start in range(0, len(text), self.page_length)]
        about = {"tool_name": tool, "cache_id": id, "bytes": len(text.encode())}
        limits = {"most": MOST_KEPT, "seconds": SCRATCH_SECONDS}
        action = Action("history.set_aside", {"id": self.owner, "about": about, "pages": pages, **limits})
        evicted = await scope.child("store").commit(action)
        await self.hooks.notify(scope.child("stored"), "cache_store", **about)
        if evicted:
            await self.hooks.notify(scope.child("evicted"), "cache_evict", **evicted)
        return (
            f"{text[: self.page_length // 4]}\n\n[This is a preview of {len(text):,} characters. "
            f'{PAGING_TOOL} with id "{id}" gives the whole, in pages 1 to {len(pages)}.]'
        )

    async def discard(self, scope: Scope) -> None:
        await scope.commit(Action("history.forget", {"id": self.owner}))

    @property
    def tool(self) -> Tool:
        description = "Read one page of a tool result that was too long to show whole."
        return Tool(PAGING_TOOL, description, _SCHEMA, self._read, "builtin", read_only=True, resumable=True)

    async def _read(self, arguments: dict[str, Json], scope: Scope) -> Json:
        id, page = arguments["id"], int(arguments.get("page", 1))
        found = await scope.commit(
            Action("history.page", {"id": self.owner, "result": id, "page": str(page)})
        )
        if not found:
            raise Failure(f'there is no result "{id}", or it is no longer kept; call its tool again')
        if "text" not in found:
            raise Failure(f"{id} has pages 1 to {found['pages']}")
        return f"{found['text']}\n\n[Page {page} of {found['pages']}.]"
