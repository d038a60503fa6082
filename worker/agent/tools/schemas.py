"""JSON Schemas: whether one is sound, and whether a value fits it."""

from functools import lru_cache
from typing import TYPE_CHECKING

from worker.core import data
from worker.core.data import Json
from worker.core.errors import did_you_mean

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_LISTS = frozenset({"required", "enum", "examples", "allOf", "anyOf", "oneOf", "prefixItems"})
_MAPS = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
_VALUES = frozenset({"default", "const", "enum", "examples"})
_LONGEST_FAULT = 300


def from_lua(schema: Json) -> Json:
    """Decide for each empty table, which Lua cannot, whether it is a list or an object."""
    if isinstance(schema, list):
        return [from_lua(item) for item in schema] or {}
    if not isinstance(schema, dict):
        return schema
    settled: dict[str, Json] = {}
    for keyword, value in schema.items():
        if keyword in _LISTS and value in ({}, []):
            settled[keyword] = []
        elif keyword in _MAPS and isinstance(value, dict):
            settled[keyword] = {name: from_lua(item) for name, item in value.items()}
        else:
            settled[keyword] = value if keyword in _VALUES else from_lua(value)
    return settled


def flaw_in(schema: Json) -> str | None:
    """What is wrong with the schema itself, or None."""
    return _flaw_in(data.dumps(schema))


def mismatch(schema: dict[str, Json], value: Json) -> str | None:
    """Why `value` does not fit `schema`, in words for a model, or None."""
    from referencing.exceptions import Unresolvable

    try:
        errors = list(_validator(data.dumps(schema)).iter_errors(value))
    except Unresolvable as error:
        return f"the schema refers to {error.ref}, which is not part of it"
    except RecursionError:
        return "the schema refers to itself without end"
    faults = (_placed(error.absolute_path, error.message) for error in errors[:5])
    return "; ".join(faults) or None


@lru_cache(maxsize=1024)
def _validator(schema_json: str) -> "Validator":
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = data.loads(schema_json)
    # An empty registry keeps a `$ref` from being fetched over the network.
    return validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())


@lru_cache(maxsize=1024)
def _flaw_in(schema_json: str) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema = data.loads(schema_json)
    if not isinstance(schema, dict):
        return "a schema must be a table of keywords"
    if not isinstance(schema.get("$schema", ""), str):
        return "$schema: it must be a string"
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        problem = error.message
        if isinstance(error.instance, str) and list(error.absolute_path)[-1:] == ["type"]:
            hint = did_you_mean(error.instance, TYPES) or f" (use one of {', '.join(TYPES)})"
            problem = f'unknown type "{error.instance}"{hint}'
        return _placed(error.absolute_path, problem)
    return None


def _placed(path: Json, problem: str) -> str:
    if len(problem) > _LONGEST_FAULT:  # the message quotes the value first and gives the reason last
        problem = f"{problem[:100]} … {problem[-150:]}"
    return f"{'.'.join(map(str, path))}: {problem}" if path else problem
