"""Thumbs under an answer, and what becomes of a vote."""

import json
import time

import pytest

from tests.support.bot import ROOT
from tests.support.model import Hold, quota
from tests.support.slack_events import USER, click, mention, new_ts, reply, thread_of
from worker.slack.bindings.conversation.feedback import KEEP_SECONDS, MOST_VOTES

pytestmark = pytest.mark.slow

GOLDEN = json.loads((ROOT / "tests/golden/vote-v1.json").read_text())


def thumbs_of(post):
    found = [block for block in post.raw.get("blocks", ()) if block["type"] == "context_actions"]
    return found and found[0]["elements"][0]


def vote(post, side, user=USER):
    thumbs = thumbs_of(post)
    payload = click(thumbs["action_id"], thumbs[f"{side}_button"]["value"], post.raw, user=user)
    payload["actions"][0]["type"] = "feedback_buttons"
    return payload


async def answered(app, text="rated", answer="An answer."):
    app.model.script(answer)
    asked = await app.send(mention(text))
    await app.idle()
    return asked, app.slack.replies_to(asked)


async def votes(app, *options):
    await app.idle()
    return (await app.bot.moonbus("feedback", "--json", *options)).json()


async def test_only_the_last_message_of_an_answer_has_thumbs_and_only_when_asked_for(app):
    _, posts = await answered(app, answer="word " * 1000)
    assert [bool(thumbs_of(post)) for post in posts] == [False, True]
    others = [*(await answered(app, "plain"))[1], *(await answered(app, answer=quota()))[1]]
    app.model.script(hold := Hold("never"))
    stopped = await app.send(mention("rated"))
    await hold.reached()
    await app.send(reply(stopped, "stop"))
    await app.idle()
    assert [thumbs_of(post) for post in others + app.slack.replies_to(stopped)] == [[]] * 3
    assert not app.slack.refused


async def test_each_persons_latest_vote_is_kept_counted_and_leads_to_its_run(app):
    asked, (post,) = await answered(app)
    counted = await app.process.metric('moonbus_feedback_total{vote="down"}')
    overtaken = vote(post, "positive", "U0BOB")
    for payload in (vote(post, "positive"), vote(post, "negative", "U0BOB"), vote(post, "negative", "U0BOB")):
        await app.send(payload)
        await app.idle()
    for payload in (overtaken, vote(post, "positive", "U0CAROL"), vote(post, "negative")):
        await app.send(payload)
        await app.idle()

    listed = await votes(app)
    assert [(each["user"], each["vote"]) for each in listed] == [
        (USER, "down"),
        ("U0CAROL", "up"),
        ("U0BOB", "down"),
    ]
    assert await app.process.metric('moonbus_feedback_total{vote="down"}') == counted + 2
    assert await app.bot.stored(f"scores:{post.ts}") == [f"{USER} 1", "U0BOB 0", "U0CAROL 1", f"{USER} 0"]
    latest = listed[0]
    assert latest["conversation"] == latest["thread"] == thread_of(asked)
    assert latest["link"].startswith(f"https://example.slack.com/archives/C0OPS/p{post.ts.replace('.', '')}?")
    assert thread_of(asked) in (await app.bot.moonbus("runs", "show", latest["run"])).stdout
    table = await app.bot.moonbus("feedback", "--down", "--limit", "1")
    assert table.lines[1].split()[1:] == ["down", USER, latest["run"], latest["link"]]
    assert (len(table.lines), "--limit shows more" in table.stderr) == (2, True)
    assert (app.slack.posts, app.slack.whispers) == ([post], [])


async def test_the_oldest_votes_make_room_and_earlier_formats_are_read(app):
    bot, now = app.bot, time.time()
    times = {f"C0OPS:1.{n:06}:U0BOB": now - 100 - n for n in range(MOST_VOTES - 1)}
    times |= {GOLDEN["name"]: now - 10, "C0OPS:1.1:U0OLD": now - KEEP_SECONDS - 1}
    await bot.redis.hset(bot.key("slack:votes"), mapping=dict.fromkeys(times, GOLDEN["record"]))
    await bot.redis.zadd(bot.key("slack:votes:order"), times)
    for value in ("not ours", '{"vote": "sideways"}', GOLDEN["button"]):
        await app.send(click("moonbus.feedback", value, {"ts": new_ts()}))
    new, old = await votes(app, "--limit", "2")
    assert (new["vote"], new["run"], new["conversation"]) == ("up", "98c95feafc8c1bf0f89e", None)
    assert old | {"v": 1} == json.loads(GOLDEN["record"])
    names = await bot.redis.hkeys(bot.key("slack:votes"))
    assert len(names) == await bot.redis.zcard(bot.key("slack:votes:order")) == MOST_VOTES
    assert times.keys() - names == {"C0OPS:1.1:U0OLD", f"C0OPS:1.{MOST_VOTES - 2:06}:U0BOB"}


async def test_forgetting_a_person_removes_their_votes_alone(app):
    _, (post,) = await answered(app)
    for user in ("U0BOB", "U0BOBBY"):
        await app.send(vote(post, "negative", user))
    await app.idle()
    await app.bot.moonbus("forget", "--user", "U0BOB")
    assert [each["user"] for each in await votes(app)] == ["U0BOBBY"]
