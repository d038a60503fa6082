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
