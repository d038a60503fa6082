"""The config file, `moonbus.toml`. Each part checks its own tables through `Config.section`."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from worker.core import data, secrets
from worker.core.data import Json
from worker.core.errors import SetupError, did_you_mean
from worker.core.files import read_text, syntax_hint

T = TypeVar("T")

TABLES = (
    *("agents", "budgets", "connectors", "handlers", "hooks", "http"),
    *("mcp", "prices", "profiles", "rights", "slack", "tools"),
)
"""All that moonbus reads. Others are ignored, so that a file can be shared with another program."""

_VARIABLE = re.compile(r"\$\{(\w+)\}")


class ConfigTable(BaseModel):
    """The base of every table's model: a misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


@dataclass(frozen=True)
class Config:
    path: Path = Path("moonbus.toml")
    values: dict[str, Json] = field(default_factory=dict)
    """The whole file. Its top-level keys are in lower case."""

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path)
        try:
            is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
            values = data.parse(text) if is_json else tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{path}: {error}{syntax_hint(text, str(error))}") from None
        if not isinstance(values, dict):
            raise SetupError(f"{path}: the top level must be an object")
        folded: dict[str, Json] = {}
        for key, value in values.items():
            if (name := key.strip().lower()) in folded:
                raise SetupError(f"{path}: {name} is given twice, in different letter case; merge the two")
            if is_table(value) and (meant := _table_meant_by(name)):
                # Ignoring `[slak]` would leave the bot open to everybody.
                raise SetupError(f'{path}: unknown table [{name}] (did you mean "{meant}"?)')
            folded[name] = value
        return cls(path, folded)

    @property
    def folder(self) -> Path:
        """What relative paths in the file start from."""
        return self.path.parent

    def section(self, name: str, shape: type[T]) -> T:
        """The table `name` (an empty one if absent), checked against a `ConfigTable` or a dict of them."""
        adapter = TypeAdapter(shape)
        try:
            return adapter.validate_python(self.values.get(name, {}))
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join([name, *map(str, fault["loc"])])
            problem = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                problem = "unknown key" + did_you_mean(str(fault["loc"][-1]), _keys_of(adapter.json_schema()))
            raise SetupError(f"{self.path}: {place}: {problem}") from None

    def variables(self) -> set[str]:
        """The names in every `${VAR}` of the file."""
        return set(_VARIABLE.findall(data.dumps(self.values)))

    def expand(self, value: Json, place: str) -> Json:
        """Replace each `${VAR}` in `value` from the environment. What is put in counts as a secret."""
        if isinstance(value, dict):
            return {key: self.expand(item, f"{place}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, place) for item in value]
        if not isinstance(value, str):
            return value

        def variable(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise SetupError(f"{self.path}: {place} needs the variable {match[1]}, which is not set")
            secrets.remember(os.environ[match[1]])
            return os.environ[match[1]]

        return _VARIABLE.sub(variable, value)


def is_table(value: Json) -> bool:
    """Also a list of tables, as `[[name]]` makes."""
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def _table_meant_by(name: str) -> str | None:
    """The table of ours that `name` is a slip away from."""
    if name in TABLES:
        return None
    for known in TABLES:
        if sorted(name) == sorted(known) or SequenceMatcher(None, name, known).ratio() >= 0.8:
            return known
    return "slack" if "slack" in name else None


def _keys_of(schema: dict[str, Json]) -> set[str]:
    return {
        key for table in (schema, *schema.get("$defs", {}).values()) for key in table.get("properties", {})
    }
