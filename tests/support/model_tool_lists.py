"""Tools to offer a model: those of real MCP servers, and ones with schemas that providers refuse."""

import json
from pathlib import Path

from tests.support.model_steps import LOOKUP
from worker.core.tool import Tool

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
_LISTS = Path(__file__).parents[1] / "models" / "tool_lists"


def of(required=(), **properties):
    return {"type": "object", "properties": properties} | ({"required": [*required]} if required else {})


def tool(name, schema=LOOKUP.schema, server="tracker", description="Does it."):
    return Tool(name, description, schema, None, server)


def real_tools():
    return [
        tool(each["name"], each["inputSchema"], file.stem, each["description"])
        for file in sorted(_LISTS.glob("*.json"))
        for each in json.loads(file.read_text(encoding="utf-8"))
    ]


def multiplying(levels):
    steps = {f"d{n}": of(**{name: {"$ref": f"#/$defs/d{n + 1}"} for name in "wxyz"}) for n in range(levels)}
    return {"$ref": "#/$defs/d0", "$defs": steps}


AWKWARD = [
    {},
    {"anyOf": [of(["id"], id=INTEGER), of(["name"], name=STRING)]},
    of(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}], "not": {}},
    {"allOf": [{"$ref": "#/definitions/a b"}], "definitions": {"a b": of(child={"$ref": "#"})}},
    of(a={"type": "array"}, b=True, c=False, d={"type": "array", "items": [STRING, INTEGER]}),
    of(a={"type": "int", "minimum": 0, "exclusiveMinimum": True, "required": True}, b={"pattern": r"\p{L}"}),
    of(["$filter"], **{"$filter": STRING, "ids[]": {"$ref": "https://example.invalid/ids"}}),
    of(a={"$ref": "#/properties/b"}, b={"$ref": "#/properties/a"}, c={"enum": [], "description": None}),
    {"type": "object", "properties": [], "required": None},
    {"type": "string"},
    multiplying(4),
]


def awkward_tools():
    return [tool(f"odd{number}", schema) for number, schema in enumerate(AWKWARD)]
