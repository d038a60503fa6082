"""No text costs more than a bounded amount of work. One that would is shown as it was written."""

import io

import pytest
from rich.console import Console

from tests.support import slack_rules as rules
from tests.support.intricate_markdown import INTRICATE
from worker.cli.markdown import rendered
from worker.slack.format.compose import Draft, compose


def render(markdown):
    return "\n".join(piece["text"] for piece in compose(Draft(markdown)))


@pytest.mark.slow
@pytest.mark.parametrize("name", INTRICATE)
def test_an_intricate_text_is_posted_whole_and_pings_nobody(name):
    text = "**bold** <!here>\n\n" + INTRICATE[name]
    shown = "".join(map(rules.shown_text, pieces := compose(Draft(text))))
    is_whole = "".join(shown.split()) == "".join(text.split())
    assert is_whole
    assert pieces[0]["text"].startswith("**bold** &lt;!here&gt;")
    assert not any(map(rules.pinged_by, pieces))


def test_a_long_ordinary_report_keeps_its_formatting():
    section = (
        "## Checkout\n\nThe **error rate** rose after the deploy of `api`, and fell once it was rolled back."
        " Nobody was paged, since the alert waits ten minutes. See [the runbook](https://x.io/a).\n\n"
        "- Look at the pool's size, which was halved last week.\n- Ask the database's owners.\n\n"
        "```\n" + "12:00:01 GET /cart 500 upstream timed out\n" * 3 + "```\n\n"
    )
    times = 198_000 // len(section)
    is_the_same = render(section * times).split() == render(section).split() * times
    assert is_the_same


def test_a_long_heading_is_not_repeated_for_every_row():
    table = "|" + "a" * 5000 + "|b\n|-|-\n" + "c|d\n" * 500
    assert len(render(table)) < 2 * len(table)


@pytest.mark.parametrize(("text", "start"), [("fine", "bold\n"), ("![" * 5000, "**bold**\n")], ids=[1, 2])
def test_the_terminal_shows_only_an_intricate_text_as_it_was_written(text, start):
    screen = io.StringIO()
    Console(file=screen, width=80).print(rendered("**bold**\n\n" + text))
    assert screen.getvalue().replace(" ", "").startswith(start)
