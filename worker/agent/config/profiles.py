"""Profiles: named sets of model, prompt, tools and limits, from the config file."""

import os
from collections.abc import Collection

from pydantic import Field, model_validator

from worker.agent.config.rights import Channels
from worker.agent.config.skills import Skill, Skills, project_instructions
from worker.agent.models.endpoints import with_model
from worker.agent.models.step import Endpoint
from worker.agent.tools.local import LocalConfig
from worker.core import secrets
from worker.core.config.file import Config, ConfigTable
from worker.core.data import Json
from worker.core.errors import Misuse, SetupError, did_you_mean
from worker.core.folder import Folder
from worker.core.spelling import check_names

DEFAULT = "default"
DEFAULT_THRESHOLD = 80_000
BYTES_PER_TOKEN = 3
_VARIABLE = r"^([A-Za-z_]\w*)?$"


class Budgets(ConfigTable):
    """Input and output tokens together. Days are UTC. Absent is unlimited."""

    per_run: int | None = Field(default=None, ge=0)
    per_user_per_day: int | None = Field(default=None, ge=0)
    per_channel_per_day: int | None = Field(default=None, ge=0)
    per_day: int | None = Field(default=None, ge=0)


class ToolGroups(ConfigTable):
    """Each group is on or off, or lists the tools that are on; `mcp` lists servers."""

    lua: bool | list[str] = True
    python: bool | list[str] = True
    mcp: bool | list[str] = True
    knowledge: bool | list[str] = True
    local: bool | list[str] = False
    orchestration: bool | list[str] = False

    def allows(self, group: str, tool: str) -> bool:
        """The group of an MCP tool is `mcp:SERVER`."""
        kind, _, server = group.partition(":")
        setting: bool | list[str] = getattr(self, kind)
        return setting if isinstance(setting, bool) else (server or tool) in setting


class Profile(LocalConfig):
    channels: Channels = Field(default_factory=list)
    """Where it is the default profile."""
    model: str | None = None
    fallback_model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=_VARIABLE)
    system_prompt: str | None = None
    initial_prompt: str = ""
    max_tokens: int | None = Field(default=None, ge=0)
    skills: list[str] = Field(default_factory=list)
    inject_agents_md: bool = False
    context: int | None = Field(default=None, ge=0)
    """The model's window, in tokens."""
    compaction_prompt: str | None = None
    tools: ToolGroups = ToolGroups()
    tool_approval: dict[str, bool] = Field(default_factory=dict)
    budgets: Budgets = Budgets()

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, written: Json) -> Json:
        """In JSON configs null stands for the default, and so does a limit of 0."""
        if not isinstance(written, dict):
            return written
        given = {key: value for key, value in written.items() if value is not None}
        for table in ("shell_config", "file_read_config"):
            if isinstance(given.get(table), dict):
                given[table] = {key: value for key, value in given[table].items() if value not in (None, 0)}
        return given

    @property
    def threshold(self) -> int:
        """The bytes of conversation past which it is compacted."""
        return self.context * BYTES_PER_TOKEN if self.context else DEFAULT_THRESHOLD


class Profiles:
    """Reads and checks everything at once, files included, so that a fault shows at load time."""

    def __init__(self, config: Config, handlers_folder: Folder, default_model: str) -> None:
        self._config = config
        self._default_model = default_model
        named = config.section("profiles", dict[str, Profile])
        self.default = self._text("default_agent") or DEFAULT
        if self.default not in named and self.default != DEFAULT:
            hint = did_you_mean(self.default, named)
            raise SetupError(f'{config.path}: default_agent: unknown profile "{self.default}"{hint}')
        self.all = {self.default: Profile(), **named}
        self._by_channel: dict[str, str] = {}
        for name, profile in named.items():
            for channel in profile.channels:
                if (first := self._by_channel.setdefault(channel, name)) != name:
                    problem = f'{channel} already has the profile "{first}", and a channel can have only one'
                    raise SetupError(f"{config.path}: profiles.{name}.channels: {problem}")
        self._budgets = config.section("budgets", Budgets).model_dump(exclude_none=True)
        self._counts_tokens = bool(self._budgets) or any(each.budgets != Budgets() for each in named.values())
        self._endpoints = {name: self._endpoint(name, profile) for name, profile in self.all.items()}

        self.skills = Skills(handlers_folder, config.folder)
        for name, profile in named.items():
            for skill in profile.skills:
                self.skills.get(skill, f"{config.path}: profiles.{name}.skills")
        wanted = any(profile.inject_agents_md for profile in named.values())
        self.project_instructions = project_instructions() if wanted else ""

    def default_in(self, channel: str | None) -> str:
        return self._by_channel.get(channel or "", self.default)

    def get(self, name: str) -> tuple[Profile, Endpoint]:
        if name not in self.all:
            raise Misuse(f'unknown profile "{name}"{did_you_mean(name, self.all)}')
        return self.all[name], self._endpoints[name]

    def models(self) -> dict[str, Endpoint]:
        """Every model that a profile can lead to, by the setting that names it. The default one is first."""
        found: dict[str, Endpoint] = {}
        for name, profile in self.all.items():
            place, endpoint = f"{self._config.path}: profiles.{name}", self._endpoints[name]
            if found.setdefault(f"{place}.model" if profile.model else "MOONBUS_MODEL", endpoint) != endpoint:
                found[place] = endpoint  # the same model, with a server or a key of its own
            if profile.fallback_model:
                found[f"{place}.fallback_model"] = with_model(endpoint, profile.fallback_model)
        return found

    def skill(self, name: str) -> Skill:
        return self.skills.get(name, str(self._config.path))

    def limits_of(self, profile: Profile) -> dict[str, int] | None:
        """The profile's budgets over the file's. None if nobody has any."""
        return self._budgets | profile.budgets.model_dump(exclude_none=True) if self._counts_tokens else None

    def check_tool_names(self, groups: dict[str, list[str]], servers: Collection[str]) -> None:
        """`groups` holds all tools but those of MCP servers, which may be down while we load."""
        known = {**groups, "mcp": list(servers)}
        every = [name for names in groups.values() for name in names]
        for name, profile in self.all.items():
            place = f"{self._config.path}: profiles.{name}"
            for group, setting in profile.tools:
                for listed in setting if isinstance(setting, list) else []:
                    if listed not in known[group]:
                        kind = "server" if group == "mcp" else "tool"
                        hint = did_you_mean(listed, known[group])
                        raise SetupError(f'{place}.tools.{group}: unknown {kind} "{listed}"{hint}')
            check_names(profile.tool_approval, every, f"{place}.tool_approval", servers)

    def _endpoint(self, name: str, profile: Profile) -> Endpoint:
        place = f"profiles.{name}"
        model = self._config.expand(profile.model, f"{place}.model") or self._default_model
        url = self._config.expand(profile.base_url, f"{place}.base_url") or self._text("base_url")
        key = os.environ.get(profile.api_key_env or self._text("api_key_env") or "", "").strip()
        secrets.remember(key)
        return Endpoint(model, url, key or None)

    def _text(self, key: str) -> str | None:
        value = self._config.expand(self._config.values.get(key), key)
        if not isinstance(value, str | None):
            raise SetupError(f"{self._config.path}: {key} must be a string")
        return (value or "").strip() or None
