"""`runs cancel` ends a run wherever it is, with its child agents, and nothing else."""

import json

import pytest

from tests.support import slack_events as events
from tests.support.bot import eventually
from tests.support.model import Answer, Hold, call
from tests.support.slack import Fault
from tests.support.slack_office import card_in

pytestmark = pytest.mark.slow

CANCELLED = "Sorry, this was cancelled by an operator before I could finish."
CHILD = "builtin:moonbus.child"


async def test_a_parked_command_is_cancelled_with_no_worker_up_and_its_card_is_closed_later(desk):
    await desk.send(events.command("/bot confirm"))
    card = await card_in(desk.slack)
    await desk.idle()
    late_click = desk.click(card, "Approve", events.USER)
    await desk.worker.stop()
    (run,) = await desk.runs("--state", "parked")
    assert run["waits"] == [{"name": "slack.confirm", "subject": "Restart <!here> *api*?"}]
    assert (await desk.cancel_the("parked")).stdout == f"{run['id']} is cancelled\n"
    again = await desk.bot.moonbus("runs", "cancel", run["id"], check=False)
    assert (again.code, "is over already; its state is cancelled" in again.stderr) == (1, True)

    await desk.send(late_click)
    await desk.start_worker()
    await desk.idle()
    assert (desk.slack.posts, card.buttons, desk.slack.pinged) == ([card], {}, [])
    assert "Restart" in card.text and "cancelled by an operator" in card.text
    assert [note.text for note in desk.slack.whispers] == ["That request is no longer open."]
    assert await desk.bot.dead() == []


async def test_a_running_run_is_cut_off_and_the_other_handlers_and_the_thread_go_on(desk):
    desk.model.script(Answer("The beginning of it. " * 20 + "THE END", pause=Hold()))
    root = await desk.send(events.mention("ask away"))
    await desk.slack.until(lambda: any("beginning" in post.text for post in desk.slack.posts))
    await desk.send(events.mention("say", thread_ts=root["event"]["ts"]))
    assert "its worker stops it" in (await desk.cancel_the("running")).stdout
    await desk.idle()
    assert [post.text for post in desk.slack.posts] == [CANCELLED, "Said."]
    assert await desk.bot.stored(f"also:{root['event']['ts']}")
    assert await desk.states() == ["done", "cancelled"]


async def test_a_woken_run_that_waits_behind_another_is_listed_as_queued_and_never_goes_on(desk):
    root = await desk.ask("confirm")
    desk.model.script(hold := Hold("Late."))
    await desk.send(events.mention("ask away", thread_ts=root["event"]["ts"]))
    await hold.reached()
    await desk.press(card := await card_in(desk.slack), "Approve", events.USER)
    await eventually(lambda: desk.runs("--state", "queued"))
    await desk.cancel_the("queued")
    hold.release()
    await desk.idle()
    assert [post.text for post in desk.slack.posts[1:]] == ["Late."]
    assert "Approved by Alice" in card.text and "cancelled" in card.text


async def test_a_run_that_backs_off_is_cancelled_and_the_asker_is_told(desk):
    desk.slack.interfere = lambda call: Fault(status=503) if call.arguments.get("text") == "Said." else None
    root = await desk.send(events.mention("say"))
    (run,) = await eventually(lambda: desk.runs("--state", "interrupted"))
    await desk.bot.moonbus("runs", "cancel", run["id"])
    await desk.idle()
    assert [post.text for post in desk.slack.posts] == [CANCELLED]
    assert await desk.bot.stored(f"also:{root['event']['ts']}")


async def test_a_dead_or_unknown_run_cannot_be_cancelled(desk):
    await desk.ask("trip")
    (run,) = await desk.runs("--state", "dead")
    errors = [
        (await desk.bot.moonbus("runs", "cancel", id, check=False)).stderr for id in (run["id"], "nope")
    ]
    assert f"moonbus dead drop {await desk.letter()}" in errors[0]
    assert 'no unfinished or recent run has the id "nope"' in errors[1]


def delegating(seen):
    """The parent waits for a child, which asks for an approval."""
    if seen.prompt == "task":
        return call("guarded")
    if not seen.results:
        return call("spawn_agent", prompt="task")
    if "running" in seen.results[0]:
        return call("wait_for_done", id=json.loads(seen.results[0])["id"])
    return "Noted."


async def test_cancelling_a_parent_ends_its_child_and_closes_the_childs_card(desk):
    desk.model.default = delegating
    root = await desk.ask("ask away")
    (parent,) = [run for run in await desk.runs("--state", "parked") if run["handler"] != CHILD]
    assert [wait["name"] for wait in parent["waits"]] == ["agent.child"]
    await desk.bot.moonbus("runs", "cancel", parent["id"])
    await desk.idle()
    message, card = desk.slack.replies_to(root)
    assert (message.text, card.buttons) == (CANCELLED, {})
    assert len(await desk.runs("--state", "cancelled")) == 2


async def test_the_parent_of_a_cancelled_child_is_told_and_answers(desk):
    desk.model.default = delegating
    root = await desk.ask("ask away")
    (child,) = [run for run in await desk.runs("--state", "parked") if run["handler"] == CHILD]
    await desk.bot.moonbus("runs", "cancel", child["id"])
    await desk.idle()
    message, card = desk.slack.replies_to(root)
    assert (message.text, card.buttons) == ("Noted.", {})
    assert "an operator cancelled it" in desk.model.requests[-1].results[0]


async def test_a_child_that_dies_closes_its_card_in_its_parents_thread(desk):
    desk.model.default = delegating
    root = await desk.ask("ask away")
    (child,) = [run for run in await desk.runs("--state", "parked") if run["handler"] == CHILD]
    journal = desk.bot.key(f"journal:{child['id']}")
    await desk.bot.redis.hset(journal, "dismissed", '{"v":1,"t":1,"d":"another 0","r":null}')
    await desk.press(await card_in(desk.slack), "Approve", events.USER)
    await desk.idle()
    message, card = desk.slack.replies_to(root)
    assert (message.text, card.buttons, await desk.letter() in card.text) == ("Noted.", {}, True)
