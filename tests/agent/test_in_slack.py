"""The agent in a Slack thread: what it takes in, what it shows, stopping it, and approvals."""

from tests.support import slack_events as events
from tests.support.model import Answer, Fault, Hold, call

CONFIG = """
[profiles.default]
tools = { orchestration = true }
budgets = { per_channel_per_day = 1_000_000 }
"""
FILES = {
    "reply.lua": """
        bus.on("slack.mention", function(event)
          local response = agent.ask(event.thread_ts, event.text, { thread = event, reply_to = event,
            timeout = 60 })
          bus.sleep(0.01) -- so that every turn is also replayed
          slack.reply(event, "ended: " .. (response and response.stop_reason or "badly"))
        end)
        agent.tool { name = "restart", approval = true, parameters = { service = { type = "string" } },
          run = function(args, call) return args.service .. " " .. store.incr(call.event.id) end }
        agent.tool { name = "ponder", read_only = true, run = function() return agent.ask(nil, "slow") end }
        agent.tool { name = "hurried", approval = { timeout = 0.1 }, run = function() return "ran" end }
        _G["lua-input"] = function(ctx)
          return { service = ctx.parameters.service and "prod-" .. ctx.parameters.service }
        end
    """
}


async def say(rig, payload):
    await rig.deliver(rig.slack.add(payload))
    return payload


def mention_under(root, text, **fields):
    return events.mention(text, thread_ts=root["event"]["ts"], **fields)


async def ended(rig, root, turns=1):
    def endings():
        return [each.text for each in rig.slack.replies_to(root) if each.text.startswith("ended")]

    await rig.slack.until(lambda: len(endings()) >= turns)
    return endings()[-1].removeprefix("ended: ")


async def decide(rig, label):
    card = await rig.slack.until(lambda: next((post for post in rig.slack.posts if post.buttons), None))
    text, button = card.text, card.buttons[label]
    await rig.deliver(events.click(button["action_id"], button["value"], {**card.raw, "ts": card.ts}))
    return text


async def test_each_message_of_a_thread_is_taken_in_once_and_the_thread_is_fetched_once(rig):
    root = rig.slack.add(events.own_message("Alert: disk full on db1"))
    rig.slack.add(events.reply(root, "looking\nAlice: not really", user="U0BOB"))
    rig.model.default = lambda seen: f"**Answer** number{len(rig.model.requests)}"
    for turn in range(1, 11):
        await say(rig, events.reply(root, f"remark{turn}.", user="U0CAROL"))
        await say(rig, mention_under(root, f"question{turn}?"))
        await ended(rig, root, turn)

    last = rig.model.requests[-1]
    assert (
        last.texts("user")[0]
        .partition("\n")[2]
        .startswith(
            "[Messages in the Slack thread]\nyou: Alert: disk full on db1\n"
            "Bob: looking\n  Alice: not really\nCarol: remark1."
        )
    )
    assert last.prompt.endswith("[Alice now says]\n\nquestion10?")
    whole = "".join(message["text"] for message in last.messages)
    assert {
        whole.count(each) for n in range(1, 10) for each in (f"remark{n}.", f"question{n}?", f"number{n}")
    } == {1}
    assert len(rig.slack.calls["conversations.replies"]) == 1


async def test_a_mention_that_waits_its_turn_is_not_taken_in_early(rig):
    root = rig.slack.add(events.message("root"))
    first, second = (rig.slack.add(mention_under(root, text)) for text in ("first", "second"))
    rig.model.default = "ok"
    await rig.deliver(first)
    await rig.deliver(second)
    await ended(rig, root, 2)
    assert "second" not in rig.model.requests[0].prompt
    assert "first" not in rig.model.requests[1].prompt


async def test_a_failure_is_shown_in_the_place_of_the_answer(rig):
    rig.model.script(Fault(400, "no such model"))
    root = await say(rig, events.mention("hi"))
    assert await ended(rig, root) == "badly"
    assert "no such model" in rig.slack.replies_to(root)[0].text


async def test_a_spent_budget_is_shown_in_the_thread(rig):
    rig.model.script(Answer("dear", input_tokens=1_000_000))
    root = await say(rig, events.mention("hi", channel="C0SPENT"))
    await ended(rig, root)
    await say(rig, mention_under(root, "more", channel="C0SPENT"))
    await ended(rig, root, 2)
    assert "daily budget of 1,000,000 tokens is used up" in rig.slack.replies_to(root)[2].text


async def test_stop_cancels_the_turn_and_keeps_what_was_written(rig):
    rig.model.script(Answer("The beginning of it. " * 20 + "THE END", pause=Hold()))
    root = await say(rig, events.mention("go on"))
    await rig.slack.until(lambda: any("beginning" in post.text for post in rig.slack.posts))
    await say(rig, events.reply(root, "stop"))
    assert await ended(rig, root) == "cancelled"
    shown = rig.slack.replies_to(root)[0].text
    assert "beginning" in shown and "Stopped" in shown and "THE END" not in shown
    assert len(rig.model.requests) == 1


async def test_stop_cuts_a_read_only_tool_off_and_the_next_turn_works(rig):
    rig.model.script(call("ponder"), hold := Hold(), "fine")
    root = await say(rig, events.mention("go on"))
    await hold.reached()
    await say(rig, events.reply(root, "stop"))
    assert await ended(rig, root) == "cancelled"
    await say(rig, mention_under(root, "again"))
    assert await ended(rig, root, 2) == "end_turn"
    assert "stopped the turn" in rig.model.requests[-1].texts("tool")[0]


async def test_an_approval_is_for_the_filtered_arguments_and_the_tool_runs_once(rig):
    rig.model.script(call("restart", service="api"), "done")
    root = await say(rig, events.mention("restart it"))
    assert "prod-api" in await decide(rig, "Approve")
    await ended(rig, root)
    assert rig.model.requests[1].results == ["prod-api 1"]


async def test_a_denial_and_a_timeout_reach_the_model_as_results(rig):
    rig.model.script(call("restart", service="api"), call("hurried"), "I could not")
    root = await say(rig, events.mention("restart it"))
    await decide(rig, "Deny")
    assert await ended(rig, root) == "end_turn"
    denied, late = rig.model.requests[2].texts("tool")
    assert "denied by U0ALICE" in denied and "timed out" in late


async def test_the_approval_of_a_child_goes_to_the_thread_and_the_person_that_asked(rig):
    def answer(seen):
        if seen.texts("user")[0] == "task":
            return seen.results[0] if seen.results else call("restart", service="db")
        if not seen.results:
            return call("spawn_agent", prompt="task")
        return (
            call("wait_for_done", id=seen.results[0].split('"')[3])
            if '"id"' in seen.results[0]
            else seen.results[0]
        )

    rig.model.default = answer
    root = await say(rig, events.mention("delegate"))
    await decide(rig, "Approve")
    await ended(rig, root)
    assert rig.slack.replies_to(root)[0].text == "prod-db 1"
