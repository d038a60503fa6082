"""Rewrites a tool's JSON Schema into one that providers accept. One that they refuse fails the whole request.

The result only guides the model, since arguments are checked against the original. So it may allow more than
the original, and a rule that cannot stay a keyword is stated in the description instead.
"""

import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from worker.core import data
from worker.core.data import Json

Schema = dict[str, Json]

_MAX_DEPTH = 32
_MAX_NODES = 5000
"""References can multiply a small schema. Past either limit, a value is described by its type alone."""
_LONGEST_NOTE = 600
_TYPES = {name: name for name in ("array", "boolean", "integer", "null", "number", "object", "string")} | {
    "bool": "boolean",
    "dict": "object",
    "float": "number",
    "int": "integer",
    "list": "array",
    "str": "string",
}
_ROOT_KEYWORDS = ("description", "properties", "required", "additionalProperties")
_ONLY_FOR = {"properties": "object", "required": "object", "items": "array", "enum": "string"}
_CLAUDE_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _is_count(value: Json) -> bool:
    return type(value) is int and value >= 0


def _is_pattern(value: Json) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return isinstance(value, str) and bool(re.compile(value))
    except (re.error, OverflowError):
        return False


_RULES: dict[str, Callable[[Json], bool]] = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _is_count),
    **dict.fromkeys(("minProperties", "maxProperties"), _is_count),
    **dict.fromkeys(("const", "default"), lambda _: True),
    **dict.fromkeys(("enum", "examples"), lambda value: isinstance(value, list) and bool(value)),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "uniqueItems": lambda value: isinstance(value, bool),
    "format": lambda value: isinstance(value, str),
    "pattern": _is_pattern,
}
"""The keywords that stay, if their value passes this test."""
_ONLY_DESCRIBED = frozenset(
    {"not", "if", "then", "else", "contains", "prefixItems", "patternProperties", "propertyNames"}
    | {"dependencies", "dependentRequired", "dependentSchemas"}
)


@dataclass(frozen=True, slots=True)
class Dialect:
    plain: bool = False
    """Only one type for each value, with properties, items and enums of strings. Gemini takes little more."""
    claude: bool = False
    """Claude refuses some characters in the name of a property."""


def prepared(schema: Json, dialect: Dialect) -> Schema:
    """Takes any JSON value, and returns the schema of an object."""
    return _Rewriter(schema, dialect).root()


def target_of(reference: Json, root: Json) -> Json:
    """What a `$ref` into its own document points at, or None."""
    if not isinstance(reference, str) or not re.match(r"#(/|$)", reference):
        return None
    node = root
    for token in unquote(reference).split("/")[1:]:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = node.get(token.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node


class _Rewriter:
    def __init__(self, document: Json, dialect: Dialect) -> None:
        self._document = document
        self._dialect = dialect
        self._nodes = 0
        self._names: dict[str, str] = {}
        """Of the definitions, by the references to them."""
        self._undefined: list[tuple[str, Schema]] = []

    def root(self) -> Schema:
        """No provider takes a union, a reference or a constant at the top."""
        flat = self._rewrite(self._document, 0, ("#",), flatten=True)
        root: Schema = {"type": "object", "properties": {}}
        root |= {keyword: flat[keyword] for keyword in _ROOT_KEYWORDS if keyword in flat}
        _describe(root, {key: value for key, value in flat.items() if key not in root})
        while self._undefined:
            reference, target = self._undefined.pop(0)
            is_alias = "$ref" in target  # written out, or a ring of aliases would never end
            definition = self._rewrite(target, 0, (reference,), flatten=is_alias)
            root.setdefault("$defs", {})[self._names[reference]] = definition
        return root

    def _rewrite(self, node: Json, depth: int, within: tuple[str, ...], *, flatten: bool = False) -> Schema:
        """`within` holds the references that are being written out. `flatten` leaves no union here."""
        if not isinstance(node, dict):
            return {}
        self._nodes += 1
        flatten = flatten or self._dialect.plain
        if depth > _MAX_DEPTH or self._nodes > _MAX_NODES:
            return self._completed(self._outline(node))
        schema = self._outline(node) | self._contents(node, depth + 1, within)
        self._add_rules(schema, node)

        def members(keyword: str) -> list[Schema]:
            listed = [each for each in _list(node.get(keyword)) if each is not False]
            return [self._rewrite(each, depth + 1, within, flatten=flatten) for each in listed]

        reference = self._reference(node.get("$ref"), depth, within, flatten=flatten)
        unions = {keyword: found for keyword in ("allOf", "anyOf", "oneOf") if (found := members(keyword))}
        if flatten:
            parts = [*unions.pop("allOf", []), *map(self._one_for_all, unions.values())]
            schema = _all_of([schema, reference, *parts])
        else:
            if "$ref" in reference and "anyOf" in unions:  # pydantic-ai makes an `anyOf` of such a reference
                unions["allOf"], reference = [*unions.get("allOf", []), reference], {}
            schema = reference | schema | unions
        if "required" in schema and (flatten or "properties" in schema):
            undeclared = [name for name in schema["required"] if name not in schema.get("properties", {})]
            schema["properties"] = schema.get("properties", {}) | {name: {} for name in undeclared}
        return self._completed(schema)

    def _outline(self, node: Schema) -> Schema:
        written = node.get("type")
        names = [name.lower() for name in _list(written) or [written] if isinstance(name, str)]
        types = _distinct(_TYPES[name] for name in names if name in _TYPES)
        description = node.get("description")
        outline: Schema = {"type": types[0] if len(types) == 1 else types} if types else {}
        if isinstance(description, str):
            outline["description"] = description
        if self._dialect.plain and len(types) > 1:
            outline["type"] = next(name for name in types if name != "null")
            _describe(outline, {"types": types})
        return outline

    def _contents(self, node: Schema, depth: int, within: tuple[str, ...]) -> Schema:
        contents: Schema = {}
        if isinstance(properties := node.get("properties"), dict):
            allowed = ((name, each) for name, each in properties.items() if each is not False)
            contents["properties"] = {name: self._rewrite(each, depth, within) for name, each in allowed}
        if isinstance(required := node.get("required"), list):
            contents["required"] = _distinct(name for name in required if isinstance(name, str))
        others = node.get("additionalProperties")
        if isinstance(others, dict | bool) and not self._dialect.plain and "patternProperties" not in node:
            contents["additionalProperties"] = (
                others if isinstance(others, bool) else self._rewrite(others, depth, within)
            )
        if isinstance(node.get("items"), dict) and "prefixItems" not in node:
            contents["items"] = self._rewrite(node["items"], depth, within)
        return contents

    def _add_rules(self, schema: Schema, node: Schema) -> None:
        described = {"prefixItems": node["items"]} if isinstance(node.get("items"), list) else {}
        for keyword, value in node.items():
            if keyword in _RULES and _RULES[keyword](value) and not self._dialect.plain:
                schema[keyword] = value
            elif keyword in ("enum", "const") and self._dialect.plain and _are_words(schema, keyword, value):
                schema |= {"type": "string", "enum": _list(value) or [value]}
            elif keyword in _RULES or keyword in _ONLY_DESCRIBED:
                described[keyword] = value
        _describe(schema, described)

    def _reference(self, reference: Json, depth: int, within: tuple[str, ...], *, flatten: bool) -> Schema:
        target = target_of(reference, self._document)
        if not isinstance(target, dict):
            return {}
        if flatten and reference in within:
            return _describe(self._completed(self._outline(target)), {"shaped like the enclosing": reference})
        if flatten:
            return self._rewrite(target, depth + 1, (*within, reference), flatten=True)
        if reference not in self._names:
            # Providers follow only references into `$defs`, so whatever is referred to goes there.
            name = re.sub(r"[^a-zA-Z0-9_-]", "", reference.rpartition("/")[2]) or "root"
            while name in self._names.values():
                name += "_"
            self._names[reference] = name
            self._undefined.append((reference, target))
        return {"$ref": f"#/$defs/{self._names[reference]}"}

    def _one_for_all(self, choices: list[Schema]) -> Schema:
        """One schema that allows whatever any of `choices` does, as nearly as can be."""
        real = [each for each in choices if each.get("type") != "null"] or choices
        if len(real) == 1:
            return real[0]
        if not (objects := [each for each in real if "properties" in each or "required" in each]):
            return self._without_union(real)
        properties = {}
        for name in _distinct(name for each in objects for name in each.get("properties", {})):
            declared = (each.get("properties", {}).get(name) for each in objects)
            forms = _distinct(filter(None, declared)) or [{}]
            if len(forms) == 1 or self._dialect.plain:
                properties[name] = self._one_for_all(forms)
            else:
                properties[name] = self._without_union(forms) or {"anyOf": forms}
        needs = [each.get("required", []) for each in objects]
        common = [name for name in needs[0] if all(name in each for each in needs)]
        merged = {"type": "object", "properties": properties} | ({"required": common} if common else {})
        if all(need == common for need in needs):
            return merged
        return _describe(merged, {"give one of these sets of fields": list(map(_form, objects))})

    def _without_union(self, forms: list[Schema]) -> Schema:
        """The choices as one enum if they are all words. Failing that, a plain schema takes the first."""
        words = [each.get("enum") or [each.get("const")] for each in forms]
        if all(isinstance(word, str) for each in words for word in each):
            merged = {"type": "string", "enum": _distinct(word for each in words for word in each)}
            pairs = zip(words, forms, strict=True)
            meanings = {each[0]: form["description"] for each, form in pairs if "description" in form}
            return _describe(merged, meanings)
        if not self._dialect.plain:
            return {}
        return _describe({key: forms[0][key] for key in forms[0] if key != "enum"}, {"or": forms[1:]})

    def _completed(self, schema: Schema) -> Schema:
        """Supplies what is optional in JSON Schema, and not to the providers."""
        plain = self._dialect.plain
        implied = (kind for keyword, kind in _ONLY_FOR.items() if keyword in schema)
        if plain and (kind := schema.get("type") or next(implied, None)):
            fitting = {key: value for key, value in schema.items() if _ONLY_FOR.get(key, kind) == kind}
            schema = {"type": kind} | fitting
        if "array" in (_list(schema.get("type")) or [schema.get("type")]):
            items = schema.get("items", {})
            schema["items"] = {"type": "string"} | items if plain else items
        if self._dialect.claude:
            _describe_odd_properties(schema)
        return schema


def _all_of(parts: list[Schema]) -> Schema:
    """Where the parts differ, the first one wins."""
    parts = [part for part in parts if part]
    merged: Schema = {}
    for part in parts:
        for keyword, value in part.items():
            if keyword == "properties":
                known = merged.get(keyword, {})
                merged[keyword] = known | {name: _joined(known.get(name), value[name]) for name in value}
            elif keyword == "required":
                merged[keyword] = _distinct([*merged.get(keyword, []), *value])
            elif keyword == "description":
                merged[keyword] = f"{merged.get(keyword, '')} {value}".strip() if len(parts) > 1 else value
            elif not merged.get(keyword):
                merged[keyword] = value
    if sum("properties" in part for part in parts) > 1:
        merged.pop("additionalProperties", None)
    return merged


def _joined(first: Schema | None, second: Schema) -> Schema:
    """Of two schemas for one property, the one that says more."""
    return second if not first or ("type" in second and "type" not in first) else first


def _form(choice: Schema) -> list[str]:
    """The fields that one choice of a union needs, with the value that marks the choice."""

    def shown(name: str) -> str:
        field = choice.get("properties", {}).get(name, {})
        values = [field["const"]] if "const" in field else field.get("enum", [])
        return f"{name}={values[0]}" if len(values) == 1 else name

    return [shown(name) for name in choice.get("required", [])]


def _describe_odd_properties(schema: Schema) -> None:
    """A model can still pass a property that it only read of."""
    for name in [name for name in schema.get("properties", {}) if not _CLAUDE_KEY.fullmatch(name)]:
        is_required = name in schema.get("required", [])
        label = f"also {'needs' if is_required else 'takes'} the field {data.dumps(name)}"
        _describe(schema, {label: schema["properties"].pop(name)})
        schema.pop("additionalProperties", None)
        if is_required:
            schema["required"] = [each for each in schema["required"] if each != name]


def _are_words(schema: Schema, keyword: str, value: Json) -> bool:
    values = _list(value) if keyword == "enum" else [value]
    are_words = bool(values) and all(isinstance(each, str) and each for each in values)
    return are_words and schema.get("type", "string") == "string"


def _describe(schema: Schema, rules: Schema) -> Schema:
    rules = {name: value for name, value in rules.items() if name != "type"}
    if rules:
        notes = "; ".join(f"{name}: {data.dumps(value)[:_LONGEST_NOTE]}" for name, value in rules.items())
        schema["description"] = f"{schema.get('description', '')} ({notes})".lstrip()
    return schema


def _list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _distinct(values: Iterable[Json]) -> list[Json]:
    return list({data.dumps(value): value for value in values}.values())
