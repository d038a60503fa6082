import re

import pytest
from structlog.testing import capture_logs

from worker.core.errors import Failure, LuaError, Misuse, Retry, SetupError


async def test_nothing_reaches_python_files_or_the_environment(lua):
    source = """return python, debug, io, package, dofile, loadfile, os.getenv, os.execute, string.dump,
        ("").dump, getmetatable(""), getmetatable(json.array()), load("return io")(), (load("\\27Lua"))"""
    assert await lua.run(source) == [None] * 14


@pytest.mark.parametrize(
    "source",
    ["string.upper = nil", "rawset(bus, 'on', 1)", "table.insert(json.null, 1)", "require('store').get = 1"],
)
async def test_shared_libraries_are_read_only(lua, source):
    assert re.search(r"s0.lua:1: \w+ is read-only", await lua.error(source))


async def test_each_file_has_its_own_globals(lua):
    program = lua.load(
        {
            "b.lua": "rawset(_G, 'srv-input', function() return secret, type(print) end)",
            "a.lua": "secret = 1 getmetatable(_G).__index.print = 1 function hook_x() return secret end",
        }
    )
    first, second = program.globals()
    assert (first.name, list(first.globals)) == ("handlers/a.lua", ["hook_x"])
    assert await lua.call(first.globals["hook_x"]) == [1]
    assert await lua.call(second.globals["srv-input"]) == [None, "function"]


async def test_libraries_load_once_and_may_read_config_even_inside_a_run(lua):
    lua.load(
        {"lib/team/util.lua": "return { region = config.get('region'), zone = config.get('zone', 'a') }"}
    )
    source = "return require('team.util'), require('team/util') == require('team.util')"
    assert await lua.run(source) == [{"region": "eu", "zone": "a"}, True]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.lua": "\nlocal x = = 1"}, "handlers/a.lua:2: unexpected symbol"),
        ({"a.lua": "print(“hi”)"}, "use straight quotes"),
        ({"a.lua": "\nstore.get('k')"}, "handlers/a.lua:2: store.get: cannot be used while a file loads"),
        ({"a.lua": "require('stor')"}, 'handlers/a.lua:1: require: no module "stor" (did you mean "store"?)'),
        ({"a.lua": "require('x')", "lib/x.lua": "require('x')"}, 'lib/x.lua:1: require: "x" requires itself'),
        ({"a.lua": "bus.on('x', { match = '(a' }, print)"}, "a.lua:1: bus.on: match: unfinished capture"),
        ({"a.lua": "bus.on('x', { thread_ts = 1.5 }, print)"}, "a Slack ts is a string"),
        ({"a.lua": "bus.on('x')"}, "bus.on: the handler must be a function, not nil"),
        ({"a.lua": "bus.cron('* * * * *', { zt = 'UTC' }, print)"}, "the options are catch_up, name, tz"),
    ],
)
def test_a_file_that_does_not_load_says_where_and_why(lua, files, message):
    with pytest.raises(SetupError, match=re.escape(message)):
        lua.load(files)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
async def test_files_load_however_they_were_saved(lua, encoding):
    source = "#!/usr/bin/env lua\r\nfunction f()\r\n  error('café')\r\nend"
    (file,) = lua.load({"A.LUA": source.encode(encoding), "._A.lua": b"\0\5\26"}).globals()
    with pytest.raises(LuaError, match=r"^handlers/A.LUA:3: café$"):
        await lua.call(file.globals["f"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return store.get({})", "store.get: the key must be a string or a whole number, not a table"),
        (
            "return store.get(1712345678.0001)",
            "store.get: the key must be a string or a whole number, not 171",
        ),
        ("bus.emit('x', {}, { dealy = 1 })", 'bus.emit: unknown option "dealy" (did you mean "delay"?)'),
        ("bus.sleep(-1)", "bus.sleep: the duration must be a number of seconds"),
        ("return string.upper(nil)", "bad argument #1 to 'upper'"),
        ("for _ in pairs(nil) do end", "bad argument #1 to 'pairs'"),
        ("error({ message = 'no' })", "no"),
        ("error('no', 0)", "no"),
        ("error()", "nil"),
        ("coroutine.yield()", "attempt to yield from outside a coroutine"),
    ],
)
async def test_an_error_names_the_authors_line(lua, line, message):
    with pytest.raises(LuaError) as raised:
        await lua.run(f"local function inner()\n  {line}\nend\ninner()")
    assert raised.value.message.startswith(f"handlers/scripts/s0.lua:2: {message}")
    assert "s0.lua:2: in function 'inner'\n\thandlers/scripts/s0.lua:4:" in raised.value.traceback


async def test_text_that_looks_like_a_tail_call_stays_as_written(lua):
    source = """-- it's return a.b
        return string.lower("return a.b"), [==[ ]] return a.b ]==], 'x\\' return a.b'"""
    assert await lua.run(source) == ["return a.b", " ]] return a.b ", "x' return a.b"]


async def test_failures_are_values_misuse_raises_and_interrupts_pass_pcall(lua):
    faults = [Failure("late", "timeout"), Misuse("no"), Retry("away")]

    async def perform(name, arguments):
        raise faults.pop(0)

    lua.host.perform = perform
    with pytest.raises(Retry):
        await lua.run("for _ = 1, 3 do print(pcall(store.get, 'k')) end")
    assert lua.host.printed == ["true\tnil\tlate\ttimeout", "false\thandlers/scripts/s0.lua:1: store.get: no"]


async def test_effects_work_inside_callbacks_and_own_coroutines(lua):
    source = """
        local function echo(key) return store.get(key).key end
        local list = { "b", "a" }
        table.sort(list, function(a, b) return echo(a) < echo(b) end)
        local inner = coroutine.wrap(function() coroutine.yield(echo("c")) end)
        return list, coroutine.wrap(inner)(), (("{d}"):gsub("{(.)}", echo))"""
    assert await lua.run(source) == [["a", "b"], "c", "d"]


async def test_functions_in_an_effect_can_be_called_while_it_waits(lua):
    async def perform(name, arguments):
        return [*[{"values": await lua.call(branch)} for branch in arguments["branches"]], {"error": "late"}]

    lua.host.perform = perform
    source = """local r = bus.parallel({ function() return 1 end, function() return nil, "no", "denied" end })
        return r[1][1], r[1].value, r[1].err, r[2][1], r[2][2], r[2].code, r[3].err"""
    assert await lua.run(source) == [1, 1, None, None, "no", "denied", "late"]


@pytest.mark.parametrize(
    ("event", "printed"),
    [
        ({"user": "U2", "data": {"env": "prod"}, "text": "deploy api"}, ["api"]),
        ({"user": "U3", "data": {"env": "prod"}, "text": "deploy api"}, []),
        ({"user": "U1", "data": "prod", "text": "deploy api"}, []),
        ({"user": "U1", "data": {"env": "prod"}}, []),
    ],
)
async def test_a_filter_needs_every_field_to_match(lua, event, printed):
    source = """bus.on("x", { user = { "U1", "U2" }, ["data.env"] = "prod", match = "^deploy (%S+)" },
        function(event) print(event.match[1]) return bus.STOP end)"""
    (handler,) = lua.load({"a.lua": source}).registered("handler")
    assert await lua.call(handler.value["fn"], event) == [bool(printed)]
    assert (lua.host.printed, handler.file, handler.line) == (printed, "handlers/a.lua", 1)


async def test_a_script_may_define_hooks_but_not_handlers(lua):
    before = lua.program.revision
    await lua.run("function hook_x() end store.get('k')")
    assert lua.program.revision > before
    assert list(lua.program.globals()[-1].globals) == ["hook_x"]
    assert "move this to a file in handlers/" in await lua.error("bus.on('x', print)")


@pytest.mark.parametrize("source", ["agent = { name = 'a' }", "agent.name = 'a'"])
def test_a_described_file_may_set_agent_or_its_fields(lua, source):
    lua.load({"agents/a.lua": source + " loop = {} loop.self = loop return 5"})
    file = lua.program.load_file(lua.folder / "agents/a.lua")
    assert (file.globals, file.returned) == ({"agent": {"name": "a"}, "loop": {"self": None}}, 5)


async def test_logging_names_the_line_and_is_bounded(lua):
    with capture_logs() as lines:
        await lua.run("for i = 1, 1500 do log.warn('100%s', { event = i, f = print }) end")
    assert lines[0]["event"] == "100%s"
    assert (lines[0]["source"], lines[0]["fields"]) == ("handlers/scripts/s0.lua:1", {"event": 1, "f": None})
    assert len(lines) == 1001
    assert "the rest is dropped" in lines[-1]["event"]
