"""Slack's markup, blocks and command lines as text."""

import html

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.slack.format.readable import CUT, MAX_CHARACTERS, mentions, readable
from worker.slack.inbound.interactions import split_arguments

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def text(words, **style):
    return {"type": "text", "text": words, "style": style}


def rich(kind, *elements, **more):
    return {"type": f"rich_text_{kind}", "elements": list(elements), **more}


def section(words):
    return {"type": "section", "text": {"type": "mrkdwn", "text": words}}


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<@U0BOT> is p99 &gt; 2s &amp;&amp; rising?", "is p99 > 2s && rising?"),
        ("<@U0BOT|moonbus>: hello", "hello"),
        ("thanks <@U0BOT>!", "thanks!"),
        ("ask <@U0BOB|bob> in <#C0OPS|>", "ask <@U0BOB> in <#C0OPS>"),
        ("<!here> <!subteam^S1|@oncall> <!subteam^S2>", "@here @oncall @S2"),
        ("<https://ex.com/?a=1&amp;copy=2|the graph>", "the graph (https://ex.com/?a=1&copy=2)"),
        ("ping <http://db1.ex.com|db1.ex.com>, <mailto:a@ex.com|a@ex.com>", "ping db1.ex.com, a@ex.com"),
        ("since <!date^1700000000^{time}|22:13 UTC>", "since 22:13 UTC"),
        ("&amp;lt; stays an entity; so does List<int>", "&lt; stays an entity; so does List<int>"),
        ("<@U0BOT> ```\n  a:  1\n```", "```\n  a:  1\n```"),
    ],
)
def test_markup_reads_as_it_was_typed(markup, expected):
    assert readable({"text": markup}, "U0BOT") == expected


def test_an_alert_with_no_text_is_read_from_its_blocks_and_attachments():
    message = {
        "text": "",
        "bot_id": "B1",
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": "Disk full"}},
            {"type": "section", "fields": [{"type": "mrkdwn", "text": "*Host:* db1"}]},
            {"type": "divider"},
            {"type": "image", "alt_text": "usage graph", "image_url": "https://ex.com/g.png"},
            {
                "type": "actions",
                "elements": [
                    {"type": "button", "text": {"type": "plain_text", "text": "Ack"}},
                    {
                        "type": "button",
                        "text": {"type": "plain_text", "text": "Runbook"},
                        "url": "https://ex.com/r",
                    },
                ],
            },
        ],
        "attachments": [
            {
                "fallback": "unused",
                "title": "Query",
                "title_link": "https://ex.com/q",
                "fields": [{"title": "Free", "value": 0}],
            },
            {"fallback": "[no preview available]", "blocks": [section("Inodes at 99%")]},
            {"fallback": "Only a fallback"},
        ],
        "files": [{"name": "df.txt"}],
    }
    assert readable(message).splitlines() == [
        "Disk full",
        "*Host:* db1",
        "[image: usage graph]",
        "[Ack] Runbook (https://ex.com/r)",
        "Query (https://ex.com/q)",
        "Free: 0",
        "Inodes at 99%",
        "Only a fallback",
        "[file: df.txt]",
    ]


def test_rich_text_keeps_its_lists_code_quotes_and_tables():
    elements = [
        rich(
            "section", {"type": "user", "user_id": "U0BOB"}, text(" run "), text("a<b", code=True), text("\n")
        ),
        rich(
            "list",
            rich("section", text("drain")),
            rich("section", text("reboot", strike=True)),
            style="ordered",
        ),
        rich("preformatted", text("x = 1")),
        rich("quote", text("one\ntwo")),
    ]
    row = [{"type": "raw_text", "text": "db1"}, {"type": "raw_text", "text": "99%"}]
    message = {"blocks": [{"type": "rich_text", "elements": elements}, {"type": "table", "rows": [row]}]}
    assert (
        readable(message)
        == "<@U0BOB> run `a<b`\n1. drain\n2. ~reboot~\n```\nx = 1\n```\n> one\n> two\ndb1 | 99%"
    )


def test_a_notification_text_is_kept_only_where_it_adds_something():
    blocks = [section("*Deploy* of api finished")]
    assert readable({"text": "Deploy of api…", "blocks": blocks}) == "*Deploy* of api finished"
    assert readable({"text": "Production", "blocks": blocks}) == "Production\n*Deploy* of api finished"


def test_typed_and_forwarded_mentions_mention_nobody():
    message = {"text": "&lt;@U0BOT&gt; <@U0BOB> <@U0BOB>", "attachments": [{"text": "<@U0BOT> deploy"}]}
    assert mentions(message) == ["U0BOB"]


def test_a_huge_message_is_cut_and_says_so():
    result = readable({"text": "start", "attachments": [{"text": "x" * 8000}] * 100})
    assert (len(result), result[:5], result.endswith(CUT)) == (MAX_CHARACTERS, "start", True)


@seeded
@given(st.text(st.sampled_from("<>&@#!|;ltgamp U0:/é\n")))
def test_whatever_is_typed_comes_back_unchanged(typed):
    assert readable({"text": html.escape(typed, quote=False)}, "U0") == typed.strip()
    assert readable({"blocks": [rich("section", text(typed))]}, "U0") == typed.strip()


FIELDS = st.sampled_from(
    [
        "type",
        "text",
        "elements",
        "fields",
        "blocks",
        "attachments",
        "files",
        "rows",
        "style",
        "url",
        "indent",
        "title",
    ]
)
KINDS = st.sampled_from(
    ["rich_text_list", "table", "button", "link", "text", "user", "image", "section", "<!date^>", "<|>"]
)
SHAPES = st.recursive(
    st.none() | st.booleans() | st.integers() | KINDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=4),
    max_leaves=15,
)


@seeded
@given(SHAPES)
def test_blocks_of_any_shape_never_hide_the_text(shape):
    assert readable({"text": "headline", "blocks": [shape], "attachments": [shape]}).startswith("headline")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  deploy\xa0api   prod ", ["deploy", "api", "prod"]),
        ('say "two words" \'and more\' ""', ["say", "two words", "and more", ""]),
        ("say “two words” ‘it’s fine’ „so“", ["say", "two words", "it’s fine", "so"]),
        ("don't split what's plain", ["don't", "split", "what's", "plain"]),
        ('note="roll it back" C:\\temp', ["note=roll it back", "C:\\temp"]),
        ('an "open quote', ["an", '"open', "quote"]),
    ],
)
def test_a_command_splits_on_spaces_and_quotes(line, expected):
    assert split_arguments(line) == expected


@seeded
@given(st.lists(st.text(st.sampled_from("ab '’=\\\n"))))
def test_quoted_arguments_come_back_whole(arguments):
    assert split_arguments(" ".join(f"“{argument}”" for argument in arguments)) == arguments
