"""Chooses the tools of a request, so that one which a server refuses costs no more than itself."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from pydantic_ai.tools import ToolDefinition

from worker.agent.models.address import Address
from worker.agent.models.step import ModelFailure, Step
from worker.agent.models.tool_schemas import Dialect, Schema, prepared
from worker.core import data
from worker.core.telemetry.logs import log
from worker.core.tool import ToolSpec

MAX_TOOLS = 128
"""OpenAI's limit, which many compatible servers share. Anthropic has none."""
_SHORT_DESCRIPTION = 1024  # Azure's limit in older versions of its API
_MEMORY_SECONDS = 3600
_OWN_SOURCES = ("lua", "python", "builtin")
_NAMES_TOOLS = re.compile(r"tool|function|schema|grammar", re.IGNORECASE)
_NAMES_SCHEMAS = re.compile(r"schema|grammar", re.IGNORECASE)
_TOO_MUCH = re.compile(r"too long|too many|at most|maximum|more than|limit|exceed", re.IGNORECASE)
_POSITION = re.compile(r"(?:function_declarations|tools)[.\[](\d+)")
_ELABORATE = re.compile(r'"(\$ref|(any|one|all|multiple)Of|const|pattern|format|exclusiveM\w+)":|"type":\[')

_Key = tuple[str, str]
"""A tool's name and schema, so that a changed tool gets a new chance."""


@dataclass(frozen=True, slots=True)
class _Offered:
    key: _Key
    definition: ToolDefinition


class ToolOffer:
    """One for each model. A refused tool goes in its plainest form, and is left out if that fails too."""

    def __init__(self, address: Address, probe: Callable[[list[ToolDefinition]], Awaitable[object]]) -> None:
        """`probe` sends a very short conversation with the given tools."""
        name = address.name.lower()
        self._address = address
        self._probe = probe
        self._dialect = Dialect(
            plain="gemini" in name and not address.prefix.startswith("google"),
            claude="claude" in name or address.prefix == "anthropic",
        )
        self._searching = asyncio.Lock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._limit = None if self._address.prefix == "anthropic" else MAX_TOOLS
        self._longest_description: int | None = None
        self._plain: set[_Key] = set()
        self._refused: set[_Key] = set()
        self.problems: list[str] = []
        """Each change that was needed, in words for the operator."""
        self._forget_at = time.monotonic() + _MEMORY_SECONDS

    def definitions(self, tools: Sequence[ToolSpec]) -> list[ToolDefinition]:
        return _definitions(self._offer(tools))

    async def send(
        self,
        tools: Sequence[ToolSpec],
        attempt: Callable[[list[ToolDefinition]], Awaitable[Step]],
        *,
        has_other_suspect: bool,
    ) -> Step:
        """Repeats `attempt` for as long as each refusal leads to a smaller or plainer offer."""
        while True:
            offer = self._offer(tools)
            try:
                return await attempt(_definitions(offer))
            except ModelFailure as failure:
                if not (offer and _is_refusal(failure)):
                    raise
                is_named = bool(_NAMES_TOOLS.search(failure.detail))
                # Gemini and some gateways refuse a schema without a word on what they dislike.
                if not is_named and (
                    has_other_suspect or not any(_ELABORATE.search(each.key[1]) for each in offer)
                ):
                    raise
                async with self._searching:
                    if offer != self._offer(tools) or await self._follow_hints(failure, offer):
                        continue
                if step := await self._try_plain(offer, attempt, failure):
                    return step
                async with self._searching:
                    if offer == self._offer(tools) and not await self._search(offer, failure):
                        raise

    def _offer(self, tools: Sequence[ToolSpec]) -> list[_Offered]:
        if not tools:
            return []
        if time.monotonic() > self._forget_at:  # servers get updated
            self._start_afresh()
        keys = {tool.name: _key(tool) for tool in tools}
        usable = self._within_limit([tool for tool in tools if keys[tool.name] not in self._refused])
        return [self._offered(keys[tool.name], tool.description) for tool in usable]

    def _offered(self, key: _Key, description: str) -> _Offered:
        # Strict mode would rewrite the schema; the agent checks the arguments against the real one.
        definition = ToolDefinition(
            name=key[0],
            description=data.mend_text(description)[: self._longest_description],
            parameters_json_schema=_prepared(key[1], self._dialect),
            strict=False,
        )
        offered = _Offered(key, definition)
        return _made_plain(offered) if key in self._plain else offered

    def _within_limit(self, tools: list[ToolSpec]) -> list[ToolSpec]:
        """The team's own tools stay. Of the MCP servers, the one with the most tools gives way first."""
        if len(tools) <= (self._limit or MAX_TOOLS):
            return tools
        counts: Counter[str] = Counter()
        ranks = {}
        for tool in tools:
            server = getattr(tool, "server", _OWN_SOURCES[0])
            counts[server] += 1
            ranks[tool.name] = 0 if server in _OWN_SOURCES else counts[server]
        left_out = sorted(ranks, key=ranks.__getitem__)[self._limit or len(tools) :]
        if left_out:
            problem = f"{len(tools)} tools are more than the {self._limit} that the model takes"
            problem += f", so these are left out: {', '.join(left_out)}"
        else:
            problem = f"{len(tools)} tools make every request long and costly"
        self._report(f"{problem}; choose the ones you need with `allow` in [mcp.NAME]")
        return [tool for tool in tools if tool.name not in left_out]

    async def _follow_hints(self, failure: ModelFailure, offer: list[_Offered]) -> bool:
        """Acts on what the refusal says, if that proves true: it may also be about a call in the history."""
        said = failure.detail
        if _TOO_MUCH.search(said):
            if "description" in said and self._longest_description is None:
                self._longest_description = _SHORT_DESCRIPTION
                self._report(f"the tools' descriptions are cut to {_SHORT_DESCRIPTION} characters: {said}")
                return True
            numbers = map(int, re.findall(r"(?<![\w.\[])\d{1,4}\b", said))
            limit = max((number for number in numbers if 1 < number < len(offer)), default=None)
            if limit and not await self._accepts(_harmless(limit + 1)):
                self._limit = limit
                return True
        positions = [int(each) for each in _POSITION.findall(said)]
        words = set(re.findall(r"[\w-]+", said))
        for position, offered in enumerate(offer):
            is_suspect = position in positions or offered.key[0] in words
            if is_suspect and not await self._accepts([offered.definition]):
                self._demote(offered, failure)
                return True
        return False

    async def _try_plain(
        self,
        offer: list[_Offered],
        attempt: Callable[[list[ToolDefinition]], Awaitable[Step]],
        failure: ModelFailure,
    ) -> Step | None:
        plain = [_made_plain(offered) for offered in offer]
        if plain == offer:
            return None
        try:
            step = await attempt(_definitions(plain))
        except ModelFailure as again:
            if not _is_refusal(again):
                raise
            return None
        self._plain |= {offered.key for offered in offer}
        self._report(f"it refused the tools' schemas, which now go in a simpler form: {failure.detail}")
        return step

    async def _search(self, offer: list[_Offered], failure: ModelFailure) -> bool:
        """Finds one refused tool by halving. False if the refusal has another cause."""
        if await self._accepts(_definitions(offer)) or not await self._accepts(_harmless(1)):
            return False
        suspects = offer
        while len(suspects) > 1:
            first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            suspects = second if await self._accepts(_definitions(first)) else first
        if await self._accepts(_definitions(suspects)):
            return False  # it is their sum, and no single one
        self._demote(suspects[0], failure)
        return True

    def _demote(self, offered: _Offered, failure: ModelFailure) -> None:
        if _made_plain(offered) == offered:
            self._refused.add(offered.key)
            outcome = "is left out"
        else:
            self._plain.add(offered.key)
            outcome = "now goes with a simpler schema"
        self._report(f"it refused the tool {offered.key[0]}, which {outcome}: {failure.detail}")

    async def _accepts(self, definitions: list[ToolDefinition]) -> bool:
        try:
            await self._probe(definitions)
        except ModelFailure as failure:
            if not _is_refusal(failure):
                raise
            return False
        return True

    def _report(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
            log.warning(f"model {self._address}: {problem}")


def _is_refusal(failure: ModelFailure) -> bool:
    """llama.cpp reports a schema that it cannot turn into a grammar with a 500."""
    return failure.rejected or (failure.status == 500 and bool(_NAMES_SCHEMAS.search(failure.detail)))


def _made_plain(offered: _Offered) -> _Offered:
    schema = _prepared(offered.key[1], Dialect(plain=True, claude=True))
    return _Offered(offered.key, replace(offered.definition, parameters_json_schema=schema))


def _harmless(count: int) -> list[ToolDefinition]:
    return [
        ToolDefinition(name=f"ping{number}", description="Does nothing.", strict=False)
        for number in range(count)
    ]


def _definitions(offer: list[_Offered]) -> list[ToolDefinition]:
    return [offered.definition for offered in offer]


def _key(tool: ToolSpec) -> _Key:
    try:
        return tool.name, data.dumps(tool.schema)
    except ValueError:  # it is nested too deeply to write down
        return tool.name, "{}"


@lru_cache(maxsize=2048)
def _prepared(schema_json: str, dialect: Dialect) -> Schema:
    return prepared(data.loads(schema_json), dialect)
