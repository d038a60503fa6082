"""The options of `agent.ask` and `agent.new`, checked. A wrong one raises at the author's line."""

from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from worker.agent.tools import schemas
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Misuse, did_you_mean
from worker.core.foreign_json import string, table
from worker.core.function import Function

DEFAULT_MAX_STEPS = 20
MAX_STEPS = 200
MAX_CONTEXT_CHARACTERS = 100_000
MAX_PATIENCE = 24 * 3600
SUBAGENT_STEPS = 10
MAX_SUBAGENT_STEPS = 50


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Lua has one empty table for both kinds, and arithmetic turns 500 into 500.0.
Names: TypeAlias = Annotated[list[str], BeforeValidator(lambda value: [] if value == {} else value)]
Fields: TypeAlias = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value == [] else value)]
Whole: TypeAlias = Annotated[int, BeforeValidator(_whole)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, arbitrary_types_allowed=True)

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or key for key, field in cls.model_fields.items()]

    @classmethod
    def read(cls, given: Json) -> Self:
        if given and not isinstance(given, dict):
            raise Misuse("expected a table of named options")
        try:
            return cls.model_validate(given or {})
        except ValidationError as error:
            fault = error.errors()[0]
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            raise Misuse(f'unknown option "{name}"{did_you_mean(name, cls.names())}')
        problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
        problem = problem.replace("valid ", "").replace("dictionary", "table")
        problem = problem.replace("an instance of Function", "a function")
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        raise Misuse(f'option "{place}" {problem}')


class AskOptions(Options):
    tools: Names | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    max_tokens: Whole | None = Field(default=None, ge=1)
    model: str | None = None
    system: str | None = None
    profile: str | None = None
    agent: str | None = None
    args: Fields | None = None
    answer_schema: Fields | None = Field(default=None, alias="schema")
    max_steps: Whole = Field(default=DEFAULT_MAX_STEPS, ge=1, le=MAX_STEPS)
    stop_when: Function | None = None
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    patience: float | None = Field(default=None, ge=0, le=MAX_PATIENCE, allow_inf_nan=False)
    context: str | None = Field(default=None, max_length=MAX_CONTEXT_CHARACTERS)
    steer: bool = False
    feedback: bool = False
    thread: Any = None
    files: Any = None
    reply_to: Any = None

    @field_validator("answer_schema")
    @classmethod
    def _sound(cls, schema: Json) -> Json:
        try:
            schema = schemas.from_lua(data.loads(data.dumps(schema)))
        except TypeError:
            raise ValueError("must be plain data, without functions") from None
        if flaw := schemas.flaw_in(schema):
            raise ValueError(f"is not a JSON Schema: {flaw}")
        return schema

    @field_validator("files")
    @classmethod
    def _listed(cls, files: Json) -> Json:
        if files != {} and not (
            isinstance(files, list) and all(string(table(each).get("id")) for each in files)
        ):
            raise ValueError("must be a list of files, such as event.files")
        return files

    @field_validator("thread", "reply_to")
    @classmethod
    def _target(cls, target: Json) -> Json:
        is_placed = isinstance(target, dict) and (target.get("channel") or target.get("thread"))
        if not (is_placed or (isinstance(target, str) and target)):
            raise ValueError('must be a Slack event, a posted message or a "slack:CHANNEL:TS" string')
        return target


class SubagentOptions(Options):
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    provider: str | None = None
    system_prompt: str | None = None
    max_iterations: float = Field(default=SUBAGENT_STEPS)
    tools: Names | None = None
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    @property
    def max_steps(self) -> int:
        return int(max(1, min(MAX_SUBAGENT_STEPS, self.max_iterations)))
