"""The shipped handler: whom it answers, what it knows of the thread, and how the answer streams."""

import asyncio

import pytest

from tests.support.model import Answer, Hold, call, quota
from tests.support.slack import Fault
from tests.support.slack_events import (
    BOT_USER,
    CHANNEL,
    bot_message,
    delete,
    direct_message,
    edit,
    mention,
    message,
    reply,
)
from tests.support.slack_office import open_office


def answers(slack):
    return [post.text for post in slack.posts]


def heard_in(request):
    return "\n".join(request.texts("user"))


async def test_mentions_direct_messages_and_follow_ups_are_answered_and_nothing_else(office, slack, model):
    model.default = "Answer."
    asked = await office.send(mention("one"))
    thread = {"thread_ts": asked["event"]["ts"]}
    await office.send(direct_message("two"))
    await office.send(reply(asked, "<@U0BOB> what do you think?"))
    await office.send(bot_message(f"<@{BOT_USER}> I am a bot too", **thread))
    await office.send(reply(await office.send(message("lunch?")), "yes"))
    (alert,) = await office.call("post", CHANNEL, "An alert")
    await office.send(message("looking", thread_ts=alert["ts"]))
    await office.send(reply(asked, "three"))
    await office.idle()
    assert sorted(answers(slack)) == ["An alert", "Answer.", "Answer.", "Answer."]
    assert len(slack.replies_to(asked)) == 2


async def test_a_follow_up_sent_during_the_first_answer_is_answered(office, slack, model):
    model.script("First.", "Second.")
    hold = slack.hold("chat.postMessage")
    asked = await office.send(mention("one"))
    await hold.reached.wait()
    await office.send(reply(asked, "two"))
    hold.release()
    await office.idle()
    assert answers(slack) == ["First.", "Second."]


async def test_a_long_thread_is_fetched_once_and_later_talk_still_reaches_the_model(office, slack, model):
    model.default = "Noted."
    root = slack.add(message("the database is slow"))
    for n in range(200):
        slack.add(reply(root, f"old-{n}.", user="U0BOB"))
    for n in range(10):
        await office.send(reply(root, f"<@U0BOB> aside-{n}.", user="U0CAROL"))
        await office.send(mention(f"turn {n}", thread_ts=root["event"]["ts"]))
        await office.idle()
    assert len(slack.calls["conversations.replies"]) == 1
    heard = heard_in(model.requests[-1])
    assert all(heard.count(f"Bob: old-{n}.") == 1 for n in range(200))
    assert all(heard.count(f"Carol: @Bob aside-{n}.") == 1 for n in range(10))
    assert "Thinking" not in heard


async def test_edits_deletes_and_the_bots_other_posts_between_turns_are_taken_in(office, slack, model):
    model.default = "Noted."
    asked = await office.send(mention("watch this"))
    await office.idle()
    await office.send(edit(await office.send(reply(asked, "<@U0BOB> it is db1")), "<@U0BOB> it is db2"))
    await office.send(delete(await office.send(reply(asked, "<@U0BOB> the password is hunter2"))))
    await office.call("reply", asked["event"], "The deploy finished")
    await office.send(reply(asked, "so?"))
    await office.idle()
    heard = heard_in(model.requests[-1])
    assert [word in heard for word in ("db1", "db2", "hunter2", "deploy finished")] == [
        False,
        True,
        False,
        True,
    ]
    assert not slack.calls["conversations.replies"]


async def test_it_answers_when_slack_has_only_posting_to_offer(office, slack, model):
    model.script("Here.")
    slack.interfere = lambda call: None if call.method == "chat.postMessage" else Fault("unknown_method")
    await office.send(mention("ask <@U0NEW>", thread_ts="1700000000.000100"))
    await office.idle()
    assert answers(slack)[-1] == "Here."
    assert "<@U0NEW>" in heard_in(model.requests[0])


async def test_the_answer_shows_life_then_the_tool_then_grows(office, slack, model):
    mid_answer = Hold()
    after_tool = Hold(Answer("The first half and the second half.", pause=mid_answer))
    model.script(call("look"), after_tool)
    await office.send(mention("look"))
    await slack.until(lambda: slack.posts and "`look`" in slack.posts[0].text)
    after_tool.release()
    await slack.until(lambda: slack.posts[0].text.startswith("The first"))
    mid_answer.release()
    await office.idle()
    (post,) = slack.posts
    assert (post.versions[0], post.text) == ("_Thinking…_", "The first half and the second half.")
    assert len(post.versions) >= 4


async def test_a_long_streamed_answer_loses_nothing(office, slack, model):
    lines = [f"line{n:04} <!here>" for n in range(800)]
    model.script("```\n" + "\n".join(lines) + "\n```")
    await office.send(mention("dump"))
    await office.idle()
    assert all(text.startswith("```\n") and text.endswith("\n```") for text in answers(slack))
    assert [line for text in answers(slack) for line in text.split("\n")[1:-1]] == lines
    assert (slack.pinged, slack.refused) == ([], [])


async def test_only_the_askers_stop_ends_the_turn_and_it_gets_no_answer(office, slack, model):
    first = Hold("Unstopped.")
    model.script(first, Hold("never"))
    asked = await office.send(mention("one"))
    await model.received(1)
    await office.send(reply(asked, "stop", user="U0BOB"))
    await asyncio.sleep(0.6)  # two polls for a stop
    first.release()
    await office.send(reply(asked, "two"))
    await model.received(2)
    await office.send(reply(asked, "Stop!"))
    await office.idle()
    model.script("Again.")
    await office.send(reply(asked, "three"))
    await office.idle()
    assert answers(slack) == ["Unstopped.", "_Stopped._", "Again."]


async def test_an_answer_whose_message_was_deleted_is_posted_anew(office, slack, model):
    model.script(hold := Hold("Still here."))
    asked = await office.send(mention("one"))
    slack.remove((await slack.posted(1))[0])
    hold.release()
    await office.idle()
    assert [post.text for post in slack.replies_to(asked)] == ["Still here."]


async def test_a_failure_is_said_in_the_thread(office, slack, model):
    model.script(quota())
    await office.send(mention("one"))
    await office.idle()
    (text,) = answers(slack)
    assert text.startswith("Sorry, I could not answer")


@pytest.mark.slow
async def test_a_name_that_slack_is_slow_to_give_does_not_hold_the_answer_up(tmp_path, redis_server):
    async with open_office(tmp_path, redis_server) as office:  # its worker gives names up for a minute
        office.model.script("Here.")
        office.slack.hold("users.info")
        await office.send(mention("ask <@U0BOB>"))
        await office.idle()
        assert (answers(office.slack), office.model.requests[0].prompt) == (["Here."], "ask <@U0BOB>")
