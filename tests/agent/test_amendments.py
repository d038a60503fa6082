"""Whatever is edited and deleted, in whatever order, each quote keeps to its own text."""

from hypothesis import given, settings
from hypothesis import strategies as st

from worker.agent.history import quotes
from worker.agent.history.amendments import DELETED, amend

TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=20)
CHANGES = st.lists(st.tuples(st.integers(0, 3), st.none() | TEXT), max_size=8)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(TEXT, TEXT), min_size=4, max_size=4), CHANGES, st.randoms())
def test_the_latest_change_of_each_message_stands_and_nothing_else_moves(parts, changes, dice):
    def message_with(texts):
        said = [quotes.Quotation(text, str(ts), "U1", is_prompt=True) for ts, text in enumerate(texts)]
        return quotes.message_of(
            each for (lead, _), one in zip(parts, said, strict=True) for each in (lead, one)
        )

    expected = [text for _, text in parts]
    messages, amendments = [message_with(expected)], []
    for time, (ts, text) in enumerate(changes, 1):
        expected[ts] = DELETED if text is None else f"{text} (edited)"
        amendments.append({"ts": str(ts), "time": time} | ({} if text is None else {"text": text}))
    for amendment in dice.sample(amendments * 2, 2 * len(amendments)):
        amend(messages, amendment)
    assert messages[0]["text"] == message_with(expected)["text"]
    assert [quotes.text_of(*each) for each in quotes.quotes_in(messages)] == expected
