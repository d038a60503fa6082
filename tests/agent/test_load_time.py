"""What is found out about a handler's use of the agent before any of it runs."""

import pytest

from worker.agent.bindings.literal_options import KnownNames

KNOWN = KnownNames(["get_incident", "search"], [], ["oncall"], ["triage"])


def faults(folder, source, known=KNOWN):
    (folder / "handlers").mkdir(exist_ok=True)
    (folder / "handlers/a.lua").write_text(source)
    return list(known.faults_under(folder / "handlers"))


@pytest.mark.parametrize(
    ("call", "kind", "right"),
    [
        ("agent.ask(id, f(a, b), { tools = { 'search', 'get_incidnt' } })", "tool", "get_incident"),
        ('agent.ask(nil, "a, b)", { max_token = 5 })', "option", "max_tokens"),
        (
            'agent.ask(nil, x, { stop_when = function() return 1, 2 end; profile = "oncal" })',
            "profile",
            "oncall",
        ),
        (
            'agent.ask(nil, [[\n}]], { agent = "triag", args = { profile = "x" } })',
            "scripted agent",
            "triage",
        ),
        (
            'agent.ask(nil, x, { schema = { properties = { type = { type = "strng" } } } })',
            "schema type",
            "string",
        ),
        ('agent.new { tools = { "serch" } }', "tool", "search"),
        ("agent.new({ max_iteration = 3 })", "option", "max_iterations"),
    ],
)
def test_a_wrong_name_in_a_call_is_found_with_its_line_and_the_right_one(tmp_path, call, kind, right):
    (fault,) = faults(tmp_path, f"\n{call}")
    assert fault.startswith(f"handlers/a.lua:{2 + call.count(chr(10))}: agent.")
    assert f"unknown {kind} " in fault and fault.endswith(f'(did you mean "{right}"?)')


def test_only_what_stands_literally_in_a_call_is_judged(tmp_path):
    source = """
        -- agent.ask(nil, x, { profile = "commented" })
        print('agent.new { quoted = 1 }')
        agent.ask(nil, x, { profile = "on" .. "call", tools = { prefix .. "x", name } })
        agent.ask(nil, x, merge({ colour = 1 }))
        agent.ask(nil, json.encode { tools = { "data" } })
        agent.ask(nil, x, { schema = { const = { type = "cat" } } })
        other.agent.new { anything = 1 }
    """
    assert faults(tmp_path, source) == []


def test_a_name_that_an_mcp_server_may_have_passes(tmp_path):
    known = KnownNames(["search"], ["time"], [], [])
    (fault,) = faults(tmp_path, 'agent.new { tools = { "convert_time", "serch" } }', known)
    assert '"serch"' in fault


@pytest.mark.slow
async def test_a_worker_warns_as_it_loads_and_still_starts(bot):
    bot.write(
        "handlers/a.lua",
        """
        local listed = agent.tools()
        agent.tool { name = "late", run = print }
        bus.on("x", function() agent.ask(nil, "", { tools = { "lat" } }) end)
        function hook_system_promt() end
        _G["lua-ouput"] = print
        """,
    )
    log = (await bot.burst()).stderr.replace("\\", "")
    assert 'a.lua:3: agent.ask: unknown tool "lat"' in log and 'before "late" was registered' in log
    assert 'did you mean "hook_system_prompt"' in log and 'did you mean "lua-output"' in log
