"""Rich text on its way through a worker: fallbacks, streaming, reading back, and runs of version 0.2."""

import json
import time

import pytest

from tests.support import slack_rules as rules
from tests.support.bot import eventually
from tests.support.model import Answer, Hold, call
from tests.support.slack import Fault
from tests.support.slack_events import CHANNEL, USER, mention, message, thread_of
from tests.support.slack_office import card_in
from worker.bus.client import Bus
from worker.bus.job import Job
from worker.bus.journal.entries import digest_of
from worker.core.config.settings import Settings
from worker.core.event import Event
from worker.slack.format.compose import Draft, compose, compose_as_in_0_2

pytestmark = pytest.mark.slow

REPORT = (
    "# Status\n\n**api** is _slow_, see [the log](https://x.io).\n\n- one\n  - two\n\n|pod|n|\n|-|-|\n|api|3|"
)
MRKDWN = "*Status*\n\n*api* is _slow_, see <https://x.io|the log>.\n\n• one\n    • two\n\n"
MRKDWN += "```\npod  n\n───  ─\napi  3\n```"


def refuse_rich_text(call):
    kinds = {block["type"] for block in call.arguments.get("blocks", ())}
    return Fault("invalid_blocks") if kinds & {"rich_text", "table"} else None


def long_table(rows=120):
    return (
        "|"
        + "|".join(f"heading {n}" for n in range(12))
        + "\n"
        + "|-" * 12
        + "\n"
        + "".join("".join(f"|r{row}c{n}" for n in range(12)) + "\n" for row in range(rows))
    )


async def test_a_post_has_blocks_and_mrkdwn_and_reads_back_as_it_is_shown(office, slack):
    (posted,) = await office.call("post", CHANNEL, REPORT)
    (post,) = slack.posts
    assert ([block["type"] for block in post.raw["blocks"]], post.raw["text"]) == (
        ["rich_text", "table"],
        MRKDWN,
    )
    post.raw["text"] = " ".join(MRKDWN.split("\n"))  # only the blocks are sure to come back unchanged
    (read,), _ = await office.call("thread", posted)
    assert read["text"].split("\n") == (
        MRKDWN.replace("<https://x.io|the log>", "the log (https://x.io)")
        .replace("\n\n```", "\n```")
        .split("\n")
    )


@pytest.mark.parametrize("how", ["post", "update", "queued", "whisper", "response"])
async def test_refused_blocks_are_sent_as_mrkdwn(office, slack, how):
    (posted,) = await office.call("post", CHANNEL, "soon")
    slack.interfere = refuse_rich_text
    if how in ("whisper", "response"):
        url = slack.response_url() if how == "response" else None
        await office.call("whisper", {**posted, "user": USER, "response_url": url}, REPORT)
        assert [(note.text, note.user) for note in slack.whispers] == [(MRKDWN, None if url else USER)]
        return
    options = {"queue": True} if how == "queued" else {}
    await office.call(*(("post", CHANNEL) if how == "post" else ("update", posted)), REPORT, options)
    assert len(slack.posts) == 1 + (how == "post")
    assert (slack.posts[-1].raw["text"], slack.posts[-1].raw.get("blocks")) == (MRKDWN, None)


@pytest.mark.parametrize("fault", [Fault(status=503), "slow"])
async def test_a_queued_edit_falls_back_when_no_run_waits_for_it_any_more(office, slack, fault):
    (posted,) = await office.call("post", CHANNEL, "soon")
    slack.interfere = refuse_rich_text
    if fault == "slow":
        hold = slack.hold("chat.update")
        slack.blocks_limit = 1
    else:
        slack.fail("chat.update", fault)
    await office.call("update", posted, "**done**", {"queue": True})
    if fault == "slow":
        hold.release()
    await slack.until(lambda: slack.posts[0].text == "*done*")


async def test_a_handlers_own_blocks_are_not_replaced_when_slack_refuses_them(office, slack):
    blocks = [{"type": "rich_text", "elements": []}]
    assert (await office.call("post", CHANNEL, "summary", {"blocks": blocks}))[2] == "invalid_blocks"
    assert not slack.posts


async def test_a_table_that_slack_finds_too_long_stays_a_table(office, slack):
    slack.blocks_limit = 3000
    await office.call("post", CHANNEL, long_table(90))
    assert [[block["type"] for block in post.raw["blocks"]] for post in slack.posts] == [["table"]] * 2
    rows = [line.split()[0] for post in slack.posts for line in post.text.split("\n")[1:]]
    assert rows == [f"r{row}c0" for row in range(90)]


async def test_a_whole_turn_with_its_card_works_in_mrkdwn(office, slack, model):
    slack.interfere = refuse_rich_text
    model.script(call("restart", service="api"), REPORT)
    await office.send(mention("restart it"))
    await office.press(card := await card_in(slack), "Approve", "U0BOB")
    await slack.until(lambda: slack.posts[0].text == MRKDWN and not card.buttons)
    assert card.text.startswith("May I run `restart`") and card.text.endswith("Approved by Bob (U0BOB).")


@pytest.mark.parametrize("takes_blocks", [True, False])
async def test_an_answer_of_3300_japanese_characters_grows_to_its_end(office, slack, model, takes_blocks):
    slack.interfere = (lambda call: None) if takes_blocks else refuse_rich_text
    answer = "".join(f"接続数{n:03}は上限。" for n in range(330))
    model.script(Answer(answer, pause=(half_way := Hold())))
    await office.send(mention("why?"))
    await slack.until(lambda: slack.posts and "接続数164" in slack.posts[0].text)  # beyond 4,000 bytes
    half_way.release()
    await office.idle()
    assert "".join(post.text for post in slack.posts) == answer
    assert (len(slack.posts), slack.refused) == (1 if takes_blocks else 3, [])


@pytest.mark.parametrize(
    "text", [long_table(), "障害対応。" * 1500, "word " * 1500], ids=["table", "bytes", "words"]
)
@pytest.mark.parametrize("sent", ["one", "one in doubt", "all"])
async def test_a_long_post_that_version_0_2_began_is_finished_as_it_was_cut_then(office, slack, text, sent):
    bot, root = office.bot, slack.add(message("root"))
    address = {"channel": CHANNEL, "thread_ts": root["event"]["ts"]}
    pieces, journal = compose_as_in_0_2(Draft(text)), {}
    for number, piece in enumerate(pieces if sent == "all" else pieces[:1]):
        path = "1:slack.reply" + (f"/{number}" if number else "")
        metadata = {"event_type": "moonbus_post", "event_payload": {"key": f"old/{path}"}}
        ts = slack.chat_postMessage(address | piece | {"metadata": metadata})["ts"]
        result = None if sent == "one in doubt" else address | {"ts": ts, "thread": thread_of(root)}
        entry = {"v": 1, "t": time.time(), "d": digest_of("slack.post", address), "r": result}
        journal[path if result else f"{path}/~intent"] = json.dumps(entry)
    event = Event(
        "test.call", None, {"id": root["event_id"], "name": "reply", "arguments": [thread_of(root), text]}
    )
    job = Job(event, "office.lua:test.call").for_script()
    await bot.redis.hset(bot.key("journal:old"), mapping=journal)
    await bot.redis.hset(bot.key(f"job:{job['id']}"), "office.lua:test.call", "open old")
    offer = job | {"type": event.type, "max_backlog": 100, "max_thread_backlog": 100}
    await Bus(bot.redis, Settings(MOONBUS_NAMESPACE=bot.namespace)).script("publish", offer | {"notes": []})
    (result,) = await eventually(lambda: bot.stored(f"outcome:{root['event_id']}"))
    assert [post.text for post in slack.posts] == [*map(rules.shown_text, pieces)]
    assert result["ts"] == slack.posts[0].ts


async def test_a_long_post_goes_on_where_an_outage_stopped_it(office, slack):
    slack.fail("chat.postMessage", None, Fault(drop=True, took_effect=True))
    await office.call("post", CHANNEL, long_table(250))
    assert [post.text for post in slack.posts] == [*map(rules.shown_text, compose(Draft(long_table(250))))]
