"""However a turn ends after a tool has changed something, the next turn knows of the change."""

import pytest

from tests.support import slack_events as events
from tests.support.model import Answer, Hold, call
from tests.support.slack import Fault

pytestmark = pytest.mark.slow


async def known_to_the_next_turn(desk, root):
    desk.model.script("Yes.")
    await desk.ask("ask again", under=root)
    assert desk.model.rejected == []
    return desk.model.requests[-1].texts("tool")


async def test_slack_refuses_the_answer(desk):
    desk.model.script(call("restart"), "It is restarted.")
    refusal = Fault("restricted_action")
    desk.slack.interfere = lambda call: refusal if call.arguments.get("text") == "It is restarted." else None
    root = await desk.ask("ask away")
    assert await known_to_the_next_turn(desk, root) == ["restart number 1"]


@pytest.mark.parametrize("play", ["trip_in_turn", "catch"])
async def test_lua_raises_in_the_turn(desk, play):
    desk.model.script(call("restart"))
    assert await known_to_the_next_turn(desk, await desk.ask(play)) == ["restart number 1"]


@pytest.mark.parametrize("play", ["hurried", "branch"])
async def test_time_runs_out_while_another_call_of_the_step_is_in_flight(desk, play):
    desk.model.script(Answer(calls=[("restart", {}), ("slow", {})]), Hold())
    restarted, slow = await known_to_the_next_turn(desk, await desk.ask(play))
    assert (restarted, "may or may not have taken effect" in slow) == ("restart number 1", True)


async def test_the_run_is_cancelled_while_the_next_question_waits_in_the_thread(desk):
    desk.model.script(call("restart"), hold := Hold(), "Yes.")
    root = await desk.send(events.mention("ask away"))
    await hold.reached()
    await desk.send(events.mention("ask again", thread_ts=root["event"]["ts"]))
    await desk.cancel_the("running")
    await desk.idle()
    assert desk.model.requests[-1].texts("tool") == ["restart number 1"]
    assert "an operator cancelled it" in desk.model.requests[-1].texts("assistant")[-1]


async def test_the_run_dies_on_waking_without_entering_the_turn(desk):
    desk.model.script(call("restart"), call("guarded"))
    root = await desk.ask("ask away")
    await desk.break_parked_runs()
    await desk.press(desk.slack.posts[-1], "Approve", events.USER)
    await desk.idle()
    restarted, guarded = await known_to_the_next_turn(desk, root)
    assert (restarted, "ended before this call was run" in guarded) == ("restart number 1", True)


async def test_a_turn_that_only_looked_and_waited_is_not_kept(desk):
    desk.model.script(call("look"), call("guarded"))
    root = await desk.ask("ask away")
    await desk.cancel_the("parked")
    assert await known_to_the_next_turn(desk, root) == []
