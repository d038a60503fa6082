"""The `[rights.NAME]` tables: on whose behalf a tool may run, where, and who must approve it."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Annotated, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from worker.core.config.file import Config, ConfigTable
from worker.core.data import Json
from worker.core.errors import did_you_mean
from worker.core.slack_ids import ids_in

_MOST_IDS = 100
_LONGEST_WAIT = 366 * 86400

Channels: TypeAlias = Annotated[list[str], BeforeValidator(lambda ids: ids_in(ids, "CGD", "channel"))]
_Askers: TypeAlias = Annotated[list[str], BeforeValidator(lambda ids: ids_in(ids, "UWSB", "user or group"))]
_People: TypeAlias = Annotated[
    list[str],
    Field(min_length=1, max_length=_MOST_IDS),
    BeforeValidator(lambda ids: ids_in(ids, "UWS", "user or group")),
]


class Rule(ConfigTable):
    """An absent list leaves everybody in, and an empty one leaves everybody out."""

    users: _Askers | None = None
    channels: Channels | None = None
    approvers: _People | None = None
    allow_self: bool | None = None
    timeout: float | None = Field(default=None, gt=0, le=_LONGEST_WAIT)
    mention: _People | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        for key in self.approval if self.approvers is None else ():
            raise ValueError(f"{key} needs approvers in the same rule")
        if self.users is None and self.channels is None and self.approvers is None:
            raise ValueError("a rule needs users, channels or approvers")
        return self

    @property
    def approval(self) -> dict[str, Json]:
        """As the options of `slack.confirm`."""
        return self.model_dump(exclude={"users", "channels"}, exclude_none=True)


class Rights:
    def __init__(self, config: Config) -> None:
        """Raises `SetupError`."""
        self.rules = config.section("rights", dict[str, Rule])
        self._path = config.path

    def matching(self, *names: str) -> dict[str, Rule]:
        """By pattern, the rules for the tool that goes by these names."""
        return {
            pattern: rule
            for pattern, rule in self.rules.items()
            if any(fnmatchcase(name, pattern) for name in names)
        }

    def idle(self, tools: Collection[str]) -> dict[str, str]:
        """What to say of each rule that matches none of `tools`, by its pattern."""
        idle = (pattern for pattern in self.rules if not any(fnmatchcase(name, pattern) for name in tools))
        return {
            each: f"{self._path}: rights.{each}: this rule matches no tool{did_you_mean(each, tools)}"
            for each in idle
        }

    @property
    def groups(self) -> list[str]:
        named = (id for rule in self.rules.values() for id in (*(rule.users or ()), *(rule.approvers or ())))
        return sorted(filter(is_group, set(named)))


def is_group(id: str) -> bool:
    return id.startswith("S")
