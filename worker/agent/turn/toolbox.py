"""Which tools a turn may use, by its profile, its own wishes, its parent's tools and the asker's rights."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from worker.agent.config.profiles import Profile
from worker.agent.turn.gate import Gate
from worker.agent.turn.logins import with_connecting
from worker.agent.turn.plan import AnyTool
from worker.core.asker import Asker
from worker.core.errors import Misuse, did_you_mean
from worker.core.telemetry.logs import log


class Toolbox:
    def __init__(self, groups: Mapping[str, Sequence[AnyTool]], profile: Profile, *, complete: bool) -> None:
        """If two tools share a name, the earlier group wins. `complete` is false if an MCP server is down."""
        self._profile = profile
        self._complete = complete
        self._groups: dict[str, list[str]] = {}
        self._allowed: dict[str, AnyTool] = {}
        self._withheld: dict[str, str] = {}
        self._barred: set[str] = set()
        self._given = groups
        for group, tools in groups.items():
            self._groups[group] = []
            for tool in tools:
                if not profile.tools.allows(group, tool.name):
                    self._withheld[tool.name] = group
                elif self._allowed.setdefault(tool.name, tool) is tool:
                    self._groups[group].append(tool.name)

    @property
    def names(self) -> list[str]:
        return sorted(self._allowed.keys() - self._barred)

    def harmless_names(self, gate: Gate) -> list[str]:
        return [
            name
            for name, tool in self.named(self.names).items()
            if tool.read_only
            and tool.approval is None
            and not any(rule.approvers for rule in gate.rules_for(tool).values())
        ]

    def add_other_names(self) -> None:
        """Of two tools with one name, the later is `SERVER_NAME`. It must not shed its rules that way."""
        every = {tool.name for tools in self._given.values() for tool in tools}
        is_after_an_outage = False
        for group, tools in self._given.items():
            if not group.startswith("mcp:"):
                continue
            prefix = f"{group.removeprefix('mcp:')}_"
            for name in self._groups[group]:
                others = every & {name.removeprefix(prefix)} | (
                    {prefix + name} if is_after_an_outage else set()
                )
                if others := others - {name}:
                    self._allowed[name] = replace(self._allowed[name], other_names=tuple(others))
            is_after_an_outage = is_after_an_outage or not tools

    async def bar(self, gate: Gate, asker: Asker, wanted: Collection[str] | None) -> None:
        """Keep what the asker may not use out of `names` and `choose`."""
        tools = (tool for name, tool in self._allowed.items() if wanted is None or name in wanted)
        self._barred = await gate.barred(asker, tools)

    def choose(self, wanted: Collection[str] | None, ceiling: Collection[str] | None) -> dict[str, list[str]]:
        """Names by group, in an order that never varies, since providers cache by exact prefix."""
        for name in wanted or ():
            self._check(name, ceiling)
        wanted = with_connecting(wanted, self._allowed)
        kept = set(self.names).intersection(*(limit for limit in (wanted, ceiling) if limit is not None))
        return {group: sorted(kept.intersection(names)) for group, names in self._groups.items()}

    def named(self, names: Iterable[str], guarded: Collection[str] = ()) -> dict[str, AnyTool]:
        """The tools of these names, less any that has been removed since the turn began."""
        tools = (self._allowed[name] for name in names if name in self._allowed)
        return {tool.name: self._with_approval(tool, tool.name in guarded) for tool in tools}

    def _with_approval(self, tool: AnyTool, guarded: bool) -> AnyTool:
        needed = guarded or self._profile.tool_approval.get(tool.name)
        return tool if needed is None else replace(tool, approval=(tool.approval or {}) if needed else None)

    def _check(self, name: str, ceiling: Collection[str] | None) -> None:
        if name in self._allowed:
            if ceiling is not None and name not in ceiling:
                log.warning("a tool was left out, because the parent agent does not have it", tool=name)
        elif name in self._withheld and ceiling is None:
            raise Misuse(
                f'the tool "{name}" is off; turn on its group, {self._withheld[name]}, in the profile'
            )
        elif name not in self._withheld and self._complete:
            raise Misuse(f'unknown tool "{name}"{did_you_mean(name, self._allowed)}')
        else:
            log.warning("a tool was left out, because it is not available", tool=name)
