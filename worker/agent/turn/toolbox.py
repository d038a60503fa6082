"""Which tools a turn may use, by its profile, its own wishes and its parent's rights."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from worker.agent.config.profiles import Profile
from worker.agent.turn.plan import AnyTool
from worker.core.errors import Misuse, did_you_mean
from worker.core.telemetry.logs import log


class Toolbox:
    def __init__(self, groups: Mapping[str, Iterable[AnyTool]], profile: Profile, *, complete: bool) -> None:
        """If two tools share a name, the earlier group wins. `complete` is false if an MCP server is down."""
        self._profile = profile
        self._complete = complete
        self._groups: dict[str, list[str]] = {}
        self._allowed: dict[str, AnyTool] = {}
        self._withheld: dict[str, str] = {}
        for group, tools in groups.items():
            self._groups[group] = []
            for tool in tools:
                if not profile.tools.allows(group, tool.name):
                    self._withheld[tool.name] = group
                elif self._allowed.setdefault(tool.name, tool) is tool:
                    self._groups[group].append(tool.name)

    @property
    def names(self) -> list[str]:
        return sorted(self._allowed)

    @property
    def harmless_names(self) -> list[str]:
        return [
            name for name, tool in self.named(self.names).items() if tool.read_only and tool.approval is None
        ]

    def choose(self, wanted: Collection[str] | None, ceiling: Collection[str] | None) -> dict[str, list[str]]:
        """Names by group, in an order that never varies, since providers cache by exact prefix."""
        for name in wanted or ():
            self._check(name, ceiling)
        limits = [limit for limit in (wanted, ceiling) if limit is not None]
        return {
            group: sorted(name for name in names if all(name in limit for limit in limits))
            for group, names in self._groups.items()
        }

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
