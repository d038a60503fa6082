"""What reaches Slack when a handler writes, also when Slack is in trouble."""

import asyncio

import pytest

from tests.support.slack import Fault, rate_limit
from tests.support.slack_events import CHANNEL, USER, command, message, thread_of

LONG = "intro\n\n```\n" + "".join(f"line {n:04} a<b\n" for n in range(900)) + "```\n\nthe end"


def section(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


async def test_a_reply_lands_in_the_thread_and_is_a_target_itself(office, slack):
    root = slack.add(message("hello"))
    (posted,) = await office.call("reply", thread_of(root), "**one**", {"broadcast": True})
    await office.call("reply", posted, "two")
    await office.call("update", posted, "uno")
    assert [reply.versions for reply in slack.replies_to(root)] == [["*one*", "uno"], ["two"]]
    assert slack.posts[0].raw["subtype"] == "thread_broadcast"
    ts = root["event"]["ts"]
    assert posted == {"channel": CHANNEL, "ts": slack.posts[0].ts, "thread_ts": ts, "thread": thread_of(root)}


async def test_nobody_is_pinged_and_nothing_unfurls_from_any_field(office, slack):
    text = "<!here> @channel <@U0BOB> https://x.io\n\n|a|\n|-|\n|<!channel> @here|"
    (posted,) = await office.call("post", CHANNEL, text)
    await office.call(
        "post", CHANNEL, text, {"blocks": [section(text)], "buttons": [{"text": text, "id": "a"}]}
    )
    await office.call("update", posted, text)
    await office.call("whisper", {**posted, "user": USER}, text)
    await office.call("upload", posted, {"filename": "a.txt", "content": text, "title": text})
    assert (len(slack.posts), len(slack.whispers), slack.pinged, slack.unfurled) == (2, 1, [], [])
    await office.call("post", CHANNEL, text, {"mention": ["U0ALICE", "S0OPS"], "blocks": [section(text)]})
    assert slack.pinged == ["U0ALICE", "S0OPS"]


@pytest.mark.parametrize("how", ["post", "update"])
async def test_long_text_continues_in_the_thread_with_nothing_lost(office, slack, how):
    target = CHANNEL if how == "post" else (await office.call("post", CHANNEL, "soon"))[0]
    await office.call(how, target, LONG)
    root, *rest = slack.posts
    assert rest == slack.replies_to(root)
    assert all(post.text.count("```") % 2 == 0 for post in slack.posts)
    assert (
        " ".join(post.text for post in slack.posts).replace("```", "").split()
        == LONG.replace("```", "").split()
    )
    assert not slack.refused


async def test_what_slack_finds_too_long_is_split_smaller(office, slack):
    slack.blocks_limit = 1500
    words = [f"w{n}" for n in range(1200)]
    await office.call("post", CHANNEL, "summary", {"blocks": [section(" ".join(words))]})
    assert " ".join(post.text for post in slack.posts).split() == words

    slack.reset()
    slack.fail("chat.postMessage", Fault("msg_blocks_too_long"))
    await office.call("post", CHANNEL, " ".join(words[:500]))
    assert len(slack.posts) == 2
    assert " ".join(post.text for post in slack.posts).split() == words[:500]


async def test_a_post_in_doubt_appears_exactly_once(office, slack):
    faults = {
        f"{name}, {'after' if done else 'before'}": Fault(**fault, took_effect=done)
        for name, fault in {
            "drop": {"drop": True},
            "503": {"status": 503},
            "oops": {"error": "internal_error"},
        }.items()
        for done in (True, False)
    }
    await office.call("post", "#ops", "teaches the channel's id")
    pending = {f"{where}: {name}": fault for name, fault in faults.items() for where in ("thread", "channel")}
    texts = list(pending)
    slack.interfere = lambda call: pending.pop(call.arguments.get("text"), None)
    slack.page_size = 2

    def send(text):
        if text.startswith("channel"):
            return office.call("post", "#ops", text)
        return office.call("reply", thread_of(slack.add(message("root"))), text)

    results = await asyncio.gather(*map(send, texts))
    assert len(slack.posts) == 1 + len(texts)
    assert {post.text: post.ts for post in slack.posts[1:]} == {
        text: posted["ts"] for text, (posted,) in zip(texts, results, strict=True)
    }


async def test_a_post_that_cannot_be_looked_for_is_sent_again(office, slack):
    slack.fail("chat.postMessage", Fault(status=502))
    slack.fail("conversations.history", Fault("missing_scope"))
    await office.call("post", CHANNEL, "still wanted")
    assert [post.text for post in slack.posts] == ["still wanted"]


async def test_a_refusal_reaches_lua_and_the_log_with_its_remedy(office, slack):
    slack.closed_channels.add("C0SECRET")
    result, error, code = await office.call("post", "C0SECRET", "hello")
    assert (result, code) == (None, "not_in_channel")
    assert "/invite" in error
    await office.logged(error)


async def test_a_pause_holds_back_posts_that_were_not_refused_themselves(office, slack):
    slack.fail("chat.postMessage", rate_limit(1))
    first = asyncio.create_task(office.call("post", CHANNEL, "first"))
    await office.logged("Slack asked for a pause")
    await asyncio.gather(first, office.call("post", CHANNEL, "second"))
    refused, *sent = slack.calls["chat.postMessage"]
    assert sorted(call.arguments["text"] for call in sent) == ["first", "second"]
    assert all(call.time >= refused.time + 1 for call in sent)
    assert not slack.calls["conversations.history"]


async def test_a_reaction_can_be_added_twice(office, slack):
    (posted,) = await office.call("post", CHANNEL, "hello")
    assert [await office.call("react", posted, name) for name in (":eyes:", "eyes")] == [[True], [True]]
    assert slack.posts[0].reactions == ["eyes"]


async def test_a_file_is_shared_once_though_the_answer_was_lost(office, slack):
    root = slack.add(message("root"))
    slack.fail("files.completeUploadExternal", Fault(drop=True, took_effect=True))
    (result,) = await office.call("upload", thread_of(root), {"filename": "notes.md", "content": "naïve"})
    (file,) = slack.files.values()
    assert (file["id"], file["content"], file["thread_ts"]) == (
        result["id"],
        "naïve".encode(),
        root["event"]["ts"],
    )
    assert len(slack.calls["files.completeUploadExternal"]) == 1


async def test_a_binary_file_keeps_its_bytes(office, slack):
    await office.send(command("/bot picture"))
    await slack.until(lambda: slack.calls["files.completeUploadExternal"])
    assert [file["content"] for file in slack.files.values()] == [b"\x89PNG\0\xff"]


async def test_a_raw_write_in_doubt_is_not_repeated_but_a_raw_read_is(office, slack):
    slack.fail("chat.postMessage", Fault(drop=True, took_effect=True))
    slack.fail("users.info", Fault(status=500))
    assert (await office.call("call", "chat.postMessage", {"channel": CHANNEL, "text": "x"}))[
        2
    ] == "outcome_unknown"
    assert (await office.call("call", "users.info", {"user": USER}))[0]["user"]["id"] == USER
    assert len(slack.posts) == 1


async def test_a_response_url_elsewhere_is_never_called(office, slack):
    elsewhere = slack.response_url().replace("127.0.0.1", "localhost")
    await office.call("whisper", {"channel": CHANNEL, "user": USER, "response_url": elsewhere}, "psst")
    assert not slack.calls["respond"]
    assert [(whisper.user, whisper.text) for whisper in slack.whispers] == [(USER, "psst")]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["reply", "nowhere", "x"], "the target must be"),
        (["reply", {"type": "alert.firing"}, "x"], "use slack.post"),
        (["reply", {"channel": CHANNEL, "ts": 1602251441.0017}, "x"], "loses digits"),
        (["post", CHANNEL, "x", {"mentions": ["U1"]}], 'did you mean "mention"'),
        (["post", CHANNEL, "x", {"mention": ["U1> <!here"]}], "takes ids"),
        (["post", CHANNEL, "x", {"buttons": [{"text": "OK", "id": "moonbus.approve"}]}], "reserved"),
        (
            [
                "post",
                CHANNEL,
                "x",
                {"blocks": [{"type": "actions", "elements": [{"action_id": "moonbus.deny"}]}]},
            ],
            "reserved",
        ),
        (["post", CHANNEL, "x", {"blocks": ["divider"]}], "each block"),
        (["call", "../oauth", {}], "not the name of a Web API method"),
        (["history", CHANNEL, {"after": "yesterday"}], "after must be"),
    ],
)
async def test_misuse_is_raised_at_the_authors_line(office, slack, arguments, complaint):
    raised = await office.call(*arguments)
    assert "office.lua:" in raised
    assert complaint in raised
    assert not slack.posts


@pytest.mark.parametrize(
    ("text", "code"), [(" \n", "no_text"), ("x" * 200_001, "too_large")], ids=["empty", "huge"]
)
async def test_text_that_cannot_be_sent_is_refused_at_once(office, slack, text, code):
    assert (await office.call("post", CHANNEL, text))[2] == code
    assert not slack.calls["chat.postMessage"]
