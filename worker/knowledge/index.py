"""The full-text index, in memory. It blocks, and belongs to the one thread that made it."""

import sqlite3
from pathlib import Path

from worker.core import data
from worker.core.data import Json
from worker.knowledge.documents import Document
from worker.knowledge.words import indexable, readable, terms_of

_SUMMARY = ("id", "title", "source", "source_id", "source_url", "content_type", "updated_at")
_SNIPPET_WORDS = 48
_CANDIDATES = 2000


class Index:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))

    def close(self) -> None:
        self._db.close()

    def replace(self, stale_ids: list[str], documents: list[Document]) -> None:
        with self._db:
            for document_id in stale_ids:
                self._remove(document_id)
            for document in documents:
                self._remove(document.id)
                self._add(document)

    def search(self, query: str, limit: int, sources: list[str] | None) -> list[dict[str, Json]]:
        """The best documents first. `sources` of None means all."""
        terms = terms_of(query)
        if not terms:
            return []
        scores: dict[int, float] = {}
        for expression, candidates in self._rounds(terms):
            for number, score in self._ranked(expression, candidates, limit, sources):
                if len(scores) < limit:
                    scores.setdefault(number, min([score, *scores.values()]))
            if len(scores) == limit:
                break
        rows = {
            number: self._db.execute(
                "SELECT summary, chunks FROM documents WHERE number = ?", [number]
            ).fetchone()
            for number in scores
        }
        snippets = self._snippets(
            " OR ".join(terms), {number: data.loads(row[1]) for number, row in rows.items()}
        )
        return [
            data.loads(rows[number][0]) | {"score": score, "snippet": snippets[number]}
            for number, score in scores.items()
        ]

    def get(self, document_id: str) -> dict[str, Json] | None:
        row = self._db.execute(
            "SELECT summary, chunks, body FROM documents WHERE id = ?", [document_id]
        ).fetchone()
        if row is None:
            return None
        chunks = [{"index": index, "text": text} for index, text in enumerate(data.loads(row[1]))]
        return {**data.loads(row[0]), "body": row[2], "chunks": chunks}

    def _add(self, document: Document) -> None:
        summary = data.dumps({name: getattr(document, name) for name in _SUMMARY})
        row = (document.id, document.source, summary, data.dumps(document.chunks), document.body)
        number = self._db.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        names = f"{document.title}\n{document.source_id.rpartition('.')[0]}"
        columns = map(indexable, (names, "\n".join(document.headings), document.body))
        self._db.execute(
            "INSERT INTO words (rowid, title, headings, body) VALUES (?, ?, ?, ?)", (number, *columns)
        )

    def _remove(self, document_id: str) -> None:
        if row := self._db.execute("SELECT number FROM documents WHERE id = ?", [document_id]).fetchone():
            self._db.execute("DELETE FROM documents WHERE number = ?", row)
            self._db.execute("DELETE FROM words WHERE rowid = ?", row)

    def _rounds(self, terms: list[str]) -> list[tuple[str, int]]:
        """Expressions to try until there are enough results, each with how many matches to rank.

        BM25 gives no weight to a word that most documents have, yet ranking by it costs the most.
        So in a large base such words only fill up what the others leave, titles and headings first.
        """
        [total] = self._db.execute("SELECT count(*) FROM documents").fetchone()
        if total <= _CANDIDATES:
            return [(" OR ".join(terms), total)]
        counting = "SELECT count(*) FROM words WHERE words MATCH ?"
        common = [term for term in terms if self._db.execute(counting, [term]).fetchone()[0] >= total / 2]
        rare, usual = " OR ".join(term for term in terms if term not in common), " OR ".join(common)
        fillers = [(f"{{title headings}}: ({usual})", _CANDIDATES), (usual, _CANDIDATES)] if usual else []
        return [(rare, total), *fillers] if rare else fillers

    def _ranked(
        self, expression: str, candidates: int, limit: int, sources: list[str] | None
    ) -> list[tuple[int, float]]:
        names = None if sources is None else data.dumps(sources)
        # The `+` keeps SQLite from running the match once for each document of the source.
        return self._db.execute(
            """SELECT * FROM (
                   SELECT rowid, -bm25(words, 5, 2, 1) AS score FROM words
                   WHERE words MATCH :expression AND (:sources IS NULL OR +rowid IN (
                       SELECT number FROM documents WHERE source IN (SELECT value FROM json_each(:sources))))
                   LIMIT :candidates
               ) ORDER BY score DESC LIMIT :limit""",
            {"expression": expression, "sources": names, "candidates": candidates, "limit": limit},
        ).fetchall()

    def _snippets(self, expression: str, chunks: dict[int, list[str]]) -> dict[int, str]:
        """For each document, the matching words of its best chunk; else its beginning."""
        snippets = {n: " ".join("".join(texts[:1]).split()[:_SNIPPET_WORDS]) for n, texts in chunks.items()}
        try:
            passages = ((indexable(text), number) for number, texts in chunks.items() for text in texts)
            self._db.executemany("INSERT INTO passages VALUES (?, ?)", passages)
            worst_first = self._db.execute(
                """SELECT number, snippet(passages, 0, '', '', '…', ?) FROM passages
                   WHERE passages MATCH ? ORDER BY bm25(passages) DESC, rowid DESC""",
                (_SNIPPET_WORDS, expression),
            )
            return snippets | {number: readable(snippet) for number, snippet in worst_first}
        finally:
            self._db.rollback()
