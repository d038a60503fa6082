"""A run that dies leaves nothing open in Slack, whoever asked is told, and a retry can still end well."""

import json

import pytest

from tests.support import slack_events as events
from tests.support.bot import eventually
from tests.support.model import Hold, call
from tests.support.slack import Fault
from tests.support.slack_office import card_in

pytestmark = pytest.mark.slow

CHANGES = {
    "differs": ("local chosen =", 'store.get("new") local chosen ='),
    "ends early": ("local chosen =", "local chosen = nil and"),
    "raises": ("local chosen =", "trip() local chosen ="),
    "meets a limit": ("local chosen =", "while true do end local chosen ="),
    "is missing": ('bus.on("slack.mention", play)', ""),
}
AGE_THE_BACKOFFS = """
for _, name in ipairs(redis.call("HKEYS", KEYS[1])) do
  local job = cjson.decode(redis.call("HGET", KEYS[1], name))
  job.failures = "66"
  redis.call("HSET", KEYS[1], name, cjson.encode(job))
end
"""


async def park_on_a_card(desk):
    """Returns the mention, the unfinished message and the card."""
    desk.model.script(call("guarded"))
    root = await desk.ask("ask away")
    return root, *desk.slack.replies_to(root)


@pytest.mark.parametrize("replay", CHANGES)
async def test_a_run_that_dies_on_waking_says_so_in_its_message_and_its_card_and_is_listed_as_dead(
    desk, replay
):
    root, thinking, card = await park_on_a_card(desk)
    await desk.deploy(*CHANGES[replay], revoke=True)
    await desk.press(card, "Approve", events.USER)
    letter = await desk.letter()
    await desk.idle()

    assert desk.slack.replies_to(root) == [thinking, card] and desk.slack.whispers == []
    assert all("failed" in post.text and letter in post.text for post in (thinking, card))
    assert not card.buttons and "May I run" in card.text and "Approved by Alice" in card.text
    assert await desk.states() == ["dead"]
    assert await desk.bot.stored(f"failed:{letter}") == "main.lua:slack.mention"


async def die_with_an_open_card(desk):
    """The run is woken without a click, as by another of its branches."""
    await desk.break_parked_runs()
    (timer,) = await desk.bot.redis.zrange(desk.bot.key("timers"), 0, -1)
    await desk.bot.redis.zadd(desk.bot.key("timers"), {timer: 0})
    return await desk.letter()


async def test_a_late_click_never_counts_and_a_retry_asks_again_and_ends_well(desk):
    root, thinking, card = await park_on_a_card(desk)
    late_click = desk.click(card, "Approve", events.USER)
    letter = await die_with_an_open_card(desk)
    await desk.idle()
    assert not card.buttons and letter in card.text
    await desk.send(late_click)
    await desk.idle()

    await desk.deploy()
    await desk.bot.moonbus("dead", "retry", letter)
    new_card = await card_in(desk.slack)
    await desk.send(late_click | {"trigger_id": "another"})
    await desk.idle()
    assert [note.text for note in desk.slack.whispers] == ["That request is no longer open."] * 2
    assert (await desk.states(), await desk.bot.stored("guarded")) == (["parked"], None)

    desk.model.script("All done.")
    await desk.press(new_card, "Approve", events.USER)
    await desk.idle()
    assert desk.slack.replies_to(root) == [thinking, card, new_card]
    assert (thinking.text, await desk.bot.stored("guarded")) == ("All done.", 1)
    assert await desk.states() == ["done"]


async def test_a_message_that_said_failed_gets_its_answer_after_a_retry(desk):
    desk.model.script(call("restart"), "All done.")
    root = await desk.ask("trip_in_turn")
    (message,) = desk.slack.replies_to(root)
    letter = await desk.letter()
    assert letter in message.text

    await desk.mend()
    await desk.bot.moonbus("dead", "retry", letter)
    await desk.idle()
    assert (message.text, await desk.bot.stored("restarts")) == ("All done.", 1)
    history = (await desk.bot.moonbus("history", "show", events.thread_of(root), "--json")).json()
    assert [each["text"] for each in history] == ["trip_in_turn", "", "restart number 1", "All done."]


async def test_whoever_asked_is_told_the_letters_id_and_nothing_of_the_error(desk):
    slack = desk.slack
    mentioned, direct = await desk.ask("trip"), await desk.send(events.direct_message("trip"))
    answered = await desk.ask("say")
    await desk.send(events.reply(answered, "trip"))
    with_button = slack.add(events.own_message("Press it"))
    await desk.send(events.click("mine", "1", with_button["event"], user="U0BOB"))
    await desk.send(events.command("/bot trip", response_url=slack.response_url()))
    await desk.send(events.command("/bot start", user="U0CAROL"))
    await desk.idle()

    (started,) = [post for post in slack.posts if post.text == "Starting…"]
    notices = [slack.replies_to(root)[-1] for root in (mentioned, direct, answered, with_button, started)]
    texts = [notice.text for notice in (*notices, *slack.whispers)]
    letters = [letter["id"] for letter in await desk.bot.dead()]
    assert sorted(text.rstrip(".").rpartition(" ")[2] for text in texts) == sorted(letters)
    assert (len(letters), "hunter2" in "".join(texts)) == (6, False)
    assert (len(slack.pinged), "U0BOB" in str(slack.pinged), "U0CAROL" in str(slack.pinged)) == (
        2,
        True,
        True,
    )


async def test_people_who_merely_chat_are_told_nothing_and_a_thread_gets_one_public_notice(desk):
    chat = await desk.send(events.message("trip"))
    await desk.send(events.reply(chat, "trip again"))
    await desk.idle()
    assert (len(await desk.bot.dead()), desk.slack.posts, desk.slack.whispers) == (2, [], [])

    for _ in range(4):
        await desk.ask("trip", under=chat)
    assert (len(desk.slack.posts), len(desk.slack.whispers)) == (1, 3)


async def test_the_asker_is_told_anew_if_the_unfinished_message_was_deleted(desk):
    root, thinking, card = await park_on_a_card(desk)
    desk.slack.remove(thinking)
    desk.slack.remove(card)
    letter = await die_with_an_open_card(desk)
    await desk.idle()
    assert [letter in post.text for post in desk.slack.replies_to(root)] == [True]
    desk.slack.refused.clear()


async def test_a_card_that_cannot_be_read_back_still_loses_its_buttons(desk):
    await desk.ask("confirm")
    desk.slack.fail("conversations.replies", Fault("missing_scope"))
    letter = await die_with_an_open_card(desk)
    await desk.idle()
    (card,) = desk.slack.posts
    assert not card.buttons and letter in card.text and desk.slack.pinged == []


async def test_a_slack_outage_holds_up_neither_the_thread_nor_run_failed_and_a_drop_loses_no_notice(desk):
    root, thinking, card = await park_on_a_card(desk)
    late_click = desk.click(card, "Approve", events.USER)
    desk.slack.interfere = lambda call: None if call.method == "respond" else Fault(status=503)
    letter = await die_with_an_open_card(desk)
    later = await desk.send(events.mention("idle talk", thread_ts=root["event"]["ts"]))
    await eventually(lambda: desk.bot.stored(f"also:{later['event']['ts']}"))
    assert await desk.bot.stored(f"failed:{letter}") and card.buttons
    await desk.bot.moonbus("dead", "drop", letter)
    await desk.send(late_click)

    desk.slack.interfere = lambda call: None
    await desk.idle()
    assert [letter in post.text for post in (thinking, card)] == [True, True] and not card.buttons
    assert [note.text for note in desk.slack.whispers] == ["That request is no longer open."]
    assert "dropped" in await desk.states()


async def test_a_retry_waits_for_the_tidying_so_that_the_answer_has_the_last_word(desk):
    desk.model.script(call("look"), "All done.")

    def refuse_the_notice(call):
        return Fault(status=503) if "dead letter" in call.arguments.get("text", "") else None

    desk.slack.interfere = refuse_the_notice
    await desk.send(events.mention("trip_in_turn"))
    letter = await desk.letter()
    await desk.mend()
    await desk.bot.moonbus("dead", "retry", letter)

    async def is_waiting():
        return await desk.states() == ["interrupted"]

    await eventually(is_waiting)
    desk.slack.interfere = lambda call: None
    await desk.idle()
    (message,) = desk.slack.posts
    assert (letter in message.versions[-2], message.text) == (True, "All done.")


async def test_the_notice_is_posted_once_though_its_worker_is_killed(desk):
    hold = desk.slack.hold("chat.postMessage", took_effect=True)
    await desk.send(events.mention("trip"))
    await hold.reached.wait()
    await desk.worker.kill()
    await desk.start_worker()
    await desk.idle()
    assert [await desk.letter() in post.text for post in desk.slack.posts] == [True]


async def test_a_poison_event_ends_a_message_whose_post_was_in_doubt(desk):
    bot, hold = desk.bot, desk.slack.hold("chat.postMessage", took_effect=True)
    await desk.send(events.mention("ask away"))
    await hold.reached.wait()
    await desk.worker.kill()
    ((entry, _),) = await bot.redis.xrange(bot.key("events:urgent"))
    await bot.redis.xclaim(bot.key("events:urgent"), "workers", "gone", 0, [entry], retrycount=5, idle=60_000)
    assert await desk.states() == ["interrupted"]
    await desk.start_worker()
    await desk.idle()
    (letter,), (message,) = await bot.dead(), desk.slack.posts
    assert "poison" in letter["error"] and letter["id"] in message.text
    assert await desk.states() == ["dead"]


async def test_a_run_that_gave_up_before_its_card_was_posted_gets_all_its_time_on_a_retry(desk):
    bot = desk.bot
    desk.slack.interfere = lambda call: Fault(status=503) if "Approve" in str(call.arguments) else None
    root = await desk.send(events.mention("confirm"))

    async def use_up_its_retries():
        await bot.redis.eval(AGE_THE_BACKOFFS, 1, bot.key("timed"))
        return await bot.dead()

    (letter,) = await eventually(use_up_its_retries)
    await desk.idle()
    assert "given up" in letter["error"] and letter["id"] in desk.slack.replies_to(root)[0].text

    desk.slack.interfere = lambda call: None
    await bot.moonbus("dead", "retry", letter["id"])
    await desk.press(await card_in(desk.slack), "Approve", events.USER)
    await desk.idle()
    assert [post.text[:9] for post in desk.slack.posts] == ["Sorry, th", "Restart <", "Restarted"]


async def test_the_message_of_an_event_that_was_deleted_by_hand_says_that_it_failed(desk):
    bot = desk.bot
    desk.model.script(hold := Hold())
    await desk.send(events.mention("ask away"))
    await hold.reached()
    await eventually(lambda: bot.redis.exists(bot.key("runs")))
    await bot.redis.xtrim(bot.key("events:urgent"), 0, approximate=False)
    await desk.idle()
    assert [post.text for post in desk.slack.posts] == ["Sorry, this failed before I could finish."]
    assert (await desk.states(), await bot.dead()) == (["deleted"], [])


async def test_a_tidying_that_fails_is_one_dead_letter_and_no_loop(desk):
    bot = desk.bot
    await desk.ask("confirm")
    (journal,) = await bot.redis.keys(bot.key("journal:*"))
    unreadable = {"v": 1, "t": 1, "d": "history.open 0", "r": {}}
    await bot.redis.hset(journal, "9:agent.ask/start", json.dumps(unreadable))
    await desk.cancel_the("parked")
    await desk.idle()
    assert [(letter["handler"], letter["error"]) for letter in await bot.dead()] == [
        (None, "KeyError: 'plan'")
    ]
    assert [post.buttons for post in desk.slack.posts] == [{}]
