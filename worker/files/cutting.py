"""Where to cut a text. Output filters see one piece at a time, and do not recognise half of a credential."""

_REACH = 400
_MARKS = (",", ";", " ", "\t")


def up_to_a_break(text: str) -> str:
    """`text` without its last line or, within a long line, its last word, which may be incomplete."""
    if (end := text.rfind("\n")) >= len(text) // 2:
        return text[: end + 1]
    ends = (text.rfind(mark, max(len(text) - _REACH, len(text) // 2)) for mark in _MARKS)
    return text[: next((end + 1 for end in ends if end >= 0), len(text))]


def from_a_break(text: str) -> str:
    """Likewise, without its first line or word."""
    if (start := text.find("\n", 0, len(text) // 2)) >= 0:
        return text[start + 1 :]
    starts = (text.find(mark, 0, min(_REACH, len(text) // 2)) for mark in _MARKS)
    return text[next((start + 1 for start in starts if start >= 0), 0) :]
