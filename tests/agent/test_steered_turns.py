"""Steered turns that are killed, die or fail; the option `context`; and the records that all this keeps."""

import json
from itertools import product
from pathlib import Path

import pytest

from tests.agent import test_kill_points as kill_points
from tests.support import slack_events
from tests.support.bot import eventually
from tests.support.model import Hold, call, quota
from worker.core.event import Event

WRITES = 40
ENV, CONFIG = kill_points.ENV, kill_points.CONFIG
FILES = kill_points.FILES | {
    "lines.lua": """
        local function answer(event)
          local options = { steer = true, tools = { "count", "restart" } }
          if event.text == "die" then
            options.stop_when = function() error("a fault") end
          end
          local response, _, code = agent.ask(event.conversation, event.text, options)
          store.push("ends:" .. event.conversation, response and response.stop_reason or code, { ttl = 600 })
        end
        bus.on("slack.message", answer)
        bus.on("slack.mention", answer)
    """
}


def line(thread, text):
    fields = {"user": "U0ALICE", "channel": "C0OPS", "ts": slack_events.new_ts(), "text": text}
    return Event("slack.message", thread, {}, fields, f"{thread}-{text}")


async def ends(rig, conversation, count):
    async def all_of_them():
        found = await rig.value(f'store.list("ends:{conversation}")')
        return len(found) >= count and found

    return await eventually(all_of_them)


async def direct(rig, text, channel):
    await rig.deliver(payload := slack_events.direct_message(text, channel=channel))
    return slack_events.thread_of(payload)


@pytest.mark.slow
async def test_a_steered_turn_killed_at_any_point_takes_each_line_in_once(rig):
    async def answer(seen):
        name, *added = "\n\n".join(seen.texts("user")).split("\n\n")
        if not added:
            await rig.publish(line(name, "eu"))
            return call("restart", name=f"{name}-us")
        if len(seen.texts("tool")) == 1:
            return call("count")
        if added == ["eu"]:
            await rig.publish(line(name, "thanks"))
        return f"after {added}"

    rig.model.default = answer
    names = [f"halt-{point}-{side}" for point, side in product(range(WRITES), ("before", "after"))]
    for name in names:
        await rig.publish(line(name, name))
    await kill_points.all_held_or_over(rig)
    assert WRITES < len(kill_points.lines(rig.folder / "halted")) < len(names)
    rig.bot.write("killed", "")
    await rig.crash()
    await rig.bot.idle()

    assert kill_points.lines(rig.folder / "restarted") == []
    for name in names:
        assert await ends(rig, name, 3) == ["end_turn", "merged", "merged"], name
        history = await rig.value(f'agent.history("{name}")')
        assert [each["text"] for each in history if each["role"] == "user"] == [name, "eu", "thanks"], name
        assert (history[-1]["text"], await rig.bot.stored(name)) == ("after ['eu', 'thanks']", 1), name


@pytest.mark.slow
async def test_lines_of_a_direct_message_wait_for_a_turn_whose_worker_was_killed(rig):
    rig.model.script(first := Hold(), second := Hold("A draft."), "Both.")
    conversation = await direct(rig, "one", "D0KILLED")
    await first.reached()
    await direct(rig, "two", "D0KILLED")
    await rig.crash()
    await second.reached()
    second.release()
    assert sorted(await ends(rig, conversation, 2)) == ["end_turn", "merged"]
    assert rig.model.requests[-1].prompt == "one\n\ntwo"


async def test_a_line_that_waited_for_a_turn_that_failed_gets_its_own(rig):
    rig.model.script(first := Hold(quota()), "To the second.")
    conversation = await direct(rig, "one", "D0FAILED")
    await first.reached()
    await direct(rig, "two", "D0FAILED")
    first.release()
    assert sorted(await ends(rig, conversation, 2)) == ["end_turn", "quota"]


async def test_a_run_that_dies_keeps_what_it_changed_after_a_correction(rig):
    rig.model.script(draft := Hold("A draft."), call("count"))
    await rig.publish(line("dying", "die"))
    await draft.reached()
    await rig.publish(line("dying", "count it"))
    draft.release()
    assert await ends(rig, "dying", 1) == ["merged"]
    history = await rig.value('agent.history("dying")')
    assert [each["text"] for each in history][:4] == ["die", "count it", "", "1"]
    await rig.command("dead", "drop", "--all")


async def test_the_last_step_leaves_a_line_to_its_own_turn(rig):
    rig.model.script(only := Hold("First."), "Second.")
    run = await rig.start(
        'agent.ask("last", "one", { steer = true, max_steps = 1 })', thread="last", user="U0ALICE"
    )
    await only.reached()
    await rig.publish(line("last", "two"))
    only.release()
    assert ((await run())[0]["text"], await ends(rig, "last", 1)) == ("First.", ["end_turn"])


async def test_context_is_read_in_every_step_of_its_turn_and_is_not_stored(rig):
    rig.model.script(call("count"), "One.", "Two.")
    await rig.ask('{ context = "The database is called db-7." }', id="context")
    await rig.ask(id="context")
    *own, later = (seen.texts("user") for seen in rig.model.requests)
    assert own == [["The database is called db-7.\n\nquestion"]] * 2
    assert later == ["question", "question"] and "db-7" not in await rig.dump()


async def test_stored_quotes_and_amendments_are_still_read(rig):
    golden = json.loads((Path(__file__).parents[1] / "golden" / "conversation-quotes-v1.json").read_text())
    history, about = rig.key("history:golden"), rig.key("conversation:golden")
    await rig.redis.rpush(history, json.dumps(golden["turn"]))
    await rig.redis.hset(about, mapping=golden["conversation"])
    rig.model.script("Noted.")
    await rig.ask(id="golden")
    assert rig.model.requests[0].texts("user")[0] == golden["as_sent"]
