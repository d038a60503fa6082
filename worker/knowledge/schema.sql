CREATE TABLE documents (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    summary TEXT NOT NULL, -- JSON: the fields of a search result
    chunks TEXT NOT NULL,  -- JSON
    body TEXT NOT NULL,
    front_matter TEXT NOT NULL
);
CREATE INDEX documents_of_source ON documents (source);

-- One row per document, under its number. Ranking every chunk would take several times as long.
CREATE VIRTUAL TABLE words USING fts5 (title, headings, body, tokenize = 'porter unicode61 remove_diacritics 2');

-- The chunks of one search's best documents, ranked in turn to find the snippets.
CREATE VIRTUAL TABLE passages USING fts5 (text, number UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2');
