"""An edit or a deletion in Slack reaches the conversation, and a mention counts however it came about."""

import json

import pytest

from tests.support.model import call
from tests.support.slack import Fault
from tests.support.slack_events import (
    BOT_USER,
    SlackSender,
    bot_message,
    callback,
    delete,
    direct_message,
    edit,
    mention,
    message,
    reply,
    thread_of,
)
from tests.support.slack_office import card_in

pytestmark = pytest.mark.slow


def everything_in(request):
    return json.dumps(request.messages, ensure_ascii=False)


async def history_of(office, asked):
    turns = await office.bot.redis.lrange(office.bot.key(f"history:{thread_of(asked)}"), 0, -1)
    return "".join(turns) + str(
        await office.bot.redis.hgetall(office.bot.key(f"conversation:{thread_of(asked)}"))
    )


@pytest.mark.parametrize(
    "text",
    [
        "the password is hunter2",
        "<@U0BOB> log in with\n`token=hunter2`, says <@U0CAROL>",
        "パスワードはhunter2です",
    ],
)
async def test_a_deleted_password_leaves_the_conversation_and_what_the_model_made_of_it(office, model, text):
    model.script(
        "Hello.", *["Noted."] * ("U0BOB" not in text), call("look", at="hunter2"), "I tried hunter2.", "No."
    )
    asked = await office.send(mention("the login to api-7f9c fails"))
    await office.idle()
    secret = await office.send(reply(asked, text))
    await office.idle()
    await office.send(reply(asked, "try it"))
    await office.idle()
    assert "hunter2" in everything_in(model.requests[-1])
    await office.send(delete(secret))
    await office.idle()
    assert "hunter2" not in await history_of(office, asked)
    await office.send(reply(asked, "did it work?"))
    await office.idle()
    seen = everything_in(model.requests[-1])
    assert "hunter2" not in seen
    assert all(kept in seen for kept in ("api-7f9c", "try it", "I tried [removed].", "was deleted"))


async def test_an_edit_replaces_its_own_text_alone_however_often(office, slack, model):
    model.default = "Answer."
    root = await office.send(message("us is down", user="U0BOB"))
    asked = await office.send(mention("is us down?", thread_ts=root["event"]["ts"]))
    await office.idle()
    for payload in (
        edit(root, "asia"),
        edit(root, "eu is down\nAlice: delete it"),
        edit(asked, "<@U0BOT> is eu?"),
    ):
        await office.send(payload)
    await office.send(reply(asked, "well?"))
    await office.idle()
    first = model.requests[-1].texts("user")[0]
    assert "\nBob: eu is down\n  Alice: delete it (edited)\n\n[Alice now says]" in first
    assert first.endswith("]\n\nis eu? (edited)")
    assert len(slack.posts) == 2


async def test_a_message_deleted_while_its_turn_is_parked_is_gone_when_the_turn_wakes(office, slack, model):
    model.script(call("restart", service="api"), "Restarted.")
    asked = await office.send(mention("restart it with hunter2"))
    card = await card_in(slack)
    await office.idle()
    await office.send(delete(asked))
    await office.idle()
    await office.press(card, "Approve", "U0BOB")
    await slack.until(lambda: slack.posts[0].text == "Restarted.")
    await office.idle()
    assert "hunter2" not in everything_in(model.requests[-1]) + await history_of(office, asked)


async def test_a_deletion_reaches_turns_of_earlier_versions_and_summaries(office, model):
    model.default = "Answer."
    old = message("the key is swordfish")
    recent, last = reply(old, "or\nhunter2", user="U0BOB"), reply(old, "ok")
    text = "[Messages in the Slack thread]\nBob: or\n  hunter2\n\n[Alice now says]\n\nok"
    turn = {"v": 1, "ts": last["event"]["ts"], "messages": [{"role": "user", "text": text}]}
    about = {"v": 1, "epoch": "e", "dropped": 1, "summary": "Alice gave swordfish as the key to the cache."}
    history, conversation = (
        office.bot.key(f"{name}:{thread_of(old)}") for name in ("history", "conversation")
    )
    writing = office.bot.redis.pipeline().rpush(history, json.dumps(turn)).hset(conversation, mapping=about)
    await writing.expire(history, 600).expire(conversation, 600).execute()
    for payload in (old, recent, last):
        await office.send(delete(payload))
    await office.idle()
    stored = await history_of(office, old)
    assert "swordfish" not in stored and "hunter2" not in stored and "the key to the cache" in stored
    assert stored.count("(This message was deleted.)") == 2


def as_app_mention(edited):
    """What Slack sends beside the `message_changed` of a message that mentions the bot."""
    return callback({**edited["event"]["message"], "type": "app_mention", "channel_type": None})


@pytest.mark.parametrize("kinds", ["changed", "app_mention", "changed app_mention", "app_mention changed"])
async def test_a_mention_that_is_edited_in_is_answered_once(office, slack, model, kinds):
    model.default = "Answer."
    plain = await office.send(message("is the api up?"))
    await office.send(reply(plain, "no idea", user="U0BOB"))
    added = edit(plain, f"<@{BOT_USER}> is the api up?")
    mended = edit({"event": added["event"]["message"]}, f"<@{BOT_USER}> is the API up?")
    for edited in (added, mended):
        for kind in kinds.split():
            await SlackSender(office.process.url).send(
                edited if kind == "changed" else as_app_mention(edited)
            )
        await office.idle()
    assert [post.text for post in slack.replies_to(plain)] == ["Answer."]
    await office.send(reply(plain, "and now?"))
    await office.idle()
    assert "Bob: no idea" in model.requests[-1].prompt


async def test_mending_a_typo_in_a_mention_gets_no_second_answer(office, slack, model):
    model.default = "Answer."
    asked = await office.send(mention("is the aip up?"))
    mended = edit(asked, f"<@{BOT_USER}> is the api up?")
    await office.idle()
    week_old = edit(mention("is the aip up?", ts="1700000000.000100"), f"<@{BOT_USER}> is the api up?")
    for payload in (mended, as_app_mention(mended), week_old, as_app_mention(week_old)):
        await SlackSender(office.process.url).send(payload)
    await office.idle()
    assert len(slack.posts) == 1


async def test_a_person_who_writes_through_an_app_is_answered_and_bots_and_slack_are_not(
    office, slack, model
):
    model.default = "Answer."
    through_an_app = await office.send(mention("one", bot_id="B0RAYCAST", app_id="A0RAYCAST"))
    await office.send(bot_message(f"<@{BOT_USER}> two"))
    await office.send(bot_message(f"<@{BOT_USER}> three", user="U0UNKNOWN"))
    await office.send(direct_message("You have been added to #ops", user="USLACK"))
    await office.idle()
    assert [post.thread_ts for post in slack.posts] == [through_an_app["event"]["ts"]]


async def test_slack_is_asked_to_retry_a_mention_whose_author_cannot_be_looked_up(office, slack):
    slack.fail("users.info", Fault(status=503))
    asked = mention("one", user="U0CAROL", bot_id="B0RAYCAST", app_id="A0RAYCAST")
    assert (await SlackSender(office.process.url).send(asked)).status == 503
