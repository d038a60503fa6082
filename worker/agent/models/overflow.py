"""Recognises the many ways in which servers say that a conversation is too long."""

import re

_CERTAIN = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|model_context_window_exceeded"
    r"|request too large for",  # a 429 for more tokens than a whole minute allows, which no wait mends
    re.IGNORECASE,
)
_WINDOW = r"context[ _]?(length|size|window|limit)|available context|n_ctx|max_model_len|model length"
_AMOUNT = (
    r"(input|prompt|message|request|total|sequence|conversation)s?['`]?[ _](length|size|tokens?)"
    r"|tokens? (count|limit)|(number of|many|max(imum)?) (input |prompt )?tokens|tokens in\b|\d tokens"
)
_EXCESS = (
    r"exceed|overflow|too (long|large|big|many)|(more|greater|longer|larger) than|maximum|at most|only|"
    r"must (be|have)|should be|range of|\bbut\b|reduce"
)
_SUBJECT_AND_EXCESS = re.compile(rf"(?=.*({_WINDOW}|{_AMOUNT}))(?=.*({_EXCESS}))", re.IGNORECASE | re.DOTALL)
_TOO_LONG = re.compile(
    r"(prompt|input|conversation|messages?|context|content'?: string)( is| was| are)? too (long|large|big)"
    r"|exceeds? (the )?context\b(?! deadline)",
    re.IGNORECASE,
)
_ABOUT_INPUT = re.compile(r"context|input|prompt|messages|request (has|contains)", re.IGNORECASE)
_ABOUT_OUTPUT = re.compile(
    r"max_?(completion_|output_?|new_)?tokens|(output|completion) tokens", re.IGNORECASE
)
_ABOUT_PACE = re.compile(r"rate.?limit|throttl|per min|please wait|try again in", re.IGNORECASE)
_LONGEST = 2000


def is_overflow(said: str, status: int) -> bool:
    said = said[:_LONGEST]
    if status == 413 or _CERTAIN.search(said):
        return True
    if status in (401, 402, 403, 429) or _ABOUT_PACE.search(said):
        return False
    if _ABOUT_OUTPUT.search(said) and not _ABOUT_INPUT.search(said):
        return False  # `max_tokens` is too high for this model, however short the conversation
    return bool(_TOO_LONG.search(said) or _SUBJECT_AND_EXCESS.match(said))
