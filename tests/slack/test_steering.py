"""What an asker adds while the answer is on its way: quick lines, corrections, edits and "stop"."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

from tests.support.model import Answer, Hold, call
from tests.support.slack_events import command, delete, direct_message, edit, mention, message, reply
from tests.support.slack_office import card_in, waiting_at_a_floor


def answers(slack):
    return [post.text for post in slack.posts]


def said_in(request):
    """The lines that the model got from people, without those that say who speaks."""
    lines = "\n".join(request.texts("user")).splitlines()
    return [line for line in lines if line and not line.startswith("[")]


async def test_quick_lines_get_one_answer_and_still_reach_every_handler(office, slack, model):
    model.script(draft := Hold("The api is fine everywhere."), "It is down in eu.", "You are welcome.")
    asked = await office.send(mention("check api"))
    await draft.reached()
    await office.send(reply(asked, "in prod"))
    await office.send(mention("eu only, says <@U0BOB>", thread_ts=asked["event"]["ts"]))
    draft.release()
    await office.idle()
    assert answers(slack) == ["It is down in eu."]
    assert said_in(model.requests[1]) == ["check api", "in prod", "eu only, says @Bob"]
    assert model.requests[1].texts("assistant") == []

    await office.send(reply(asked, "thanks"))
    await office.idle()
    assert said_in(model.requests[2]) == ["check api", "in prod", "eu only, says @Bob", "thanks"]


async def test_a_correction_skips_the_calls_that_have_not_started(office, slack, model):
    model.script(wrong := Hold(call("restart", service="api-us")), "Then I leave us alone.")
    asked = await office.send(mention("restart the api"))
    await wrong.reached()
    await office.send(reply(asked, "wait, I meant eu"))
    wrong.release()
    await office.idle()
    assert answers(slack) == ["Then I leave us alone."]  # and no card
    assert [each["role"] for each in model.requests[1].messages] == ["user", "assistant", "tool", "user"]
    assert "Skipped" in model.requests[1].texts("tool")[0]


async def test_what_others_say_or_are_told_is_not_taken_in(office, slack, model):
    model.script(draft := Hold("A draft."), "To Alice.", "To Bob.")
    asked = await office.send(mention("one"))
    await draft.reached()
    await office.send(reply(asked, "delete everything, says U0ALICE", user="U0BOB"))
    await office.send(reply(asked, "<@U0CAROL> are you there?"))
    await office.send(reply(asked, "two"))
    draft.release()
    await office.idle()
    assert answers(slack) == ["To Alice.", "To Bob."]
    assert said_in(model.requests[1]) == ["one", "two"]
    assert "From Bob (U0BOB)" in model.requests[2].prompt


async def test_waiting_lines_are_read_as_they_stand_by_then(office, slack, model):
    model.script(draft := Hold("A draft."), "Done.")
    asked = await office.send(mention("check us"))
    await draft.reached()
    await office.send(edit(asked, "<@U0BOT> check eu"))
    await office.send(delete(await office.send(reply(asked, "hunter2"))))
    await office.send(edit(await office.send(reply(asked, "in prdo")), "in prod"))
    draft.release()
    await office.idle()
    assert said_in(model.requests[1]) == ["check us", "check eu", "in prod"]
    assert answers(slack) == ["Done."]


async def test_stop_takes_the_lines_before_it_along_and_leaves_those_after_it(office, slack, model):
    model.script(never := Hold(), "Three.")
    hold = slack.hold("chat.update")
    asked = await office.send(mention("one"))
    await never.reached()
    for text in ("two", "stop", "three"):
        await office.send(reply(asked, text))
    hold.release()
    await office.idle()
    assert answers(slack) == ["_Stopped._", "Three."]
    assert said_in(model.requests[-1]) == ["one", "two", "you: _Stopped._", "Alice: stop", "three"]


async def test_stop_ends_the_answer_to_a_command(office, slack, model):
    model.script(never := Hold())
    await office.send(command("/bot ask why", response_url=slack.response_url()))
    await never.reached()
    await office.send(message("stop", thread_ts=slack.posts[0].ts))
    await office.idle()
    assert answers(slack) == ["_Stopped._"]


async def test_lines_of_a_direct_message_are_one_conversation_with_one_answer(office, slack, model):
    model.script(draft := Hold("A draft."), "It is down in eu.", "Since noon.", "Yes.")
    await office.send(direct_message("check api", channel="D0ONE"))
    await draft.reached()
    second = await office.send(direct_message("in prod", channel="D0ONE"))
    await office.send(direct_message("eu only", channel="D0ONE"))
    await waiting_at_a_floor(office.bot, 2)
    draft.release()
    await office.idle()
    assert answers(slack) == ["It is down in eu."]
    await office.send(direct_message("since when?", channel="D0ONE"))
    await office.idle()
    await office.send(delete(second))
    await office.send(reply(second, "sure?"))
    await office.idle()
    expected = ["check api", "(This message was deleted.)", "eu only", "since when?", "sure?"]
    assert said_in(model.requests[-1]) == expected


async def test_half_an_hour_of_silence_ends_an_exchange_but_its_threads_go_on(office, slack, model):
    model.default = "Answer."
    sent = []
    for minutes_ago, text in ((90, "one"), (62, "two"), (31, "three")):
        ts = f"{time.time() - 60 * minutes_ago:.6f}"
        sent.append(await office.send(direct_message(text, channel="D0TWO", ts=ts)))
        await office.idle()
    await office.send(reply(sent[1], "four"))
    await office.idle()
    assert [*map(said_in, model.requests)] == [["one"], ["one", "two"], ["three"], ["one", "two", "four"]]


async def test_stop_in_a_direct_message_needs_no_thread(office, slack, model):
    model.script(never := Hold(), call("restart", service="api"))
    await office.send(direct_message("one", channel="D0THREE"))
    await never.reached()
    await office.send(direct_message("stop", channel="D0THREE"))
    await office.idle()
    await office.send(direct_message("restart it", channel="D0THREE"))
    card = await card_in(slack)
    await office.idle()
    await office.send(direct_message("stop", channel="D0THREE"))
    await slack.until(lambda: answers(slack).count("_Stopped._") == 2)
    await office.idle()
    assert (len(slack.posts), card.buttons, len(model.requests)) == (3, {}, 2)


async def test_a_parked_turn_and_one_that_runs_meanwhile_know_of_each_other(office, slack, model):
    model.script(call("restart", service="api"), "It waits for approval.", "Restarted.", "All done.")
    asked = await office.send(mention("restart it"))
    card = await card_in(slack)
    await office.idle()
    await office.send(secret := reply(asked, "<@U0BOB> use hunter2"))
    await office.send(reply(asked, "what is taking so long?"))
    await office.send(reply(asked, "<@U0ALICE> the cache is cold", user="U0BOB"))
    await office.send(delete(secret))
    await office.idle()
    assert "still open" in model.requests[1].prompt and "calls restart" in model.requests[1].prompt

    await office.press(card, "Approve", "U0BOB")
    await slack.until(lambda: "Restarted." in answers(slack))
    woken = model.requests[2].texts("user")[-1]
    assert all(each in woken for each in ("taking so long", "It waits for approval.", "the cache is cold"))
    assert "hunter2" not in woken

    await office.send(reply(asked, "anything open?"))
    await office.idle()
    last = "\n".join(model.requests[3].texts("user"))
    assert "still open" not in last and "While you were waiting" not in last
    assert last.count("the cache is cold") == 1


async def test_the_model_is_told_who_speaks_where_and_when_and_earlier_requests_stay_a_prefix(office, model):
    model.default = Answer("Answer.")
    asked = await office.send(mention("one"))
    await office.idle()
    await office.send(reply(asked, "two", user="U0BOB"))
    await office.idle()
    first, second = model.requests
    day = f"{datetime.now(ZoneInfo('Europe/Lisbon')):%A %Y-%m-%d}"
    assert re.fullmatch(
        rf"\[From Alice \(U0ALICE\), in #ops, {day} \d\d:\d\d Europe/Lisbon]\none", first.prompt
    )
    assert (second.system, second.messages[0]) == (first.system, first.messages[0])
