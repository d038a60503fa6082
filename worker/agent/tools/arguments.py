"""Reads a call's arguments by the tool's schema. Models often write a number or a list as a string."""

from contextlib import suppress

from worker.agent.models.tool_schemas import target_of
from worker.agent.tools import schemas
from worker.core import data
from worker.core.data import Json

_TYPE_OF = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"} | {
    list: "array",
    dict: "object",
}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}
_EXACT_FLOATS = 2**53
_MAX_FORMS = 200


def read_by(schema: dict[str, Json], arguments: Json) -> Json:
    """Changes a value only where the schema refuses its type, and it spells one of a type that is allowed."""
    read = _read([schema], arguments, schema)
    if read == arguments or schemas.flaw_in(schema):
        return read
    return read if schemas.mismatch(schema, arguments) else arguments


def _read(nodes: list[Json], value: Json, root: Json) -> Json:
    forms = _forms(nodes, root)
    if (types := {name for form in forms for name in _types(form)}) and not _fits(value, types):
        value = _respelt(value, types)
    if isinstance(value, dict):
        return {
            name: _read([_field(form, name) for form in forms], each, root) for name, each in value.items()
        }
    if isinstance(value, list):
        return [_read([_item(form, at) for form in forms], each, root) for at, each in enumerate(value)]
    return value


def _forms(nodes: list[Json], root: Json) -> list[dict[str, Json]]:
    """The nodes, and all that they lead to through unions and references."""
    found: dict[int, dict[str, Json]] = {}
    while nodes and len(found) < _MAX_FORMS:
        node = nodes.pop()
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            nodes.append(target_of(node.get("$ref"), root))
            for keyword in ("allOf", "anyOf", "oneOf"):
                nodes += node[keyword] if isinstance(node.get(keyword), list) else []
    return list(found.values())


def _types(form: dict[str, Json]) -> list[str]:
    named = form.get("type")
    if isinstance(named, str | list):
        return [named] if isinstance(named, str) else [name for name in named if isinstance(name, str)]
    values = [form["const"]] if "const" in form else form.get("enum")
    return [_TYPE_OF.get(type(value), "") for value in values] if isinstance(values, list) else []


def _field(form: dict[str, Json], name: str) -> Json:
    properties = form.get("properties")
    declared = properties.get(name) if isinstance(properties, dict) else None
    return form.get("additionalProperties") if declared is None else declared


def _item(form: dict[str, Json], position: int) -> Json:
    leading = form.get("prefixItems", form.get("items"))
    return leading[position] if isinstance(leading, list) and position < len(leading) else form.get("items")


def _fits(value: Json, types: set[str]) -> bool:
    return _TYPE_OF[type(value)] in types or (type(value) is int and "number" in types)


def _respelt(value: Json, types: set[str]) -> Json:
    if type(value) is int and "string" in types:
        return str(value)  # a fraction is left alone: 1.10 would become "1.1"
    if isinstance(value, str):
        with suppress(ValueError):
            spelt = _PYTHON_WORDS[value] if value in _PYTHON_WORDS else data.parse(value)
            if isinstance(spelt, float) and abs(spelt) >= _EXACT_FLOATS:
                return value
            if isinstance(spelt, float) and spelt.is_integer() and "number" not in types:
                spelt = int(spelt)
            if _fits(spelt, types):
                return spelt
    return value
