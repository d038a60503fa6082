"""Turns text into what FTS5 indexes, and a question into a query in which nothing is syntax."""

import re
import unicodedata
from itertools import pairwise

MAX_WORDS = 32
_MAX_QUERY = 4000
_GAP = "\u200b"
_UNSPACED = re.compile(r"([\u3040-\u30ff\u3400-\u9fff])")  # Chinese and Japanese put no spaces between words
_WORD = re.compile(r"[^\W_]+")
_COMMON = re.compile(
    "a|an|and|are|as|at|be|by|can|could|did|do|does|for|from|has|have|how|i|if|in|is|it|its|me|my|of|on|or|"
    "our|s|should|so|t|that|the|their|there|this|to|was|we|were|what|when|where|which|who|why|will|with|you"
)


def indexable(text: str) -> str:
    if text.isascii():
        return text
    return _UNSPACED.sub(rf"{_GAP}\1{_GAP}", unicodedata.normalize("NFKC", text))


def readable(indexed: str) -> str:
    return " ".join(indexed.replace(_GAP, "").split())


def terms_of(query: str) -> list[str]:
    """The query's words, each quoted for FTS5. `api-gateway` also counts as a phrase."""
    phrases: list[str] = []
    for piece in indexable(query[:_MAX_QUERY]).lower().split():
        words = _WORD.findall(piece)
        pairs = [" ".join(pair) for pair in pairwise(words)]
        phrases += pairs if _GAP in piece and pairs else [*words, *pairs]
    telling = [phrase for phrase in phrases if not _COMMON.fullmatch(phrase)] or phrases
    return [f'"{phrase}"' for phrase in dict.fromkeys(telling)][:MAX_WORDS]
