"""Scripted agents, profiles in use, and what is refused at load time."""

import json

import pytest

from tests.support.model import Answer, call

CONFIG = """
default_agent = "oncall"
[profiles.oncall]
system_prompt = "ON CALL"
initial_prompt = "READ THIS FIRST"
max_tokens = 77
[profiles.reader]
model = "anthropic:claude-sonnet-4-6"
tools = { lua = false, knowledge = false, local = true }
tool_approval = { file_write = false }
[profiles.browser]
tools = { local = true }
[agents.script.named]
path = "elsewhere.lua"
greeting = "hello"
"""
FILES = {
    "knowledge/api.md": "# API latency\nRestart the cache.",
    "agents/triage.lua": """
        agent = { description = "Triage", tools = { "search", "get" } }
        agent.arguments = { { name = "service", description = "Which one", required = true },
          { name = "level" } }
        function agent.resolve(args, config, context)
          local runbook = context.get(context.search(args.service, { mode = "hybrid" })[1].id)
          return { system = "Triage " .. args.service, messages = { { content = runbook.body } } }
        end
    """,
    "agents/broken.lua": "function agent.resolve(args) return args.shape and { tools = {} } or args.a.b end",
    "agents/librarian.lua": """
        agent = { tools = { "search", "sources" } }
        function agent.resolve() return { system = "" } end
    """,
    "agents/sleepy.lua": "function agent.resolve() bus.sleep(31) end",
    "listing.lua": """
        agent.tool { name = "page", run = print }
        local listed = table.concat(agent.tools(), " ") .. #agent.servers()
        function hook_user_prompt(ctx)
          return { modified_content = ctx.user_content == "list" and listed or nil }
        end
        rawset(_G, "global-input", function(ctx)
          ctx.parameters.annotated = true
          return ctx
        end)
    """,
    "../elsewhere.lua": """
        function agent.resolve(_, config) return { system = config.greeting, tools = {} } end
    """,
}
TRIAGE = '{ agent = "triage", args = { service = "api" } }'


async def test_a_script_gives_the_prompt_the_tools_and_the_first_messages(rig):
    rig.model.script(call("search", query="latency"), "ok", "again")
    await rig.ask(TRIAGE, id="triage")
    await rig.ask(TRIAGE, id="triage")
    first, second, third = rig.model.requests
    assert (first.system, list(first.tools)) == ("Triage api", ["get", "search"])
    assert "Restart the cache." in first.texts("assistant")[0] and "cache" in second.results[0]
    assert sum("Restart the cache." in text for text in third.texts("assistant")) == 1


async def test_the_sources_tool_goes_only_to_a_turn_that_names_it(rig):
    rig.model.script(call("sources"), "ok", "ok")
    assert "filesystem:knowledge" in (await rig.ask('{ agent = "librarian" }'))["tool_calls"][0]["result"]
    await rig.ask()
    assert "sources" not in rig.model.requests[-1].tools


async def test_tools_and_servers_can_be_listed_while_a_file_loads(rig):
    rig.model.script("ok")
    await rig.values('agent.ask(nil, "list")')
    assert rig.model.requests[0].prompt.endswith("get page search0")
    assert await rig.value("agent.tools()") == ["get", "page", "search"]


async def test_a_field_that_a_filter_adds_to_every_call_does_not_break_a_strict_tool(rig):
    rig.model.script(Answer(calls=[("list_dir", {}), ("list_dir", {"invented": 1})]), "ok")
    listed, refused = (await rig.ask('{ profile = "browser" }'))["tool_calls"]
    assert "elsewhere.lua" in listed["result"] and "invented" in refused["result"]


async def test_a_script_named_in_the_config_gets_its_keys(rig):
    rig.model.script("ok")
    await rig.ask('{ agent = "named" }')
    assert (rig.model.requests[0].system, rig.model.requests[0].tools) == ("hello", {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('{ agent = "triage" }', 'needs the argument "service"'),
        ('{ agent = "broken" }', "agents/broken.lua:1:"),
        ('{ agent = "broken", args = { shape = true } }', "must return {system, tools?, messages?}: system"),
    ],
)
async def test_a_script_that_cannot_resolve_fails_the_ask(rig, options, message):
    problem, code = await rig.failure(options)
    assert message in problem and code == "agent"


async def test_a_script_cannot_sleep_past_its_timeout(rig):
    assert await rig.failure('{ agent = "sleepy" }') == ["timed out after 30 s", "timeout"]


async def test_the_default_profile_opens_only_the_first_turn_with_its_initial_prompt(rig):
    rig.model.default = "ok"
    await rig.ask(id="profiled")
    await rig.ask(id="profiled")
    seen = rig.model.requests[1]
    assert (seen.system, seen.max_tokens) == ("ON CALL", 77)
    assert seen.texts("user") == ["READ THIS FIRST\n\nquestion", "question"]


@pytest.mark.slow
async def test_a_profile_chooses_the_model_the_tools_and_what_needs_approval(rig):
    rig.model.script(call("file_write", path="note.txt", content="hi"), call("shell", cmd="ls"), "ok")
    written, refused = (await rig.ask('{ profile = "reader" }'))["tool_calls"]
    assert rig.model.requests[0].wire == "anthropic" and "search" not in rig.model.requests[0].tools
    assert not written["failed"] and (rig.folder / "note.txt").read_text() == "hi"
    assert "needs approval" in refused["result"]


@pytest.mark.slow
async def test_the_agents_commands_list_write_and_try_scripts(rig):
    await rig.command("agents", "new", "fresh")
    listed = json.loads(await rig.command("agents", "list", "--json"))
    assert [each["name"] for each in listed] == ["broken", "fresh", "librarian", "named", "sleepy", "triage"]
    shown = await rig.command("agents", "test", "triage", "--arg", "service=api")
    assert "Triage api" in shown and "Restart the cache." in shown and "search" in shown
    assert "a=b" in await rig.command("agents", "test", "fresh", "--arg", "topic=a=b")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "source", "message"),
    [
        ("t.lua", 'agent.tool { name = "a b", run = print }', 't.lua:1: agent.tool: the name "a b"'),
        ("t.lua", 'for _ = 1, 2 do agent.tool { name = "a", run = print } end', "already registered at"),
        (
            "t.lua",
            'agent.tool { name = "a", run = print, parameters = { x = { type = "strng" } } }',
            't.lua:1: agent.tool a: parameters.x.type: unknown type "strng" (did you mean "string"?)',
        ),
        (
            "t.lua",
            'agent.tool { name = "a", run = print, parameters = { host = {} }, required = { "hots" } }',
            'did you mean "host"',
        ),
        (
            "agents/a.lua",
            'agent.tools = { "serch" } function agent.resolve() end',
            'a.lua: agent.tools: unknown tool "serch" (did you mean "search"?)',
        ),
        ("agents/a.lua", "agent.arguments = {}", "a.lua: a scripted agent must define agent.resolve"),
    ],
)
async def test_a_wrong_tool_or_script_stops_the_load(bot, file, source, message):
    bot.write(f"handlers/{file}", source)
    result = await bot.moonbus("worker", "--burst", check=False)
    assert result.code != 0 and message in result.stderr
