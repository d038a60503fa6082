"""The copy of a thread from which the model learns what was said."""

import pytest

from tests.support.slack_events import (
    delete,
    edit,
    mention,
    message,
    reply,
    thread_of,
)


def heard_in(request):
    return "\n".join(request.texts("user"))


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


async def test_another_conversation_in_the_thread_reads_the_bots_messages_as_edited(office, slack, model):
    model.script("It is the disk.", "Summed up.")
    asked = await office.send(mention("what is it?"))
    await office.idle()
    (status,) = await office.call("reply", asked["event"], "Status: firing")
    await office.call("update", status, "Status: resolved")
    await office.send(reply(asked, "<@U0BOB> sum up"))
    await office.idle()
    heard = heard_in(model.requests[-1])
    assert [words in heard for words in ("It is the disk.", "firing", "resolved")] == [True, False, True]
    assert not slack.calls["conversations.replies"]


@pytest.mark.parametrize("how", ["in Lua", pytest.param("by command", marks=pytest.mark.slow)])
async def test_forgetting_a_conversation_deletes_the_copy_of_its_thread(office, model, how):
    model.default = "Noted."
    asked = await office.send(mention("the password is hunter2"))
    await office.send(reply(asked, "<@U0BOB> sum up"))
    await office.idle()
    copy = office.bot.key(f"slack:transcript:{thread_of(asked)}")
    assert await office.bot.redis.exists(copy)
    if how == "in Lua":
        await office.bot.send("test.forget", text=f"summary:{thread_of(asked)}")
        await office.idle()
    else:
        await office.bot.moonbus("history", "forget", thread_of(asked))
    assert not await office.bot.redis.exists(copy)
