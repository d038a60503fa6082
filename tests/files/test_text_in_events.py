"""Text that Slack puts in the event itself: forwards, snippets, and the newer kinds of block."""

import pytest

from worker.core.shared_files import without_previews
from worker.slack.file_objects import files_in
from worker.slack.format.readable import mentions, readable

LINK = "https://example.slack.com/archives/C0DB/p1700000000000100"


def rich(words):
    section = {"type": "rich_text_section", "elements": [{"type": "text", "text": words}]}
    return {"type": "rich_text", "elements": [section]}


def plain(words):
    return {"type": "plain_text", "text": words}


def test_a_forward_is_a_quotation_with_its_author_link_and_files():
    forward = {
        "is_share": True,
        "author_name": "Bob",
        "channel_name": "db",
        "from_url": LINK,
        "text": "the pool is…",
        "message_blocks": [{"message": {"blocks": [rich("the pool is full\n<@U0BOT> restart it")]}}],
        "attachments": [{"title": "Alert", "text": "97 of 100"}],
        "files": [{"id": "F2", "name": "pool.log", "preview": "too many clients"}],
    }
    message = {"text": "seen this?", "attachments": [forward], "files": [{"id": "F1", "name": "a.png"}]}
    assert readable(message).splitlines() == [
        "seen this?",
        f"[Forwarded message, quoted from Bob in #db {LINK}]",
        "> the pool is full",
        "> <@U0BOT> restart it",
        "> Alert",
        "> 97 of 100",
        "> [file: pool.log]",
        "> │ too many clients",
        "[file: a.png]",
    ]
    assert [file["id"] for file in files_in(message)] == ["F1", "F2"] and not mentions(message)
    assert "too many" not in without_previews(readable(message))


def test_a_forward_without_blocks_or_a_name_still_says_whose_words_they_are():
    message = {"attachments": [{"is_msg_unfurl": True, "author_id": "U0BOB", "text": "a &lt; b"}]}
    assert readable(message) == "[Forwarded message, quoted from <@U0BOB>]\n> a < b"


def test_a_snippet_shows_its_first_lines_as_they_are():
    message = {"files": [{"id": "F1", "name": "two\nlines.txt", "preview": "<!here> a &amp; b\r\nc"}]}
    assert readable(message) == "[file: two lines.txt]\n│ <!here> a &amp; b\n│ c"


TASK = {
    "task_id": "1",
    "title": "Drain",
    "status": "error",
    "details": rich("node-7"),
    "output": rich("stuck"),
}
SOURCE = {"type": "url", "url": "https://ex.com/r", "text": "Runbook"}
CELLS = [{"type": "raw_text", "text": "db1"}, {"type": "raw_number", "value": 0}, rich("down")]
CARD = {"type": "card", "title": plain("api"), "subtitle": plain("eu"), "subtext": plain("since 9")}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "data_table", "caption": "Hosts", "rows": [CELLS]}, ["Hosts", "db1 | 0 | down"]),
        (
            {"type": "container", "rich_text_title": rich("Deploy"), "child_blocks": [rich("failed"), CARD]},
            ["Deploy", "failed", "api", "eu", "since 9"],
        ),
        (
            {"type": "plan", "title": "Repair", "tasks": [TASK]},
            ["Repair", "Drain (error)", "node-7", "stuck"],
        ),
        (
            {"type": "task_card", **TASK, "sources": [SOURCE]},
            ["Drain (error)", "node-7", "stuck", "Runbook (https://ex.com/r)"],
        ),
        ({"type": "carousel", "elements": [CARD]}, ["api", "eu", "since 9"]),
        ({"type": "layout", "label": "Grid", "rows": [{"items": [{"block": rich("a")}]}]}, ["Grid", "a"]),
    ],
)
def test_newer_blocks_are_read(block, expected):
    assert readable({"bot_id": "B1", "blocks": [block]}).splitlines() == expected
