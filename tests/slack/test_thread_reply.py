"""The shipped handler: whom it answers, and how the answer streams."""

import pytest

from tests.support.model import Answer, Hold, call, quota
from tests.support.slack import Fault
from tests.support.slack_events import (
    BOT_USER,
    CHANNEL,
    USER,
    bot_message,
    command,
    direct_message,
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
    await office.send(reply(asked, "<!subteam^S0DBA|@dba> can you look?"))
    await office.send(reply(asked, "<!here> the site is down"))
    await office.send(bot_message(f"<@{BOT_USER}> I am a bot too", **thread))
    await office.send(reply(await office.send(message("lunch?")), "yes"))
    (alert,) = await office.call("post", CHANNEL, "An alert")
    await office.send(message("looking", thread_ts=alert["ts"]))
    await office.idle()  # or the first turn would take the next line in
    await office.send(reply(asked, f"three, in <#{CHANNEL}|ops>, and I am <@{USER}>"))
    await office.idle()
    assert sorted(answers(slack)) == ["An alert", "Answer.", "Answer.", "Answer."]
    assert len(slack.replies_to(asked)) == 2


async def test_a_follow_up_sent_as_the_first_answer_goes_out_is_answered(office, slack, model):
    model.script("First.", "Second.")
    hold = slack.hold("chat.update")
    asked = await office.send(mention("one"))
    await hold.reached.wait()
    await office.send(reply(asked, "two"))
    hold.release()
    await office.idle()
    assert answers(slack) == ["First.", "Second."]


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


async def test_a_commands_thread_has_follow_ups_only_if_the_agent_answered_there(office, slack, model):
    model.script("One.", "Two.")
    for line in ("/bot once", "/bot ask why"):
        await office.send(command(line, response_url=slack.response_url()))
        await office.idle()
        await office.send(message("thanks", thread_ts=slack.posts[-1].ts))
        await office.idle()
    assert answers(slack) == ["Done.", "One.", "Two."]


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
        assert answers(office.slack) == ["Here."]
        assert office.model.requests[0].prompt.endswith("]\nask <@U0BOB>")
