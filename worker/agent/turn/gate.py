"""Holds an asker against the rules. No verdict is journalled, so each is by today's config and groups."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from worker.agent.config.rights import Rights, Rule, is_group
from worker.core.asker import Asker
from worker.core.errors import Failure
from worker.core.tool import ToolSpec

_LookUp: TypeAlias = Callable[[str], Awaitable[Collection[str]]]


class Groups(Protocol):
    """The members of user groups. Both raise `Failure`."""

    async def members(self, group: str) -> Collection[str]:
        """As they are now."""

    async def recent_members(self, group: str) -> Collection[str]:
        """Quickly, and up to a minute old while many ask."""


@dataclass(slots=True)
class Gate:
    """Lives as long as the process. A reload replaces its `rights`, also for the turns under way."""

    rights: Rights
    groups: Groups

    def rules_for(self, tool: ToolSpec) -> dict[str, Rule]:
        return self.rights.matching(tool.name, *tool.other_names)

    async def objection(self, asker: Asker, rules: Mapping[str, Rule]) -> str | None:
        """Why a tool with these rules may not run for `asker`, or None if it may."""
        return await _objection(asker, rules, self.groups.members)

    async def barred(self, asker: Asker, tools: Iterable[ToolSpec]) -> set[str]:
        """The names of those not to offer. Each group is looked up once, and all side by side."""
        lookups: dict[str, asyncio.Task[Collection[str]]] = {}

        async def members(group: str) -> Collection[str]:
            if group not in lookups:
                lookups[group] = asyncio.create_task(self.groups.recent_members(group))
            return await lookups[group]

        ruled = {tool.name: rules for tool in tools if (rules := self.rules_for(tool))}
        objections = await asyncio.gather(*(_objection(asker, rules, members) for rules in ruled.values()))
        return {name for name, objection in zip(ruled, objections, strict=True) if objection}

    async def is_among(self, user: str, ids: Collection[str]) -> bool:
        """False also if that cannot be found out."""
        try:
            return await _is_among(user, ids, self.groups.members)
        except Failure:
            return False


async def _objection(asker: Asker, rules: Mapping[str, Rule], members: _LookUp) -> str | None:
    for pattern, rule in rules.items():  # first what takes no look-up
        if rule.channels is not None and asker.channel not in rule.channels:
            where = f"in {asker.channel}" if asker.channel else "in a run that has no channel"
            return f'the rule "{pattern}" does not allow it {where}{_only("in", rule.channels)}'
    for pattern, rule in rules.items():
        try:
            if rule.users is not None and not (
                asker.user and await _is_among(asker.user, rule.users, members)
            ):
                whom = asker.user or "a run with nobody behind it"
                return f'the rule "{pattern}" does not allow it for {whom}{_only("for", rule.users)}'
        except Failure as failure:
            return f'a group in the rule "{pattern}" could not be looked up: {failure.message}'
    return None


async def _is_among(user: str, ids: Collection[str], members: _LookUp) -> bool:
    """Raises `Failure` if the answer depends on a group that cannot be looked up."""
    if user in ids and not is_group(user):
        return True
    doubt = None
    for group in filter(is_group, ids):
        try:
            if user in await members(group):
                return True
        except Failure as failure:
            doubt = failure
    if doubt:
        raise doubt
    return False


def _only(preposition: str, ids: list[str]) -> str:
    return f", only {preposition} {', '.join(ids[:10])}{', …' if ids[10:] else ''}" if ids else ""
