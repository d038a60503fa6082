import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text()
VALUES = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


@pytest.fixture(scope="module")
def round_trip(shared_lua):
    return shared_lua.script("local value, text = ... return value, json.encode((json.decode(text)))")


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(value=VALUES)
async def test_json_values_come_back_unchanged(shared_lua, round_trip, value):
    returned, encoded = await shared_lua.call(round_trip, value, json.dumps(value, indent=1))
    assert json.dumps(returned, sort_keys=True) == json.dumps(value, sort_keys=True)
    assert json.loads(encoded) == value


async def test_awkward_values_are_repaired_on_the_way_in(lua):
    source = "local v = ... return v.text, v.big, #v.list, v.list[2] == json.null, v.none == nil, v.ts"
    value = {"text": "a\ud800", "big": 2**63, "list": [1, None, 3], "none": None, "ts": "1602251441.001700"}
    assert await lua.run(source, value) == ["a\ufffd", 2.0**63, 3, True, True, "1602251441.001700"]


async def test_cut_characters_are_repaired_on_the_way_out(lua):
    assert await lua.run('return ("aé"):sub(1, 2), { [("é"):sub(2)] = 1 }') == ["a\ufffd", {"\ufffd": 1}]
    assert (await lua.error('error(("é"):sub(1, 1))')).endswith(":1: \ufffd")


async def test_authors_can_say_what_a_table_is(lua):
    source = "return {}, json.array(), json.object({ 5 }), { 1, nil, 3 }, { [90] = 1 }, { 1, a = 2 }"
    assert await lua.run(source) == [{}, [], {"1": 5}, [1, None, 3], {"90": 1}, {"1": 1, "a": 2}]


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("v.a = { b = v }", "the table contains itself (at a.b)"),
        ("v[1] = 0/0", "no NaN (at [1])"),
        ("v.f = print", "a function is not data (at f)"),
        ("v[{}] = 1", "a key must be a string or a number"),
        ("for _ = 1, 200 do v = { v } end", "deeper than 100 levels"),
        ("v.s = ('x'):rep(9e6)", "limit of 8 MB"),
    ],
)
async def test_what_json_cannot_hold_is_named(shared_lua, setup, words):
    message = await shared_lua.error(f"local v = {{}} {setup}\nstore.set('k', v)")
    assert ".lua:2: store.set: " in message
    assert words in message


@pytest.mark.parametrize(
    "text", ["", "{", "[1,]", "{'a':1}", '"\\x"', "01", "1 2", "nul", "1e999", "[" * 9999]
)
async def test_bad_json_is_an_error_value(shared_lua, text):
    value, problem, code = await shared_lua.run("return json.decode(...)", text)
    assert (value, code) == (None, "invalid")
    assert problem.startswith("invalid JSON: expected")


async def test_a_python_object_is_never_passed_in(lua):
    with pytest.raises(TypeError):
        await lua.run("return 1", {"a": [object()]})
