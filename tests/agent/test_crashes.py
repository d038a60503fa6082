"""A worker is killed in the middle of a turn, and another finishes it."""

import signal

import pytest

from tests.support.bot import eventually
from tests.support.model import Answer, Hold, call

pytestmark = pytest.mark.slow

ENV = {"MOONBUS_LEASE_SECONDS": "1"}
CONFIG = '[tools]\npython = ["blocking"]\n[hooks]\ntimeout = 60'  # a new worker first imports its SDK
FILES = {
    "../blocking.py": '''
        import asyncio
        from pathlib import Path
        import worker

        async def block_once(name):
            with Path("started").open("a") as file:
                file.write(name + "\\n")
            if Path("started").read_text().split().count(name) == 1:
                await asyncio.Event().wait()
            return name + " ran again"

        @worker.tool
        async def change() -> str:
            """Changes something."""
            return await block_once("change")

        @worker.tool(idempotent=True)
        async def ensure() -> str:
            """Makes sure of something."""
            return await block_once("ensure")

        @worker.tool
        def secret() -> str:
            """Gives a secret."""
            with Path("secrets").open("a") as file:
                file.write("x")
            return "raw-" + "credential"
    ''',
    "tools.lua": """
        agent.tool { name = "steps", run = function(_, call)
          local count = store.incr(call.event.id)
          return count .. " " .. agent.ask(nil, "inner", { tools = {} }).text
        end }
        _G["python-output"] = function(ctx)
          if ctx.tool_name == "secret" then
            return { output = agent.ask(nil, "filtering", { tools = {} }).text }
          end
        end
    """,
}


async def test_tools_in_flight_resume_repeat_or_report_an_unknown_outcome(rig):
    rig.model.script(Answer(calls=[("change", {}), ("ensure", {}), ("steps", {})]), hold := Hold())
    asking = await rig.start('agent.ask("crashed", "go")')
    await hold.reached()
    started = rig.folder / "started"
    await eventually(lambda: started.exists() and len(started.read_text().split()) == 2)
    rig.model.script("resumed", "finished", "next")
    await rig.crash()

    (response,) = await asking()
    unknown, repeated, resumed = (each["result"] for each in response["tool_calls"])
    assert "outcome_unknown" in unknown and (repeated, resumed) == ("ensure ran again", "1 resumed")
    assert sorted(started.read_text().split()) == ["change", "ensure", "ensure"]
    assert (await rig.ask(id="crashed"))["text"] == "next"
    assert [seen.prompt for seen in rig.model.requests] == ["go", "inner", "inner", "go", "question"]


async def test_a_crash_in_a_filter_repeats_no_tool_and_the_raw_result_goes_with_the_filtered_one(rig):
    rig.model.script(call("secret"), in_filter := Hold(), "clean", afterwards := Hold("done"))
    asking = await rig.start('agent.ask("filtered", "go")')
    await in_filter.reached()
    assert "raw-credential" in await rig.dump()
    await rig.crash()
    await afterwards.reached()
    assert "raw-credential" not in await rig.dump()
    afterwards.release()
    assert (await asking())[0]["tool_calls"][0]["result"] == "clean"
    assert (rig.folder / "secrets").read_text() == "x"


async def test_a_resumed_turn_keeps_the_history_that_it_started_from(rig):
    rig.model.script("remembered", hold := Hold(), "resumed")
    await rig.ask(id="moved")
    asking = await rig.start('agent.ask("moved", "go")')
    await hold.reached()
    await rig.values('agent.forget("moved")')
    await rig.crash()
    await asking()
    assert rig.model.requests[2].messages == rig.model.requests[1].messages
    assert not await rig.value('agent.history("moved")')


async def test_a_worker_that_lost_its_run_while_frozen_asks_no_model_when_it_wakes(own_rig):
    rig = await own_rig({}, "lease_seconds = 1")
    rig.model.default = "ok"
    (frozen,) = rig.bot.processes
    asking = await rig.start('agent.ask(nil, "once", { model = "anthropic:stand-in" })')
    await eventually(lambda: rig.keys("journal:*"))  # it now imports a second SDK, which takes seconds
    frozen.signal(signal.SIGSTOP)
    other = await rig.bot.start("worker")
    await asking()
    await other.stop()
    frozen.signal(signal.SIGCONT)
    await rig.ask()
    assert [seen.prompt for seen in rig.model.requests] == ["once", "question"]
