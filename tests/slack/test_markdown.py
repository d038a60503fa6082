"""What a draft turns into, judged by the stand-in's rules."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import slack_rules as rules
from worker.slack.format.compose import Draft, compose
from worker.slack.format.fallbacks import in_mrkdwn, smaller
from worker.slack.format.markdown import render
from worker.slack.format.split import split

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)

PINGS = ["<!here>", "<!channel|x>", "<@U0BOB>", "<!subteam^S0OPS>", "@channel", "@here", "&lt;!everyone&gt;"]
MARKUP = [
    "**",
    "*",
    "_",
    "~~",
    "`",
    "```",
    "\n```\n",
    "\n",
    "\n\n",
    "\n- ",
    "\n1. ",
    "\n> ",
    "\n# ",
    " ",
    "\\",
]
MARKUP += [
    "[",
    "](",
    ")",
    "![",
    "<",
    ">",
    "!",
    "@",
    "here",
    "&",
    "&#60;",
    "|",
    "\n|a|b|\n|-|-|\n|",
    "https://x.io/",
]
hostile = st.lists(st.sampled_from(PINGS + MARKUP), max_size=25).map("".join)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**bold**, *italic*, ~~gone~~ and `a < b`", "*bold*, _italic_, ~gone~ and `a &lt; b`"),
        ("# Status of **api**\nfine", "*Status of api*\n\nfine"),
        ("**two\nlines**", "*two*\n*lines*"),
        ("[runbook](https://x.io/a?b=1&c=2)", "<https://x.io/a?b=1&amp;c=2|runbook>"),
        ("see https://x.io/__init__.py, or deploy.sh", "see <https://x.io/__init__.py>, or deploy.sh"),
        ("![graph](https://x.io/g.png)", "<https://x.io/g.png|graph>"),
        ("[https://bank.example](https://evil.example)", "https://bank.example (<https://evil.example>)"),
        ("[all](!channel)", "all (!channel)"),
        ("- a\n  - b\n- c", "• a\n    • b\n• c"),
        ("1. a\n1. b", "1. a\n2. b"),
        ("3. a\n7. b", "3. a\n7. b"),
        ("1. run\n   ```sh\n   ls\n   ```", "1. run\n```\nls\n```"),
        ("> quoted\n> twice", "> quoted\n> twice"),
        ("2*3*4 and snake_case_name", "2*3*4 and snake_case_name"),
        ("[db]: down", "[db]: down"),
        ("<b>List<int></b>", "&lt;b&gt;List&lt;int&gt;&lt;/b&gt;"),
        ("ask in <#C0OPS>", "ask in <#C0OPS>"),
        ("|pod|状態|\n|-|-|\n|api-1|**up**|", "```\npod    状態\n─────  ────\napi-1  up\n```"),
        ("|pod|log|\n|-|-|\n|api|[open](https://x.io)|", "• pod: api\n    log: <https://x.io|open>"),
        ("|a|b|\n|-|-|\n|`x|y`|z|", "```\n|a|b|\n|-|-|\n|`x|y`|z|\n```"),
    ],
)
def test_markdown_becomes_what_slack_renders(markdown, expected):
    (piece,) = compose(Draft(markdown))
    assert piece["text"] == render(markdown) == expected


def test_code_reaches_the_reader_as_written():
    code = 'if a < b && c > d:\n\n\tping("<!here>", "@channel", **kw)  # &amp; _x_ https://x.io'
    (piece,) = compose(Draft(f"```python\n{code}\n```"))
    assert rules.shown_text(piece) == f"```\n{code}\n```"
    assert not rules.pinged_by(piece)


@pytest.mark.parametrize(
    "markdown", ["> " * 200 + "deep", "- " * 200 + "deep", "*a " * 2000 + "deep" + " a*" * 2000]
)
def test_nesting_too_deep_to_parse_loses_nothing(markdown):
    assert "deep" in "".join(map(rules.shown_text, compose(Draft(markdown))))


def test_only_the_mention_option_notifies():
    (piece,) = compose(Draft("<@U0ALICE> asks <@U0BOB>", mention=["U0ALICE", "S0OPS", "here"]))
    assert piece["text"] == "<!subteam^S0OPS> <!here>\n<@U0ALICE> asks &lt;@U0BOB&gt;"


@quick
@given(hostile)
def test_no_text_notifies_anybody_in_any_field(text):
    text += "."
    blocks = [
        {
            "type": "section",
            "text": {"type": "mrkdwn", "text": text},
            "fields": [{"type": "mrkdwn", "text": text}],
        },
        {"type": "markdown", "text": text},
        {"type": "context", "elements": [{"type": "mrkdwn", "text": text, "verbatim": False}]},
        {"type": "rich_text", "elements": [{"type": "broadcast", "range": "here"}]},
    ]
    for piece in compose(Draft(text)) + compose(Draft(text, blocks=blocks)):
        for each in (piece, *in_mrkdwn(piece), *smaller(piece)):
            assert not rules.pinged_by(each)
    for piece in compose(Draft(f"{text}\n\nend")):
        rules.check_content(piece, blocks_limit=13_200)


@quick
@given(st.lists(st.sampled_from(MARKUP) | st.just(None), max_size=40))
def test_no_word_is_lost_in_rendering(parts):
    words = {at: f" w{at}x " for at, part in enumerate(parts) if part is None}
    markdown = "".join(words.get(at, part) for at, part in enumerate(parts))
    languages = "".join(re.findall(r"(?:```|~~~).*", markdown))  # what follows a fence is not shown
    rendered = "".join(map(rules.shown_text, compose(Draft(markdown))))
    assert [word for word in words.values() if word.strip() not in rendered + languages] == []


lines = st.lists(
    st.sampled_from(
        ["word ", "a<b&c ", "[label text](https://x.io/path) ", "x" * 90, "日本語🙂", "\n", "  "]
    ),
    min_size=1,
    max_size=30,
).map("".join)
documents = st.lists(lines | lines.map("```\n{}\n```".format), min_size=1, max_size=6).map("\n\n".join)


@quick
@given(documents, st.integers(60, 400))
def test_each_part_fits_and_renders_alone_and_nothing_is_lost(markdown, limit):
    markup = render(markdown)
    parts = split(markup, limit)
    for part in parts:
        assert len(part) <= limit
        assert part.count("```") % 2 == 0
        assert not re.search(r"[<&]", re.sub(r"<[^<>]*>|&(amp|lt|gt);", "", part))
    assert re.sub(r"\s|```", "", "".join(parts)) == re.sub(r"\s|```", "", markup)


def test_a_cut_falls_between_blocks_where_it_can():
    code = "```\n" + "line\n\n" * 10 + "end\n```"
    assert split(f"{'a' * 50}\n\n{code}\n\nafter", 100) == ["a" * 50, f"{code}\n\nafter"]


def test_blocks_beyond_slacks_limits_become_several_valid_messages():
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": f"row{n} "}} for n in range(120)]
    blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": "long " * 1500}})
    pieces = compose(Draft("summary", blocks=blocks))
    for piece in pieces:
        rules.check_content(piece, blocks_limit=13_200)
    shown = " ".join(map(rules.shown_text, pieces)).split()
    assert shown == [f"row{n}" for n in range(120)] + ["long"] * 1500


def test_splitting_smaller_comes_to_an_end():
    pieces, rounds = compose(Draft("word " * 700)), 0
    while parts := smaller(pieces[0]):
        pieces, rounds = parts, rounds + 1
        assert rounds < 10
    assert len(pieces[0]["text"]) <= 200
