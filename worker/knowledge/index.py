"""The full-text index, in memory. It blocks, and belongs to the one thread that made it."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import dropwhile
from pathlib import Path

from worker.core import data
from worker.core.data import Json
from worker.knowledge import front_matter
from worker.knowledge.documents import Document
from worker.knowledge.words import beginnings_of, indexable, terms_of, widened

_SUMMARY = ("id", "title", "source", "source_id", "source_url", "content_type", "updated_at")
_SNIPPET_WORDS = 48
_CANDIDATES = 2000
_FILLERS = 1000
_SATURATION = 2.2
"""However often a word occurs, FTS5's BM25 gives it less than this many times its weight."""
_OPTIMISM = 1.25
"""The best documents hold a word more than once. Too high costs a second ranking; too low, a longer one."""

Ranking = list[tuple[int, float]]
"""Documents by number with their scores, the best first."""


class Index:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
        self._holders = lru_cache(maxsize=10_000)(self._count_holders)

    def close(self) -> None:
        self._db.close()

    def replace(self, stale_ids: list[str], documents: list[Document]) -> None:
        self._holders.cache_clear()
        with self._db:
            for document_id in stale_ids:
                self._remove(document_id)
            for document in documents:
                self._remove(document.id)
                self._add(document)

    def search(self, query: str, limit: int, sources: list[str] | None) -> list[dict[str, Json]]:
        """The best documents first. `sources` of None means all."""
        terms = [self._findable(term) for term in terms_of(query)]
        if not terms or not limit:
            return []
        scores: dict[int, float] = {}
        for ranking in self._rounds(terms, limit, sources):
            for number, score in ranking:
                if len(scores) < limit:
                    scores.setdefault(number, min([score, *scores.values()]))
            if len(scores) == limit:
                break
        found = {
            number: self._db.execute(
                "SELECT summary, chunks, front_matter FROM documents WHERE number = ?", [number]
            ).fetchone()
            for number in scores
        }
        prose = {number: _without(front, data.loads(chunks)) for number, (_, chunks, front) in found.items()}
        snippets = self._snippets(_any_of(terms), prose)
        return [
            data.loads(found[number][0]) | {"score": score, "snippet": snippets[number]}
            for number, score in scores.items()
        ]

    def get(self, document_id: str) -> dict[str, Json] | None:
        row = self._db.execute(
            "SELECT summary, chunks, body, front_matter FROM documents WHERE id = ?", [document_id]
        ).fetchone()
        if row is None:
            return None
        chunks = [{"index": index, "text": text} for index, text in enumerate(data.loads(row[1]))]
        return {**data.loads(row[0]), "body": row[2], "front_matter": row[3], "chunks": chunks}

    def _add(self, document: Document) -> None:
        summary = data.dumps({name: getattr(document, name) for name in _SUMMARY})
        texts = (data.dumps(document.chunks), document.body, front_matter.of(document.body))
        row = (document.id, document.source, summary, *texts)
        number = self._db.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        names = f"{document.title}\n{document.source_id.rpartition('.')[0]}"
        columns = map(indexable, (names, "\n".join(document.headings), document.body))
        self._db.execute(
            "INSERT INTO words (rowid, title, headings, body) VALUES (?, ?, ?, ?)", (number, *columns)
        )

    def _remove(self, document_id: str) -> None:
        if row := self._db.execute("SELECT number FROM documents WHERE id = ?", [document_id]).fetchone():
            self._db.execute("DELETE FROM documents WHERE number = ?", row)
            self._db.execute("DELETE FROM words WHERE rowid = ?", row)

    def _rounds(self, terms: list[str], limit: int, sources: list[str] | None) -> Iterator[Ranking]:
        """Rankings to draw on until there are enough results.

        BM25 gives no weight to a word that most documents have, yet ranking by it costs the most.
        So in a large base such words only fill up what the others leave, titles and headings first.
        """
        ranked = partial(self._ranked, limit=limit, sources=sources)
        [total] = self._db.execute("SELECT count(*) FROM documents").fetchone()
        if total <= _CANDIDATES:
            yield ranked(_any_of(terms))
            return
        holders = {term: self._holders(term) for term in terms}
        if rare := {term: count for term, count in holders.items() if count < total / 2}:
            yield _best_of(rare, total, limit, ranked)
        if usual := _any_of(term for term in terms if term not in rare):
            yield ranked(f"{{title headings}}: ({usual})", candidates=_FILLERS)
            yield ranked(usual, candidates=_FILLERS)

    def _findable(self, term: str) -> str:
        """A word that no document has may be there with another ending."""
        return next(filter(self._holders, (term, *beginnings_of(term))), term)

    def _count_holders(self, term: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM words WHERE words MATCH ?", [term]).fetchone()[0])

    def _ranked(
        self, expression: str, limit: int, sources: list[str] | None, holding: str = "", candidates: int = -1
    ) -> Ranking:
        """The best of the first `candidates` matches that also match `holding`."""
        names = None if sources is None else data.dumps(sources)
        given = {"expression": expression, "holding": holding, "sources": names, "candidates": candidates}
        # The `+` keeps SQLite from running the match once for each document in the list.
        return self._db.execute(
            """SELECT * FROM (
                   SELECT rowid, -bm25(words, 5, 2, 1) AS score FROM words
                   WHERE words MATCH :expression
                   AND (:holding = '' OR +rowid IN (SELECT rowid FROM words WHERE words MATCH :holding))
                   AND (:sources IS NULL OR +rowid IN (
                       SELECT number FROM documents WHERE source IN (SELECT value FROM json_each(:sources))))
                   LIMIT :candidates
               ) ORDER BY score DESC LIMIT :limit""",
            {**given, "limit": limit},
        ).fetchall()

    def _snippets(self, expression: str, chunks: dict[int, list[str]]) -> dict[int, str]:
        """For each document, the matching words of its best chunk; else its beginning."""
        snippets = {n: " ".join("".join(texts[:1]).split()[:_SNIPPET_WORDS]) for n, texts in chunks.items()}
        try:
            passages = ((indexable(text), number) for number, texts in chunks.items() for text in texts)
            self._db.executemany("INSERT INTO passages VALUES (?, ?)", passages)
            worst_first = self._db.execute(
                """SELECT number, snippet(passages, 0, '', '', '…', ?), text FROM passages
                   WHERE passages MATCH ? ORDER BY bm25(passages) DESC, rowid DESC""",
                (_SNIPPET_WORDS, expression),
            )
            return snippets | {number: widened(snippet, text) for number, snippet, text in worst_first}
        finally:
            self._db.rollback()


def _without(front: str, chunks: list[str]) -> list[str]:
    """Front matter is searched, but is nothing to quote."""
    return list(dropwhile(lambda chunk: chunk in front, chunks))


def _any_of(terms: Iterable[str]) -> str:
    return " OR ".join(terms)


def _best_of(holders: dict[str, int], total: int, limit: int, ranked: Callable[..., Ranking]) -> Ranking:
    """Ranks by all the terms, but passes over documents whose terms cannot add up to a high enough score."""
    weights = {term: math.log((total - count + 0.5) / (count + 0.5)) for term, count in holders.items()}
    likely = max((weights[term] for term, count in holders.items() if count >= limit), default=0)
    holding, ceiling = _decisive(weights, likely * _OPTIMISM)
    best = ranked(_any_of(holders), holding=holding)
    reached = best[-1][1] if len(best) == limit else 0
    if reached >= ceiling:
        return best
    # The guess was too high. The score that was reached is a safe one.
    return ranked(_any_of(holders), holding=_decisive(weights, reached)[0])


def _decisive(weights: dict[str, float], score: float) -> tuple[str, float]:
    """What a document must match to reach `score` ("" if any term may do), and the most that others score."""
    decisive, ceiling = sorted(weights, key=weights.__getitem__, reverse=True), 0.0
    while len(decisive) > 1 and ceiling + _SATURATION * weights[decisive[-1]] < score:
        ceiling += _SATURATION * weights[decisive.pop()]
    return _any_of(decisive) if ceiling else "", ceiling
