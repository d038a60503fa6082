"""Turns text into what FTS5 indexes, and a question into a query in which nothing is syntax.

In many scripts, spaces do not mark where a word ends: there are none, or particles are written onto the word.
Those are indexed character by character, and searched by short runs of characters.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise

MAX_WORDS = 32
_MAX_QUERY = 4000
_GAP = "\u200b"
_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"  # Chinese, Japanese, Korean
_LETTERS = (
    "\u0590-\u06ff\u0900-\u0eff\u1000-\u109f\u1780-\u17ff"  # Hebrew to Arabic, India to Laos, Burmese, Khmer
)
_SYLLABLE, _LETTER = re.compile(f"[{_SYLLABLES}]"), re.compile(f"[{_LETTERS}]")
_BY_CHARACTER = re.compile(f"([{_SYLLABLES}{_LETTERS}])")
_KOREAN_PARTICLES = "가이은는을를에의도로와과만"
_ARABIC_ARTICLE = re.compile(r"\b\u0627\u0644(?=\w{3})")
_SHORTEST_BEGINNING, _LONGEST_ENDING = 4, 3
_SNIPPET_CHARACTERS = 600  # of which two in three are gaps
_WORD = re.compile(r"[^\W_]+")
_COMMON = re.compile(
    "a|an|and|are|as|at|be|by|can|could|did|do|does|for|from|has|have|how|i|if|in|is|it|its|me|my|of|on|or|"
    "our|s|should|so|t|that|the|their|there|this|to|was|we|were|what|when|where|which|who|why|will|with|you"
)


def indexable(text: str) -> str:
    if text.isascii():
        return text
    return _BY_CHARACTER.sub(rf"{_GAP}\1{_GAP}", unicodedata.normalize("NFKC", text))


def widened(snippet: str, passage: str) -> str:
    """A snippet of an indexed passage, fit to read. FTS5 counts words, which here may be single letters."""
    start = passage.find(snippet.strip("…"))
    if _GAP in snippet and len(snippet) < _SNIPPET_CHARACTERS and start >= 0:
        end = start + _SNIPPET_CHARACTERS
        snippet = "…" * snippet.startswith("…") + passage[start:end] + "…" * (end < len(passage))
    return " ".join(snippet.replace(_GAP, "").split())


def terms_of(query: str) -> list[str]:
    """The query's words, each quoted for FTS5. `api-gateway` also counts as a phrase."""
    pieces = indexable(_ARABIC_ARTICLE.sub("", query[:_MAX_QUERY])).lower().split()
    phrases = [phrase for piece in pieces for phrase in _phrases(_WORD.findall(piece))]
    telling = [phrase for phrase in phrases if not _COMMON.fullmatch(phrase)] or phrases
    return [f'"{phrase}"' for phrase in dict.fromkeys(telling)][:MAX_WORDS]


def beginnings_of(term: str) -> list[str]:
    """Terms for the words that begin like this one, the closest first. FTS5 knows only English endings."""
    word = term.strip('"')
    if not word.isalpha():
        return []
    shortest = len(word) if word.isascii() else len(word) - _LONGEST_ENDING
    return [f'"{word[:length]}"*' for length in range(len(word), max(shortest, _SHORTEST_BEGINNING) - 1, -1)]


def _phrases(words: list[str]) -> Iterator[str]:
    for length, group in groupby(words, _run_length):
        run = list(group)
        if length == 1:
            yield from (*run, *map(" ".join, pairwise(run)))
        elif len(run) == 1 and run[0] in _KOREAN_PARTICLES and len(words) > 1:
            continue  # as in "Redis가"
        else:
            yield from (" ".join(run[at : at + length]) for at in range(max(len(run) - length, 0) + 1))
            if len(run) == 2 and run[1] in _KOREAN_PARTICLES:
                yield run[0]


def _run_length(word: str) -> int:
    """How many of its kind in a row say about as much as a word."""
    return 2 if _SYLLABLE.match(word) else 3 if _LETTER.match(word) else 1
