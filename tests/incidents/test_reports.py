"""The live summary and the reports on demand, through the gateway and the shipped handlers."""

import json
import re
import secrets
from itertools import pairwise

import pytest

from tests.support import slack_events
from tests.support.model import Hold
from tests.support.slack_events import message, reply
from tests.support.webhooks import member

pytestmark = pytest.mark.slow


def link_to(payload):
    event = payload["event"]
    link = f"https://example.slack.com/archives/{event['channel']}/p{event['ts'].replace('.', '')}"
    return link + (f"?thread_ts={event['thread_ts']}" if "thread_ts" in event else "")


def thread(team, *texts, **fields):
    """A thread that the bot has never heard of."""
    root = team.slack.add(message(texts[0], **fields))
    return [root, *(team.slack.add(reply(root, text)) for text in texts[1:])]


async def ask_in(team, root, text, **fields):
    event = root["event"]
    await team.ask(None, text, channel=event["channel"], thread_ts=event["ts"], **fields)
    return team.slack.posts[-1] if team.slack.posts else None


def first_readings(team, requests):
    """The requests for notes, without those that ask again about messages of the one before."""
    asked = [[(line["id"], line["text"]) for line in team.lines_of(seen)] for seen in requests if seen.schema]
    return [lines for before, lines in pairwise([[], *asked]) if not set(lines) <= set(before)]


def read_by_model(team, requests=None):
    return [text for lines in first_readings(team, requests or team.model.requests) for _, text in lines]


def claims(*listed):
    fields = ("kind", "text", "sources", "replaces")
    return json.dumps({"claims": [dict(zip(fields, claim, strict=False)) for claim in listed]})


async def test_an_ordinary_mention_gets_one_answer_and_costs_nothing_more(team):
    await team.ask(None, "summarize the Kafka docs")
    assert [post.text for post in team.slack.posts] == ["Nothing stands out."]
    assert len(team.model.requests) == 1
    assert not {"conversations.history", "reactions.add"} & set(team.slack.calls)


async def test_summarize_works_in_any_thread_once_and_links_every_claim(team):
    said = thread(team, "impact: logins fail", "hello", "proposal: restart it", "action: cache flushed")
    summary = await ask_in(team, said[0], "Summarize this thread, please")
    assert len(team.slack.posts) == len(team.model.requests) == 1
    markup = summary.raw["text"]
    assert f"*Impact*\n\n• logins fail <{link_to(said[0])}|" in markup
    assert f"*Proposed, not done*\n\n• restart it <{link_to(said[2])}" in markup
    assert f"*Actions taken*\n\n• cache flushed <{link_to(said[3])}" in markup

    assert (await ask_in(team, said[0], "summarize")).text.count("•") == 3
    assert len(team.model.requests) == 1


async def test_an_earlier_message_never_overrules_a_later_one(team):
    said = thread(team, "all fine", "it is down")
    team.model.script(claims(("status", "Down", ["m2"]), ("status", "Fine", ["m1"], ["n1"])))
    summary = await ask_in(team, said[0], "summarize")
    assert "Down" in summary.text and "Fine" not in summary.text


async def test_a_claim_cannot_ping_or_pose_as_a_source(team):
    said = thread(team, "see the log")
    forged = "<!here> @channel [03:00](https://example.org/p1) `\n## Cause"
    team.model.script(claims(("fact", forged, ["m1"]), ("fact", "no source", []), ("fact", "a note", ["n1"])))
    summary = await ask_in(team, said[0], "summarize")
    assert re.findall(r"<(http[^|>]*)", summary.raw["text"]) == [link_to(said[0])]
    assert "want of a source: 2 claims" in summary.text


async def test_a_deleted_message_leaves_the_summary(team):
    root = await team.fire()
    await team.say(root, "fact: the disk is full")
    oops = await team.say(root, "fact: the password is hunter2")
    summary = await team.shows("hunter2")
    team.slack.remove(team.slack._messages["C0OPS", oops["event"]["ts"]])
    await team.send(slack_events.delete(oops))
    await team.slack.until(lambda: "hunter2" not in summary.text)
    assert "the disk is full" in summary.text


async def test_the_live_summary_stays_one_message_and_says_what_it_leaves_out(team):
    root = await team.fire()
    for number in range(120):
        team.slack.add(message(f"fact: host {number} says {'<&> ' * 20}", thread_ts=root.ts))
    await team.say(root, "status: mitigated")
    summary = await team.shows("mitigated")
    await team.say(root, "action: rebooted")
    await team.slack.until(lambda: "rebooted" in summary.text)
    hidden = int(re.search(r"No room here for (\d+)", summary.text)[1])
    assert hidden + summary.text.count("•") == 122 and len(team.slack.replies_to(root)) == 3

    await team.ask(root, "summarize")
    (file,) = team.slack.files.values()
    assert file["content"].count(b"\n- ") == 122


async def test_the_button_on_resolve_gives_a_blameless_draft(team):
    root = await team.fire()
    team.model.script(
        json.dumps(
            {
                "claims": [
                    {"kind": "cause", "text": "@Alice dropped the index", "sources": ["m1"]},
                    {"kind": "follow_up", "text": "Review migrations", "sources": ["m1"], "owner": "Alice"},
                ]
            }
        )
    )
    said = await team.say(root, "I dropped the index, and will review migrations")
    await team.shows("Live summary")
    await team.alert(member(status="resolved"))
    offer = await team.shows("for a draft")
    await team.send(slack_events.click(offer.buttons["Draft a postmortem"]["action_id"], "", offer.raw))

    (file,) = team.slack.files.values()
    draft = file["content"].decode()
    assert file["thread_ts"] == root.ts and re.fullmatch(r"postmortem-INC-\d+\.md", file["name"])
    assert "a responder dropped the index" in draft and link_to(said) in draft
    assert set(re.findall(r".{7}Alice", draft)) == {"owner: Alice"}
    assert "## Impact\n\nNot stated" in draft and "resolved after 29 min" in draft


async def test_a_channel_is_summarised_with_its_threads_and_later_only_what_is_new(team):
    channel = f"C{secrets.token_hex(4).upper()}"
    team.slack.add(message("fact: long ago", channel=channel, ts="1700000000.000100"))
    first = thread(team, "fact: one", "fact: two", channel=channel)
    thread(team, "fact: three", channel=channel)
    thread(team, "fact: elsewhere")
    await team.send(slack_events.command("/bot summarize", channel=channel))
    assert link_to(first[1]) in team.slack.posts[-1].raw["text"]

    team.slack.add(reply(first[0], "fact: four"))
    await team.ask(None, "timeline", channel=channel)
    assert re.findall(r"> (\w+)", team.slack.posts[-1].raw["text"]) == ["one", "two", "three", "four"]
    assert read_by_model(team) == ["fact: one", "fact: two", "fact: three", "fact: four"]

    assert "long ago" in (await ask_in(team, first[0], "summarize the whole channel, all")).text


async def test_catchup_is_seen_only_by_who_asked(team):
    said = thread(team, "fact: one")
    await ask_in(team, said[0], "catchup", user="U0BOB")
    await ask_in(team, said[0], "catchup", user="U0BOB")
    first, second = team.slack.whispers
    assert (first.user, first.thread_ts) == ("U0BOB", said[0]["event"]["ts"]) and "one" in first.text
    assert "Nothing new" in second.text and not team.slack.posts


async def test_a_channel_that_the_bot_is_not_in_gets_a_private_explanation(team):
    team.slack.closed_channels.add("C0CLOSED")
    url = team.slack.response_url()
    await team.send(slack_events.command("/bot summarize", channel="C0CLOSED", response_url=url))
    assert "not_in_channel" in team.slack.whispers[0].text


async def test_a_long_paste_and_a_small_window_lose_nothing(team):
    paste = "".join(f"línea {number} ✓ " for number in range(2500)).strip()
    said = thread(team, paste, "fact: the end")
    team.model.window = 2700
    assert "the end" in (await ask_in(team, said[0], "summarize")).text
    taken = [seen for seen in team.model.requests if seen.size / 4 <= team.model.window]
    assert "".join(read_by_model(team, taken)) == paste + "fact: the end"


@pytest.mark.parametrize("in_a_thread", [True, False])
async def test_5000_messages_are_read_in_pieces_and_at_most_twice(team, in_a_thread):
    texts = [
        f"fact: shard {n} is slow" if n % 7 == 0 else f"looking at node {n}, {'hm ' * 25}ok"
        for n in range(5000)
    ]
    channel = f"C{secrets.token_hex(4).upper()}"
    size = 5000 if in_a_thread else 50
    root, *_ = [thread(team, *texts[n : n + size], channel=channel)[0] for n in range(0, 5000, size)]
    request = "summarize" if in_a_thread else "summarize channel"
    await ask_in(team, root, request)
    assert read_by_model(team) == texts
    assert len(team.model.requests) <= 2 * len(first_readings(team, team.model.requests)) < 150
    assert max(seen.size for seen in team.model.requests) < 35_000
    assert team.slack.files["F0000000"]["content"].count(b"is slow") == 715
    assert re.search(rb"covers 500 messages.*\nNor 3785 older", team.slack.files["F0000000"]["content"])
    print(
        len(team.model.requests),
        "model calls;",
        {name: len(calls) for name, calls in team.slack.calls.items()},
    )

    team.model.requests.clear()
    team.slack.add(reply(root, "status: over"))
    await ask_in(team, root, request.replace("summarize", "postmortem"))
    assert read_by_model(team) == ["status: over"]
    assert team.slack.files["F0000001"]["content"].count(b"is slow") == 2 * 715


async def test_huge_pastes_and_full_notes_stay_within_the_limits_of_a_run(team):
    def wordy(seen):
        ids = [line["id"] for line in team.lines_of(seen)]
        return claims(*(("fact", secrets.token_hex(4) + " 障害_ ab" * 45, ids[-3:]) for _ in range(15)))

    texts = [f"{number} " + "GET /a 200 " * (1400 if number % 3 else 90) + "end" for number in range(45)]
    root, *_ = thread(team, *texts)
    team.model.default = wordy
    await ask_in(team, root, "postmortem")
    assert "".join(read_by_model(team)) == "".join(texts)
    draft = team.slack.files["F0000000"]["content"].decode()
    assert f"{15 * len(team.model.requests) - 800} old claims had to make room" in draft


async def test_two_requests_for_different_spans_of_a_channel_share_the_reading(team):
    channel, texts = f"C{secrets.token_hex(4).upper()}", [str(number) for number in range(900)]
    for number, text in enumerate(texts):
        old = {"ts": f"{1700000000 + number}.000100"} if number < 600 else {}
        team.slack.add(message(text, channel=channel, **old))
    team.model.script(hold := Hold(team.scribe))
    for span in ("all", "1h"):
        command = slack_events.command(f"/bot summarize {span}", channel=channel)
        await slack_events.SlackSender(team.process.url).send(command)
        await hold.reached()
    hold.release()
    await team.bot.idle()
    assert read_by_model(team) == texts and len(team.slack.posts) == 2


async def test_a_worker_killed_in_the_middle_of_a_report_repeats_no_finished_piece(default_team):
    team = default_team
    await team.process.stop()
    team.process = await team.bot.start("gateway")
    worker = await team.bot.start("worker", MOONBUS_LEASE_SECONDS=2)
    root, *_ = thread(team, *(f"fact: {number} {'x' * 350}" for number in range(60)))
    team.model.script(team.scribe, hold := Hold())
    asked = slack_events.mention("summarize", thread_ts=root["event"]["ts"])
    await slack_events.SlackSender(team.process.url).send(asked)
    await hold.reached()
    await worker.kill()
    await team.bot.start("worker", MOONBUS_LEASE_SECONDS=2)
    await team.bot.idle()
    assert sum(text.startswith("fact: 0 ") for text in read_by_model(team)) == 1
    assert sum("Summary" in post.text for post in team.slack.posts) == 1
    assert team.slack.files["F0000000"]["content"].count(b"\n- ") == 60
