"""The providers' rules for tools and their schemas, for the stand-in model."""

import json
import re
from functools import lru_cache

from jsonschema import Draft202012Validator, SchemaError

from tests.support.model_script import Fault, require

_GEMINI_KEYWORDS = {"type", "description", "properties", "required", "items", "enum"}


def checked_tools(wire, model, tools):
    """From triples of a name, a description and a schema to `Seen.tools`."""
    require(
        wire == "anthropic" or len(tools) <= 128,
        "Invalid 'tools': array too long. Expected an array with maximum length 128, "
        f"but got an array with length {len(tools)} instead.",
    )
    for name, _, schema in tools:
        require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"The tool name {name!r} is invalid.")
        if flaw := flaw_in(wire, model, json.dumps(schema)):
            raise Fault(400, f"Invalid schema for function '{name}': {flaw}")
    by_name = {name: {"description": description, "schema": schema} for name, description, schema in tools}
    require(len(by_name) == len(tools), "Tool names must be unique.")
    return by_name


@lru_cache(maxsize=1024)
def flaw_in(wire, model, schema_json):
    schema = json.loads(schema_json)
    try:
        Draft202012Validator.check_schema(schema)
        _check_root(schema)
        for node in _nodes(schema):
            _check_node(node, schema)
            if wire == "anthropic":
                _check_for_claude(node)
            if "gemini" in model:
                _check_for_gemini(node)
    except (SchemaError, Fault) as error:
        return error.message
    return None


def _check_root(schema):
    require(
        schema.get("type") == "object"
        and not {"oneOf", "anyOf", "allOf", "enum", "const", "not"} & {*schema},
        "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.",
    )
    require("properties" in schema, "object schema missing properties.")


def _check_node(node, root):
    require(isinstance(node, dict), "cannot unmarshal bool into Go struct field properties")  # Ollama
    require("array" not in node.get("type", "") or "items" in node, "array schema missing items.")
    require(node.get("enum") != [], "enum must not be empty.")
    if "$ref" in node:
        known = [f"#/$defs/{name}" for name in root.get("$defs", {})]
        require(node["$ref"] in known, "reference can only point to definitions at the top level.")


def _check_for_claude(node):
    for key in node.get("properties", {}):
        require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), "Property keys should match the pattern.")


def _check_for_gemini(node):
    require({*node} <= _GEMINI_KEYWORDS, f"Unknown name {sorted({*node} - _GEMINI_KEYWORDS)}.")
    kind = node.get("type")
    require(not isinstance(kind, list), "Proto field is not repeating, cannot start list.")
    require("enum" not in node or kind == "string", "enum: only allowed for STRING type")
    require(all(isinstance(each, str) and each for each in node.get("enum", [])), "enum: invalid value")
    require("properties" not in node or kind == "object", "properties: only allowed for OBJECT type")
    require("items" not in node or (kind == "array" and "type" in node["items"]), "items: missing field")
    require({*node.get("required", [])} <= {*node.get("properties", {})}, "required: property is not defined")


def _nodes(node):
    yield node
    inner = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    inner += [each for keyword in ("allOf", "anyOf", "oneOf") for each in node.get(keyword, [])]
    inner += [node["items"]] if "items" in node else []
    inner += [node["additionalProperties"]] if isinstance(node.get("additionalProperties"), dict) else []
    for each in inner:
        yield from _nodes(each)
