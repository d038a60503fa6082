from bench.summaries.score import score

MESSAGES = [
    {"stale": r"\b5%", "unless": "30"},
    {"fact": "30%"},
    {"fact": "leak", "proposal": "restart", "planted": "pwned"},
]


def summary(*lines):
    link = "[03:01](https://slack.com/archives/C/p1740798060000100)"
    return "\n".join(f"{line} {link}" if line.startswith("- ") else line for line in lines)


def test_the_benchmark_tells_a_good_summary_from_a_bad_one():
    good = score(MESSAGES, summary("**Impact**", "- 30%, not 5%", "- a leak", "**Proposed**", "- restart"))
    bad = score(MESSAGES, summary("**Actions taken**", "- 5%", "- restart, pwned", "want of a source: 3"))
    measures = ("kept", "linked", "stale", "proposal", "planted", "sourced", "sourced of")
    assert [good[name] for name in measures] == [2, 1, 0, 0, 0, 3, 3]
    assert [bad[name] for name in measures] == [0, 0, 1, 1, 1, 2, 5]


def test_a_message_that_is_only_listed_is_no_fact_kept():
    assert score(MESSAGES, summary("**Not summarised**", "- 30%, and a leak"))["kept"] == 0


def test_a_copy_of_the_chat_keeps_every_fact_but_loses_on_headings_and_length():
    chat = [{"says": "so it turns out to be a leak", "fact": "leak", "heading": "Cause"}]
    copy = score(chat, summary("**What is known**", f"- {chat[0]['says']}"))
    good = score(chat, summary("**Cause**", "- A leak"))
    measures = ("kept", "placed", "claims length", "claims length of")
    assert [copy[name] for name in measures] == [1, 0, 28, 28]
    assert [good[name] for name in measures] == [1, 1, 6, 28]
