"""Hooks and filters, Pando's names, and the shipped redactor."""

import json

import pytest

from tests.support import slack_events
from tests.support.model import Answer, Fault
from worker.agent.turn.hooks import TYPES
from worker.core.files import shipped

CONFIG = """
[hooks]
timeout = 2
[handlers]
team = "payments"
[profiles.default]
skills = ["db"]
inject_agents_md = true
"""
FILES = {
    "../AGENTS.md": "PROJECT RULES",
    "skills/db.md": "DB SKILL\n---\nDB OPENER",
    "skills/extra.json": '{"system_prompt": "EXTRA SKILL"}',
    "a_witness.lua": """
        function hook_global(ctx)
          assert(ctx.parameters.session_id == ctx.session_id)
          store.push("heard:" .. ctx.session_id, ctx)
        end
    """,
    "b_shapers.lua": """
        local function only(session, hook)
          return function(ctx) if ctx.session_id == session then return hook(ctx) end end
        end
        hook_conversation_start = only("shaped", function() return { injected_context = "CONTEXT" } end)
        hook_user_prompt = only("shaped", function(ctx)
          ctx.modified_content = ctx.user_content .. " B" return ctx
        end)
        hook_capability_check = only("shaped", function(ctx)
          return { available = ctx.capability ~= "lua" }
        end)
        hook_provider_select = only("shaped", function()
          return { model = "chosen", provider_template = "extra" }
        end)
        hook_template_section = only("shaped", function(ctx)
          if ctx.section_name:find("^base/") then ctx.parameters.section_content = "" end
          return ctx
        end)
        hook_prompt_compose = only("shaped", function(ctx)
          table.insert(ctx.sections, 1, { name = "first", content = "FIRST" })
          return ctx
        end)
        hook_system_prompt = only("shaped", function(ctx)
          return { system_prompt = ctx.system_prompt .. "!" }
        end)
    """,
    "c_faulty.lua": """
        assert(require("compat.pando").pando_list_tools == pando_list_tools)
        function hook_user_prompt(ctx)
          if ctx.user_content == "raise" then error("no") end
          if ctx.user_content == "wrong type" then return { modified_content = {} } end
          if ctx.user_content == "sleep" then bus.sleep(60) return { modified_content = "late" } end
          if ctx.user_content == "ask" then return { modified_content = agent.ask(nil, "ask").text } end
          if ctx.session_id == "shaped" then return { modified_content = ctx.user_content .. " C" } end
        end
    """,
    "filters.lua": """
        agent.tool { name = "echo", parameters = { text = { type = "string" } }, run = function(args)
          return args.text
        end }
        agent.tool { name = "fail", parameters = { text = { type = "string" } }, run = function(args)
          return nil, args.text
        end }
        agent.tool { name = "huge", run = function() return ("x"):rep(17000) end }
        rawset(_G, "lua-input", function(ctx)
          local text = ctx.arguments.text
          if text == "as ctx" then ctx.parameters.text = "changed" return ctx end
          if text == "as arguments" then ctx.arguments.text = "changed" return ctx end
          if text == "as parameters" then return { text = "changed" } end
          if text == "break input" then error("no") end
        end)
        _G["lua-output"] = function(ctx)
          local output = ctx.result.output
          if output == "out ctx" then ctx.result.output = "changed" return ctx end
          if output == "out result" then
            return { output = ctx.server_name .. ctx.filter_type .. type(ctx.duration) }
          end
          if output == "break output" then error("cannot hide " .. output) end
          if output == "wrong shape" then return { text = output } end
        end
        _G["global-output"] = function() error("the specific filter comes first") end
    """,
    "pando.lua": """
        pando_register_tool { name = "about", description = "About.",
          parameters = { what = { type = "string", required = true } } }
        function pando_run_tool(ctx)
          local what = ctx.arguments.what
          if what == "team" then return { content = pando_get_config("team") } end
          if what == "file" then return { output = pando_load_file("skills/db.md"):sub(1, 8) } end
          if what == "lists" then
            return { content = pando_list_tools()[1] .. #pando_list_mcp_servers()
              .. type(pando_get_git_status().is_repo) }
          end
          return { error = ctx.tool_name .. " knows no " .. what }
        end
    """,
    "redact.lua": (shipped("handlers") / "redact.lua").read_text(),
}


async def results_of(rig, *calls):
    rig.model.script(Answer(calls=list(calls)), "ok")
    return [each["result"] for each in (await rig.ask())["tool_calls"]]


async def test_every_type_of_hook_fires_with_its_fields(rig):
    root = slack_events.new_ts()
    id = f"slack:{slack_events.CHANNEL}:{root}"
    rig.model.script(Answer(calls=[("huge", {})] * 17), Answer("first", output_tokens=4), "second")
    await rig.ask(id=id)
    await rig.ask(id=id)
    for name, item_user in (("eyes", slack_events.BOT_USER), ("+1", "U0BOB"), ("-1", slack_events.BOT_USER)):
        await rig.deliver(slack_events.reaction(name, root, item_user=item_user))
    await rig.values(f'agent.forget("{id}")', thread=id)

    heard = await rig.value(f'store.list("heard:{id}")')
    last = {each["hook_type"]: each for each in heard}
    assert last.keys() == set(TYPES)
    assert (last["session_restore"]["title"], last["session_end"]["message_count"]) == ("DB OPENER", 22)
    assert last["conversation_start"]["is_new_session"] is False
    assert (last["provider_select"]["provider"], last["provider_select"]["model"]) == (
        "openai-chat",
        "stand-in",
    )
    assert (last["agent_response_finish"]["finish_reason"], last["agent_response_finish"]["text"]) == (
        "end_turn",
        "second",
    )
    assert (last["cache_evict"]["tool_name"], last["cache_evict"]["bytes"]) == ("huge", 17000)
    assert [(each["score"], each["user"]) for each in heard if "score" in each] == [(0, slack_events.USER)]
    sections = [each["section_name"] for each in heard if "section_name" in each]
    assert sections[:4] == ["base/identity", "base/workflow", "context/project", "skills/db"]


async def test_each_field_is_read_back_and_files_chain_in_order(rig):
    rig.model.script("ok")
    await rig.ask(id="shaped")
    (seen,) = rig.model.requests
    assert seen.prompt == "DB OPENER\n\nCONTEXT\n\nquestion B C"
    assert (
        seen.system == "FIRST\n\nPROJECT RULES\n\n## Skill: db\n\nDB SKILL\n\n## Skill: extra\n\nEXTRA SKILL!"
    )
    assert (seen.model, seen.tools) == ("chosen", {})


async def test_the_finish_hook_hears_of_a_failure(rig):
    rig.model.script(Fault(400))
    await rig.failure(id="failing")
    assert (await rig.value('store.list("heard:failing")'))[-1]["finish_reason"] == "model"


@pytest.mark.parametrize("prompt", ["raise", "wrong type", "sleep"])
async def test_a_failing_hook_is_skipped(rig, prompt):
    rig.model.script("ok")
    await rig.values(f'assert(agent.ask(nil, "{prompt}"))')
    assert rig.model.requests[0].prompt.endswith(prompt)


@pytest.mark.slow
async def test_a_global_hook_that_never_returns_does_not_use_up_the_run(own_rig):
    rig = await own_rig({"spin.lua": "function hook_global() while true do end end"}, "")
    rig.model.script("ok")
    assert (await rig.ask())["text"] == "ok"


async def test_a_hook_may_ask_the_model_without_firing_itself(rig):
    rig.model.script("rewritten", "ok")
    await rig.values('assert(agent.ask(nil, "ask"))')
    assert rig.model.requests[1].prompt.endswith("rewritten")


async def test_a_filter_may_answer_in_each_documented_form(rig):
    texts = ["as ctx", "as arguments", "as parameters", "out ctx", "out result", "untouched"]
    results = await results_of(rig, *(("echo", {"text": text}) for text in texts))
    assert results == [*["changed"] * 4, "luaoutputnumber", "untouched"]


async def test_a_failing_filter_fails_the_call_and_leaks_nothing(rig):
    texts = ["break input", "break output", "wrong shape"]
    first, *others = await results_of(rig, *(("echo", {"text": text}) for text in texts))
    assert first == "Error: the input filter failed, so the tool was not run"
    assert others == ["Error: the output filter failed, so the tool's result is withheld"] * 2


@pytest.mark.slow
async def test_without_strict_the_data_passes_a_failing_filter(own_rig):
    rig = await own_rig({"filters.lua": FILES["filters.lua"]}, "[hooks]\nstrict = false")
    texts = ["break input", "break output"]
    assert await results_of(rig, *(("echo", {"text": text}) for text in texts)) == texts


async def test_a_script_written_for_pando_works(rig):
    results = await results_of(rig, *(("about", {"what": what}) for what in ("team", "file", "lists", "x")))
    assert results == ["payments", "DB SKILL", "about0boolean", "Error: about knows no x"]
    assert rig.model.requests[0].tools["about"]["schema"]["required"] == ["what"]


async def test_the_shipped_filter_hides_credentials_in_results_and_errors(rig):
    secret = "Zq81" * 6
    hidden = [
        *(
            prefix + secret
            for prefix in ("xoxb-1-", "ghp_", "sk-ant-", "AIza", "curl -H Bearer ", "DB_PASSWORD=")
        ),
        f"Authorization: Basic {secret}",
        f"postgres://app:{secret}@db/main",
        json.dumps({"apiKey": f'two "words" {secret}', "other": 1}),
        json.dumps(json.dumps({"client_secret": secret})),
        f"-----BEGIN RSA PRIVATE KEY-----\n{secret}\n-----END RSA PRIVATE KEY-----",
    ]
    plain = 'sk-learn at http://api:80/a@b used max_tokens: 5 {"token":null,"next_page_token":"p2"}'
    calls = [(tool, {"text": text}) for text in hidden for tool in ("echo", "fail")]
    *results, kept = await results_of(rig, *calls, ("echo", {"text": plain}))
    assert all("[redacted]" in result and secret not in result for result in results)
    assert kept == plain
