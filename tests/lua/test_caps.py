import asyncio
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest

from worker.core import slot
from worker.core.errors import LuaError, SetupError
from worker.lua import state
from worker.lua.state import Meter

PRELUDE = """
local function loop() while true do end end
local function closing(fn) return setmetatable({}, { __close = fn }) end
local huge = setmetatable({}, { __len = function() return 1 << 50 end, __index = function() return "" end });
"""
ENDLESS = [
    "loop()",
    "::again:: goto again",
    "local function f() return f() end f()",
    "while true do pcall(loop) end",
    "while true do xpcall(loop, loop) end",
    "xpcall(error, loop)",
    "coroutine.wrap(loop)()",
    "while true do coroutine.resume(coroutine.create(loop)) end",
    "coroutine.wrap(function() local _ <close> = closing(loop) loop() end)()",
    "local function f() local a <close>, b = closing(f) local c <close> = closing(f) loop() end pcall(f)",
    "local _ <close> = closing(loop) error('x')",
    "error(setmetatable({}, { __tostring = loop }))",
    "local mt = {} local t = setmetatable({}, mt) mt.__call = t while true do pcall(t) end",
    "table.move({}, 1, 1e12, 2)",
    "table.insert(huge, 1, 1)",
    "table.remove(huge, 1)",
    "table.sort(huge)",
    "table.concat(huge)",
    "table.sort({ 1, 2 }, loop)",
    "local t = {} for i = 50, 0, -1 do t[1 << i] = 1 end while true do table.insert(t, 1, 1) end",
    "('a'):rep(40):match(('a?'):rep(40) .. ('a'):rep(40))",
    "('a'):rep(1e5):find('(a*)(a*)%1%2b')",
    "('('):rep(1e6):find('%b()')",
    "('a'):rep(4e6):find(('a'):rep(2e6) .. 'b', 1, true)",
    "('a'):rep(1e5):gsub('', ('%0'):rep(1e5))",
    "local s = ('x'):rep(1e7) while true do s:upper() end",
    "local s = ('x'):rep(1e7) while true do utf8.len(s) end",
    "local s = ('x'):rep(1e7) while true do local _ = s .. s end",
    "local s = ('1'):rep(1e7) while true do tonumber(s) end",
    "load('while true do end')()",
    "while true do print('x') end",
    "local t = {} for i = 1, 60 do t = { t, t } end return t",
    "while true do json.decode('[' .. ('1,'):rep(1e6) .. '1]') end",
]


@pytest.fixture
def short_stretch(monkeypatch):
    monkeypatch.setattr(state, "STRETCH_SECONDS", 0.06)


@pytest.mark.parametrize("source", ENDLESS)
async def test_endless_work_ends_its_own_run(shared_lua, short_stretch, source):
    message = await shared_lua.error(PRELUDE + source)
    assert message.startswith("handlers/scripts/")
    assert "without a pause" in message or "not enough memory" in message
    assert await shared_lua.run("return 1 + 1") == [2]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("setmetatable({}, { __gc = loop })", "__gc is not available"),
        ("local t = {} setmetatable(t, { __call = t })()", "__call must be a function"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local s = (' '):rep(2e7) .. 1 string.char(s, s, s, s, s)", "limit of 32 MB"),
        ("table.unpack(huge)", "too many results"),
        ("local s = ('x'):rep(1e9)", "a run may use 64 MB"),
        ("string.pack('c1000000000', '')", "a run may use 64 MB"),
        ("while true do pcall(string.rep, 'x', 1e9) end", "a run may use 64 MB"),
        ("local t = {} while true do t[#t + 1] = ('x'):rep(4e6) store.get('k') end", "a run may use 64 MB"),
        ("local function f() pcall(f) error('deep', 0) end f()", "deep"),
        ("assert(load(('x = 1 '):rep(1e5)))", "limit of 64 KB"),
    ],
)
async def test_greed_is_refused_in_plain_words(shared_lua, source, words):
    assert words in await shared_lua.error(PRELUDE + source)


async def test_repeating_nothing_takes_no_time(lua):
    assert await lua.run("return (''):rep(1e12), ('ab'):rep(20001, ',') == ('ab,'):rep(20000) .. 'ab'") == [
        "",
        True,
    ]


async def test_effects_do_not_renew_the_time_of_a_run(lua):
    spin = lua.script("while true do for _ = 1, 1e5 do end store.get('k') end")
    with pytest.raises(LuaError, match="used up its 5 s"):
        await lua.call(spin, meter=Meter(seconds=4.95))


@pytest.mark.parametrize("body", ["", "config.get('region')", "bus.on('x', print)"])
def test_loading_is_capped_too(lua, short_stretch, body):
    with pytest.raises(SetupError, match=r"handlers/a.lua:2: Lua ran for"):
        lua.load({"a.lua": f"\nwhile true do {body} end"})


async def test_a_handler_that_leaks_is_stopped_before_the_others(lua, monkeypatch):
    monkeypatch.setattr(state, "STATE_BYTES", 100 * state.MEGABYTE)
    leak = lua.script("kept = kept or {} kept[#kept + 1] = ('x'):rep(5e6)")
    with pytest.raises(LuaError, match="does a variable keep growing"):
        for _ in range(30):
            await lua.call(leak)
    assert await lua.run("return #('x'):rep(1e5)") == [100_000]


async def test_garbage_does_not_count_as_memory(lua):
    source = "for i = 1, 40 do local s = ('x'):rep(5e6) .. i store.get('k') end return 'done'"
    assert await lua.run(source) == ["done"]


async def test_a_waiting_hog_costs_other_runs_nothing_and_cancelling_frees_it(lua):
    waiting = asyncio.Event()

    async def never(name, arguments):
        waiting.set()
        await asyncio.Future()

    lua.host.perform = never
    (hog,) = await lua.run("""
        local held = setmetatable({}, { __mode = "v" })
        return { function() local t = { ("x"):rep(3e7) } held[1] = t bus.sleep(1) end,
                 function() for _ = 1, 30 do local _ = ("y"):rep(1e7) end return held[1] ~= nil end }""")
    task = asyncio.create_task(lua.call(hog[0]))
    await waiting.wait()
    assert await lua.run("return #(... .. 'x')", "y" * 20_000_000) == [20_000_001]
    task.cancel()
    await asyncio.wait([task])
    del task
    assert await lua.call(hog[1]) == [False]


@pytest.mark.parametrize("stall", [0, 0.03], ids=["at once", "though the process stalls after each"])
async def test_the_event_loop_gets_turns_between_spinning_runs(lua, short_stretch, stall):
    turns, seen = 0, []

    async def spin():
        await lua.error("while true do end")
        seen.append(turns)
        time.sleep(stall)

    spinners = asyncio.gather(*(spin() for _ in range(5)))
    while not spinners.done():
        await asyncio.sleep(0)
        turns += 1
    assert len(set(seen)) == 5


async def test_an_urgent_run_does_not_queue_behind_normal_ones_that_spin(lua, short_stretch):
    order, has_spun = [], asyncio.Event()

    async def spin():
        await lua.error("while true do end")
        order.append("normal")
        has_spun.set()

    async def answer():
        slot.current.set(slot.Slot("job", is_urgent=True, lent=nullcontext))
        await has_spun.wait()
        order.extend(await lua.run("return 'urgent'"))

    await asyncio.gather(answer(), spin(), spin(), spin())
    assert order == ["normal", "urgent", "normal", "normal"]


@pytest.mark.slow
def test_a_process_that_is_stuck_in_one_instruction_exits(tmp_path):
    # On a stack that was grown beforehand, a circle of calls needs no memory for a long time.
    circle = "local mt = {} local t = setmetatable({}, mt) mt.__call = t t(table.unpack({}, 1, 1e5))"
    (tmp_path / "a.lua").write_text(circle)
    code = (
        "import pathlib, sys; from worker.lua import program, watchdog; watchdog.PATIENCE_SECONDS = 1;"
        "program.Program(program.Folder(pathlib.Path(sys.argv[1])), (), print)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, tmp_path], capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 70
    assert "stuck" in result.stdout + result.stderr
