"""Carries plain data into and out of Lua. `sandbox/encode.lua` is the other half."""

import secrets
from typing import Any

import orjson

from worker.core.data import Json, mend_text
from worker.core.function import Function


class Values:
    def __init__(self, runtime: Any, shapes: Any) -> None:
        self._table = runtime.table_from
        self._null = shapes["null"]
        self._array = shapes["array"]
        self._with_nulls = shapes["with_nulls"]
        self.marker = secrets.token_hex(8)
        """The key of the objects that stand for functions in JSON. No outside data can guess it."""

    def to_lua(self, value: Json) -> Any:
        """Anything but plain data is refused here, so lupa never wraps a Python object."""
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, str):
            return mend_text(value)
        if isinstance(value, int):  # or a bool
            return value if -(2**63) <= value < 2**63 else float(str(value))
        if value is None or isinstance(value, float):
            return value
        if isinstance(value, list | tuple):
            items = [self._null if item is None else self.to_lua(item) for item in value]
            return self._array(self._table(items))
        if isinstance(value, Function):
            return value.reference
        raise TypeError(f"a {type(value).__name__} cannot be passed to Lua")

    def from_lua(self, encoded: str, functions: Any) -> Json:
        value = orjson.loads(encoded)
        return value if functions is None else self._with_functions(value, functions)

    def _object(self, value: dict[str, Json]) -> Any:
        convert = self.to_lua
        fields, nulls = {}, []
        for key, item in value.items():  # every event comes through here, so what is usual skips the calls
            name = key if type(key) is str and key.isascii() else convert(key)
            if (type(item) is str and item.isascii()) or type(item) is float:
                fields[name] = item
            elif item is None:
                nulls.append(name)
            else:
                fields[name] = convert(item)
        table = self._table(fields)
        if nulls:
            self._with_nulls(table, self._table(nulls))
        return table

    def _with_functions(self, value: Json, functions: Any) -> Json:
        if isinstance(value, list):
            return [self._with_functions(item, functions) for item in value]
        if not isinstance(value, dict):
            return value
        if self.marker in value:
            return Function(functions[value[self.marker]])
        return {key: self._with_functions(item, functions) for key, item in value.items()}
