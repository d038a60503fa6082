"""Typed text becomes Slack's markup, and that becomes what the page draws."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.console.playground.mrkdwn import rich_text_of
from worker.console.playground.typing_in import as_markup, as_typed

NAMES = {"U0ADA": "Ada", "C0OPS": "ops"}
PIECES = [
    "@Ada",
    "#ops",
    "@here",
    "https://a.example/?b=1&c=2",
    "<@U0ADA>",
    "&lt;",
    "é",
    "x",
    " ",
    "\n",
    "```",
]
TYPED = st.lists(st.sampled_from([*PIECES, *"*_~`<>&|@#"])).map("".join)


def spans_of(markup):
    return [span for element in rich_text_of(markup) for span in element["elements"]]


@settings(derandomize=True, deadline=None)
@given(TYPED)
def test_a_message_is_edited_as_it_was_typed(typed):
    assert as_typed(as_markup(typed, NAMES), NAMES) == typed


@settings(derandomize=True, deadline=None)
@given(TYPED)
def test_drawing_loses_no_letter(typed):
    shown = "".join(span.get("text") or span.get("url", "") for span in spans_of(as_markup(typed, {})))
    assert shown.count("é") + shown.count("%C3%A9") == typed.count("é")


@pytest.mark.parametrize(
    ("typed", "markup"),
    [
        ("@ada, see #OPS.", "<@U0ADA>, see <#C0OPS|ops>."),
        ("`@Ada` a@Ada @nobody #Ada", "`@Ada` a@Ada @nobody #Ada"),
        ("<@U0ADA> & (https://a.example/x).", "&lt;@U0ADA&gt; &amp; (<https://a.example/x>)."),
    ],
)
def test_only_known_names_outside_code_become_references(typed, markup):
    assert as_markup(typed, NAMES) == markup


@pytest.mark.parametrize(
    ("markup", "styled"),
    [
        ("*a _b_* c", {"a ": {"bold"}, "b": {"bold", "italic"}}),
        ("2*3*4 and snake_case_name, * a *", {}),
        ("`*a* &lt;b&gt;`", {"*a* <b>": {"code"}}),
        ("```\n*a*\n```", {}),
    ],
)
def test_marks_style_whole_words_outside_code(markup, styled):
    assert {span["text"]: set(span["style"]) for span in spans_of(markup) if span.get("style")} == styled
