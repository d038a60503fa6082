"""The sandbox replaces much of Lua's library. Each replacement must agree with the original."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lupa import lua54

import worker.lua

ITEMS = ["a", "b", " ", ".", "%s", "%a", "[^a]", "[ab]", "]", "^", "$", "%(", "*"]
PIECES = [item + repeat for item in ITEMS for repeat in ("", "*", "+", "-", "?")]
PIECES += ["(", ")", "()", "(.-)", "(a*)", "(%a+)", "%1", "%b()", "%f[a]", "%f[^a]", "[", "%"]

COMPARE = """
local folder = ...
package.path = folder .. "/?.lua"
local syntax = require("pattern_syntax")
local parse = syntax.parse
function syntax.parse(pattern)
  local parsed = parse(pattern)
  parsed.safe_length = -math.huge -- no subject is short enough for C
  return parsed
end
local ours = require("patterns")

local function outcomes(library, subject, pattern, init)
  local lines = {}
  local function note(ok, ...)
    local values = table.pack(...)
    for index = 1, values.n do values[index] = tostring(values[index]) end
    lines[#lines + 1] = ok and table.concat(values, "|") or "error"
    return ok and ...
  end
  note(pcall(library.find, subject, pattern, init))
  note(pcall(library.match, subject, pattern, init))
  note(pcall(library.gsub, subject, pattern, "<%0%%%1>"))
  note(pcall(library.gsub, subject, pattern, function(a) return a ~= "a" and "[" .. a .. "]" end, 3))
  local iterator = library.gmatch(subject, pattern, init)
  while note(pcall(iterator)) do end
  return (table.concat(lines, "\\n"):gsub("\\nnil$", "\\n"))
end
return function(...) return outcomes(ours, ...), outcomes(string, ...) end
"""


@pytest.fixture(scope="module")
def compare():
    return lua54.LuaRuntime().execute(COMPARE, str(Path(worker.lua.__file__).parent / "sandbox"))


@settings(derandomize=True, max_examples=1000, deadline=None, database=None)
@given(
    pattern=st.lists(st.sampled_from(PIECES), max_size=6).map("".join),
    subject=st.lists(st.sampled_from([*"aab ()^]*", "a" * 20, " " * 90]), max_size=8).map("".join),
    init=st.integers(-3, 4),
)
def test_the_interruptible_matcher_agrees_with_lua(compare, pattern, subject, init):
    ours, theirs = compare(subject, pattern, init)
    assert ours == theirs


@pytest.mark.parametrize(
    ("subject", "call", "expected"),
    [
        (" a" + " " * 40_000 + "b ", 'match("^%s*(.-)%s*$")', ["a" + " " * 40_000 + "b"]),
        ("a to " * 8_000, 'match("(.*) to (.*) now")', [None]),
        ("a to " * 8_000, 'match("(.-) to (.-) now")', [None]),
        ("x to y now" + " to a" * 8_000, 'match("(.*) to (.*) now")', ["x", "y"]),
        ("a" * 40_000 + " k=v", 'match("(%w+)=(%w+)")', ["k", "v"]),
        (" " * 40_000 + "x ", 'gsub("%s+$", "")', [" " * 40_000 + "x", 1]),
        ("<" * 40_000, 'find("<(.-)>")', [None]),
        ("x" * 2_000_000 + '"id":"7"', """match('"id":"(%d+)"')""", ["7"]),
    ],
    ids=range(8),
)
async def test_an_everyday_pattern_on_a_long_message_gives_its_answer(lua, subject, call, expected):
    assert await lua.run(f"return (...):{call}", subject) == expected


@pytest.mark.parametrize(
    "source",
    [
        "table.move(t, 1, 2400, 3) return table.concat(t, ',')",
        "table.move(t, 3, 2500, 1) return table.concat(t, ',', 2, 2002)",
        "table.insert(t, 1, 0) table.insert(t, 9) return table.remove(t, 2), table.concat(t)",
        "table.sort(t, function(a, b) return a > b end) return table.concat(t, ' ')",
        "return table.remove({}), select('#', table.unpack(t, 2400, 2600)), (pcall(table.insert, t, 0, 1))",
        "return ('%5.1f %s %q %%p'):format(1.25, nil, 'a\\n'), tonumber('ff', 16), tonumber('x')",
        "local n = 0 for k in next, t do t[k] = nil n = n + k end return n, next(t)",
        "return select(2, xpcall(error, function(e) return e.code end, { code = 7 })), pcall(math.max, 1, 2)",
        "local co = coroutine.wrap(function(a) return coroutine.yield(a + 1) * 2 end) return co(1), co(4)",
    ],
)
async def test_library_functions_agree_with_lua(lua, source):
    source = "local t = {} for i = 1, 2500 do t[i] = i * 7919 % 2503 end " + source
    expected = lua54.LuaRuntime().execute(source)
    assert await lua.run(source) == list(expected if isinstance(expected, tuple) else [expected])


async def test_a_replay_in_another_state_takes_the_same_path(lua):
    source = """
        local keys, rows = {}, {}
        for key in pairs({ b = 1, a = 1, [10] = 1, [2] = 1, [true] = 1 }) do keys[#keys + 1] = key end
        for i = 1, 300 do rows[i] = { id = i, rank = i % 2 } end
        table.sort(rows, function(a, b) return a.rank < b.rank end)
        return keys, rows[1].id, rows[150].id, math.random(1 << 40), ("%s %s"):format({}, print)"""
    first = await lua.run(source)
    lua.load({})
    assert await lua.run(source) == first
    assert first[:3] == [[2, 10, "a", "b", True], 2, 300]
    lua.host.seed = "run/2"
    assert (await lua.run(source))[3] != first[3]


async def test_time_is_the_journals_and_in_utc(lua):
    async def an_hour_passes(name, arguments):
        lua.host.now += 3600

    lua.host.perform = an_hour_passes
    source = """local before = os.time() bus.sleep(3600)
        return before, os.date("%F %T"), os.clock(),
            os.time({ year = 2024, month = 2, day = 30, hour = 0 })"""
    assert await lua.run(source) == [1_700_000_000, "2023-11-14 23:13:20", 3600, 1_709_251_200]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ('truncate("déploiement", 5)', "dépl…"),
        ('truncate("déploiement", 11)', "déploiement"),
        ('truncate("ééé", 2, "...")', "éé"),
        ('trim("\\u{A0} é \\n")', "é"),
        ('trim("  ")', ""),
        ('split("a.b..", ".")', ["a", "b", "", ""]),
        ('split(" a  à ")', ["a", "à"]),
        ('split("é!", "")', ["é", "!"]),
        ('split("")', []),
    ],
)
async def test_text_never_cuts_a_character(shared_lua, call, expected):
    assert await shared_lua.run(f"return text.{call}") == [expected]
