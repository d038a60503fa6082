"""Asks for JSON of a given shape in a way that every provider can follow."""

import re
from contextlib import suppress

from worker.core import data
from worker.core.data import Json

_BLOCK = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


def instruction(schema: dict[str, Json]) -> str:
    """Always sent: even a server that enforces the schema may not show it to the model."""
    return (
        f"Give your final answer as JSON that matches this schema, with no other text:\n{data.dumps(schema)}"
    )


def in_writing_order(schema: Json) -> Json:
    """With each object's properties in the order of its `required`, and the optional ones last.

    A model writes them in the schema's order, each in the light of those before. A Lua table has no order.
    """
    if not isinstance(schema, dict):
        return schema
    ordered = {key: in_writing_order(value) for key, value in schema.items()}
    properties, required = ordered.get("properties"), ordered.get("required")
    if isinstance(properties, dict) and isinstance(required, list):
        ordered["properties"] = {
            name: properties[name] for name in required if name in properties
        } | properties
    return ordered


def is_enforceable(schema: dict[str, Json] | None) -> bool:
    """Providers enforce only objects. Some forbid unlisted keys, which would empty a free-form object."""
    return schema is not None and schema.get("type") == "object" and not _has_free_form(schema)


def is_blamed(message: str) -> bool:
    return bool(re.search(r"schema|response_format|grammar", message, re.IGNORECASE))


def unwrapped(text: str) -> str:
    """The JSON of an answer, without the code block and the remarks that models put around it."""
    with suppress(ValueError):
        data.parse(text)
        return text.strip()  # any backticks are inside its strings
    block = _BLOCK.search(text)
    return (block[1] if block else text).strip()


def _has_free_form(schema: Json) -> bool:
    if isinstance(schema, list):
        return any(map(_has_free_form, schema))
    if not isinstance(schema, dict):
        return False
    if schema.get("type") == "object" and (
        not schema.get("properties") or schema.get("additionalProperties")
    ):
        return True
    return any(map(_has_free_form, schema.values()))
