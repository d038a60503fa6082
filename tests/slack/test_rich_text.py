"""Markdown as rich text and tables, judged by the stand-in's rules."""

import random
import re

import pytest

from tests.support import slack_rich_text as rich_text
from tests.support import slack_rules as rules
from worker.slack.format import cards
from worker.slack.format.compose import Draft, compose
from worker.slack.format.fallbacks import in_mrkdwn, smaller
from worker.slack.format.readable import readable

BOLD = {"bold": True}


def text(content, style=None):
    return {"type": "text", "text": content} | ({"style": style} if style else {})


def section(*leaves):
    return {"type": "rich_text_section", "elements": list(leaves)}


def listed(style, *items, **more):
    return {
        "type": "rich_text_list",
        "style": style,
        "elements": [section(text(item)) for item in items],
        **more,
    }


def accepted(pieces):
    """Each must do for an edit, whose limits are the tighter ones."""
    for piece in pieces:
        rules.check_content(piece | {"ts": "1.2"}, blocks_limit=13_200)
    return pieces


def elements_of(markdown, mention=()):
    (piece,) = accepted(compose(Draft(markdown, list(mention))))
    (block,) = piece["blocks"]
    return block["elements"]


def tables_in(pieces):
    return [
        rich_text.cells_of(block) for piece in pieces for block in piece["blocks"] if block["type"] == "table"
    ]


def markdown_table(rows):
    heading, *body = ("|" + "|".join(row) + "|" for row in rows)
    return "\n".join([heading, "|-" * len(rows[0]) + "|", *body])


def grid(rows, columns, width=0):
    return [[f"r{row}c{column}".ljust(width, "x") for column in range(columns)] for row in range(rows)]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("a < b & <!here>", [section(text("a < b & <!here>"))]),
        (r"\*not bold\*", [section(text("*not bold*"))]),
        (
            "**a `b`**\n\nc",
            [section(text("a ", BOLD), text("b", BOLD | {"code": True}), text("\n\nc"))],
        ),
        (
            "**[docs](https://x.io/a?b&c)** in <#C0OPS>",
            [
                section(
                    {"type": "link", "url": "https://x.io/a?b&c", "text": "docs", "style": BOLD},
                    text(" in "),
                    {"type": "channel", "channel_id": "C0OPS"},
                )
            ],
        ),
        (
            "[https://bank.example](https://evil.example)",
            [
                section(
                    text("https://bank.example ("), {"type": "link", "url": "https://evil.example"}, text(")")
                )
            ],
        ),
        ("[run](slack://open)", [section(text("run (slack://open)"))]),
        (
            ":fire::+1::skin-tone-3: at 12:30:45 in std::vec::Vec",
            [
                section(
                    {"type": "emoji", "name": "fire"},
                    {"type": "emoji", "name": "+1::skin-tone-3"},
                    text(" at 12:30:45 in std::vec::Vec"),
                )
            ],
        ),
        (
            "3. a\n   - b\n   - c\n4. d\n5. e",
            [
                listed("ordered", "a", offset=2),
                listed("bullet", "b", "c", indent=1),
                listed("ordered", "d", "e", offset=3),
            ],
        ),
        (
            "> a\n>\n> b\n> - c",
            [{"type": "rich_text_quote", "elements": [text("a\n\nb")]}, listed("bullet", "c", border=1)],
        ),
        (
            "````Python\n``` :fire: @here\n````",
            [
                {
                    "type": "rich_text_preformatted",
                    "language": "python",
                    "elements": [text("``` :fire: @here")],
                }
            ],
        ),
    ],
)
def test_markdown_becomes_slacks_own_elements(markdown, expected):
    assert elements_of(markdown) == expected


@pytest.mark.parametrize(
    ("before", "marked", "after"),
    [
        ("原因は", "接続数の上限", "です。"),
        ("", "注意：", "先备份。"),
        ("これは", "「重要」", "です"),
        ("这是", "“重要”", "的"),
        ("API", "接続数", "100"),
        ("", "注意：", "API"),
        ("", "설정(config)", "을 보세요"),
        ("값은 ", "90%", "입니다"),
        ("ดู", "หมายเหตุ:", "ข้อความ"),
    ],
)
@pytest.mark.parametrize(
    ("marks", "style", "mrkdwn"), [("**", "bold", "*"), ("*", "italic", "_"), ("~~", "strike", "~")]
)
def test_emphasis_needs_no_space_in_scripts_that_have_none(before, marked, after, marks, style, mrkdwn):
    markdown = f"{before}{marks}{marked}{marks}{after}"
    leaves = [text(before), text(marked, {style: True}), text(after)]
    assert elements_of(markdown) == [section(*(leaf for leaf in leaves if leaf["text"]))]
    (fallback,) = in_mrkdwn(compose(Draft(markdown))[0])
    assert fallback["text"] == f"{before}\u200b{mrkdwn}{marked}{mrkdwn}\u200b{after}"


@pytest.mark.parametrize("typed", ["報告_最終_版.txt", "2**3**4", "値は 2 * 3 * 4 です"])
def test_marks_that_mean_no_emphasis_stay(typed):
    assert elements_of(typed) == [section(text(typed))]


@pytest.mark.parametrize(
    "markdown", ["hello <@U0BOB>", "`<@U0BOB>`", "```\n<@U0BOB>\n```", "|a|\n|-|\n|<@U0BOB>|", "- x", ""]
)
def test_whoever_is_in_mention_is_notified_outside_any_table(markdown):
    (piece,) = accepted(compose(Draft(markdown, ["U0BOB", "S0OPS", "here"])))
    prose = {"blocks": [block for block in piece["blocks"] if block["type"] == "rich_text"]}
    for version in (prose, {"text": piece["text"]}, *in_mrkdwn(piece)):
        assert sorted(rules.pinged_by(version)) == ["S0OPS", "U0BOB", "here"]


def test_a_table_keeps_its_styles_alignment_and_empty_cells():
    (piece,) = accepted(
        compose(Draft("Before.\n\n|pod|n|\n|-|-:|\n|**api**||\n|[log](https://x.io)|2|\n\nAfter."))
    )
    assert [block["type"] for block in piece["blocks"]] == ["rich_text", "table", "rich_text"]
    assert tables_in([piece]) == [[["pod", "n"], ["*api*", ""], ["<https://x.io|log>", "2"]]]
    assert [column.get("align") for column in piece["blocks"][1]["column_settings"]] == [None, "right"]


@pytest.mark.parametrize("width", [0, 15])
def test_a_table_of_300_rows_and_12_columns_takes_at_most_six_messages(width):
    rows = grid(301, 12, width)
    pieces = accepted(compose(Draft("All pods:\n\n" + markdown_table(rows) + "\n\nThat is all.")))
    assert len(pieces) <= 6
    assert all(table[0] == rows[0] for table in tables_in(pieces))
    assert [row for table in tables_in(pieces) for row in table[1:]] == rows[1:]


def test_a_table_of_over_20_columns_repeats_its_first():
    rows = grid(3, 25)
    assert tables_in(accepted(compose(Draft(markdown_table(rows))))) == [
        [row[:20] for row in rows],
        [row[:1] + row[20:] for row in rows],
    ]


def test_a_row_that_fits_no_table_is_shown_as_it_was_written():
    source = markdown_table([["a", "b"], ["word " * 3000, "end"]])
    pieces = accepted(compose(Draft(source)))
    assert "".join(map(rules.shown_text, pieces)).replace("```", "").split() == source.split()


def test_many_small_tables_do_not_each_take_a_message():
    pieces = accepted(compose(Draft("\n\n".join(f"|a|\n|-|\n|n{n}|" for n in range(200)))))
    assert len(pieces) < 35
    assert re.findall(r"n(\d+)", " ".join(map(rules.shown_text, pieces))) == [*map(str, range(200))]


def test_a_handlers_tables_get_a_message_each_and_are_cut_to_fit():
    def block(rows):
        return {
            "type": "table",
            "rows": [[{"type": "raw_text", "text": cell} for cell in row] for row in rows],
        }

    small, long = [["a", ""]], grid(150, 2)
    blocks = [block(small), {"type": "markdown", "text": "|m|\n|-|\n|d|"}, block(long)]
    pieces = accepted(compose(Draft("Tables", blocks=blocks)))
    assert tables_in(pieces) == [small, [["m"], ["d"]], long[:100], long[:1] + long[100:]]


def test_a_notification_and_a_closed_card_fit_an_edit_in_any_script():
    accepted(compose(Draft("障" * 3000, blocks=[{"type": "divider"}])))
    (card,) = compose(cards.card("障" * 3000, "key", "small print", []))
    for shown in (card, *in_mrkdwn(card)):
        for question in (shown, cards.question_in(shown)):
            (closed,) = accepted([cards.closed(question, "Approved by 山田.")])
            assert rules.shown_text(closed) == "障" * 3000 + "\nApproved by 山田."


@pytest.mark.parametrize(
    "rows", [[[]], [[None, 1], "x", [{"type": "rich_text", "elements": [{"elements": [{}, {"style": 3}]}]}]]]
)
def test_blocks_that_only_pose_as_ours_are_read_without_a_fault(rows):
    odd = [{"type": "rich_text_list", "indent": 10**9, "offset": "x", "elements": [{}]}, {"elements": 7}]
    blocks = [{"type": "table", "rows": rows}, {"type": "rich_text", "elements": odd}]
    message = {"text": "headline", "blocks": [block | {"block_id": "moonbus.text.1"} for block in blocks]}
    assert readable(message).startswith("headline")


class Author:
    """Writes Markdown of every shape and of sizes around the limits. Its words are numbered."""

    NOISE = (
        "<!here>",
        "@channel",
        "<@U0BOB>",
        "a&b<c",
        "障害対応の手順",
        "🙂" * 9,
        ":fire:",
        "y" * 150,
        "&lt;!here&gt;",
    )
    STYLES = ("{}", "{}", "{}", "**{}**", "_{}_", "~~{}~~", "`{}`", "[{}](https://x.io/a?b&c)", "**_{}_ z**")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.words = 0

    def line(self, longest=700):
        count = min(longest, self.random.choice([1, 2, 5, 5, 20, 20, 80, 700]))
        return " ".join(self._word() for _ in range(count))

    def block(self):
        count = self.random.choice([1, 3, 8, 110])
        longest = 700 if count < 8 else 3
        match self.random.randrange(7):
            case 0:
                return "```\n" + "\n".join(self.line(longest) for _ in range(count)) + "\n```"
            case 1:
                marker = self.random.choice(["- ", "1. ", "0. ", "> - "])
                return "\n".join(marker + self.line(longest) for _ in range(count))
            case 2:
                return "\n".join("  " * depth + "- " + self.line(5) for depth in range(min(count, 12)))
            case 3:
                columns = self.random.choice([1, 3] if count > 8 else [1, 3, 22])
                cells = [[self.line(longest // columns + 1) for _ in range(columns)] for _ in range(count)]
                return markdown_table([["h"] * columns, *cells])
            case 4:
                return "\n".join("> " + self.line(longest) for _ in range(count))
        return self.random.choice(["", "# "]) + self.line()

    def _word(self):
        self.words += 1
        noise = self.random.choice(self.NOISE) if self.random.random() < 0.2 else ""
        return f"{self.random.choice(self.STYLES).format(f'w{self.words}x')} {noise}".rstrip()


@pytest.mark.parametrize("seed", range(25))
def test_every_piece_is_taken_by_slack_pings_nobody_and_nothing_is_lost(seed):
    author = Author(seed)
    pieces = compose(Draft("\n\n".join(author.block() for _ in range(4))))
    fallback = [each for piece in pieces for each in in_mrkdwn(piece)]
    halved = [each for piece in pieces for each in smaller(piece)]
    for version in map(accepted, (pieces, fallback, halved)):
        assert not any(map(rules.pinged_by, version))
        for read in (rules.shown_text, lambda piece: readable(piece | {"bot_id": "B0BOT"})):
            found = re.findall(r"w(\d+)x", " ".join(map(read, version)))
            assert {*map(int, found)} == {*range(1, author.words + 1)}
    prose = [block for piece in pieces for block in piece["blocks"] if block["type"] != "table"]
    numbers = [*map(int, re.findall(r"w(\d+)x", " ".join(map(rich_text.shown, prose))))]
    assert numbers == sorted(set(numbers))
