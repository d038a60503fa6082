"""Runbooks as people save them can be found, whatever is typed into the search."""

import asyncio
import random
import uuid
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.core.config.settings import Settings
from worker.core.errors import Failure
from worker.knowledge import front_matter
from worker.knowledge.base import KnowledgeBase
from worker.knowledge.documents import MAX_CHUNK, outline
from worker.knowledge.index import Index
from worker.knowledge.sources import sources_of

FAILOVER = """\
# Database failover

For the café's primary.

## Checks
```sh
# not a heading
pg_isready
```

Promotion
---------
Promote the replica, then restart the api-gateway.
"""


def write(path, text, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, **options)


@pytest.fixture
async def open_base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("handlers/knowledge/db/failover.md", FAILOVER)
    write("handlers/knowledge/disk-full.txt", "Delete old logs.\0Then the gateway and the api recover.")
    opened = []

    def open_base(config=""):
        write("moonbus.toml", config)
        opened.append(KnowledgeBase(sources_of(Settings.load().config, Path("handlers"))))
        return opened[-1]

    yield open_base
    for base in opened:
        await base.close()


async def found(base, query, **options):
    return [result["source_id"] for result in await base.search(query, **options)]


async def test_a_question_finds_the_section_by_word_stems(open_base):
    base = open_base()
    [result] = await base.search("How do I start promoting replicas?")
    assert (result["title"], result["source"]) == ("Database failover", "filesystem:knowledge")
    assert result["snippet"].startswith("Promotion")
    assert result["score"] > 0
    document = await base.get(result["id"])
    assert (document["body"], document["content_type"]) == (FAILOVER, "text/markdown")
    assert [chunk["text"].split("\n")[0] for chunk in document["chunks"]] == [
        "# Database failover",
        "## Checks",
        "Promotion",
    ]


async def test_names_phrases_accents_and_unspaced_scripts_match(open_base):
    write("handlers/knowledge/再起動.MD", "データベースを再起動してください。")
    base = open_base()
    assert await found(base, "disk") == ["disk-full.txt"]
    assert await found(base, "api-gateway") == ["db/failover.md", "disk-full.txt"]
    assert await found(base, "CAFE") == ["db/failover.md"]
    assert [result["snippet"] for result in await base.search("再起動")] == [
        "データベースを再起動してください。"
    ]


LANGUAGES = {
    "korean": ("데이터베이스가 느리면 인덱스를 확인한다", ["데이터베이스 인덱스", "인덱스가", "확인"]),
    "korean-mixed": ("Kafka를 끄고 큐를 비운다", ["Kafka가", "큐", "큐가"]),
    "chinese": ("磁盘满了就删除旧日志", ["删除日志"]),
    "thai": ("ถ้าฐานข้อมูลช้าให้ตรวจสอบดัชนี", ["ฐานข้อมูล", "ดัชนี"]),
    "khmer": ("សូមពិនិត្យមូលដ្ឋានទិន្នន័យ", ["ទិន្នន័យ"]),
    "tamil": ("தரவுத்தளத்தை சரிபார்க்கவும்", ["தரவுத்தளம்"]),
    "arabic": ("تحقق من الفهرس وبالخادم", ["فهرس", "الخادم"]),
    "hebrew": ("בדוק את האינדקס בשרת", ["אינדקס", "שרת"]),
    "turkish": ("Veritabanındaki dizinleri denetleyin", ["veritabanı", "dizin"]),
    "russian": ("Проверьте индексы таблицы", ["индекс", "таблица"]),
    "finnish": ("Tarkista tietokantapalvelimen levytila", ["tietokanta"]),
}


async def test_a_word_is_found_with_particles_or_endings_on_it_and_without_spaces(open_base):
    for name, (sentence, _) in LANGUAGES.items():
        write(f"handlers/knowledge/{name}.md", sentence)
    base = open_base()
    for name, (sentence, queries) in LANGUAGES.items():
        for query in queries:
            assert [(hit["title"], hit["snippet"]) for hit in await base.search(query)] == [(name, sentence)]
    assert await found(base, "네트워크 장애 เครือข่าย الشبكة") == []


@pytest.mark.parametrize(
    "front",
    [
        "---\ntitle: Vacuum\n# a comment\ntags:\n  - autovacuum\n---\n",
        '\n--- \n# a comment\n\ntitle: "Vacuum"\ntags: autovacuum\n...\n',
        "+++\ntitle = 'Vacuum'\ntags = ['autovacuum']\n+++\n",
        '{\n  "title": "Vacuum",\n  "tags": {\n    "autovacuum": 1\n  }\n}\n',
        '{"title": "Vacuum", "tags": "autovacuum"}\n',
        ';;;\n"title": "Vacuum", "tags": "autovacuum"\n;;;\n',
        "<!-- Title: Vacuum -->\n<!--\nLabel: autovacuum\n-->\n",
    ],
)
async def test_front_matter_gives_the_title_and_is_searched_but_never_quoted(open_base, front):
    write(
        "handlers/knowledge/a.md", f"{front}\nRun it by hand.\n\n---\n", encoding="utf-8-sig", newline="\r\n"
    )
    base = open_base()
    [hit] = await base.search("autovacuum")
    assert (hit["title"], hit["snippet"]) == ("Vacuum", "Run it by hand. ---")
    assert (await base.get(hit["id"]))["front_matter"] == front


@pytest.mark.parametrize("text", ["---\nDo this first.\n---\nThen that.", "---\nkey: open", '{"a": 1}\n'])
def test_what_only_begins_like_front_matter_is_prose(text):
    assert front_matter.of(text) == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_a_file_from_windows_reads_the_same(open_base, encoding):
    write("handlers/knowledge/db/failover.md", FAILOVER, encoding=encoding, newline="\r\n")
    base = open_base()
    [result] = await base.search("café")
    assert (await base.get(result["id"]))["body"] == FAILOVER


async def test_edits_new_files_and_deletions_are_picked_up_and_ids_stay(open_base):
    base = open_base()
    [before] = await base.search("replica")
    write("handlers/knowledge/db/failover.md", "---\ntitle: 'Switchover'\n---\nCall the vendor.")
    write("handlers/knowledge/new.md", "Page the vendor's vendor.")
    Path("handlers/knowledge/disk-full.txt").unlink()
    while await found(base, "vendor logs replica") != ["new.md", "db/failover.md"]:
        await asyncio.sleep(0.05)
    assert (await base.get(before["id"]))["title"] == "Switchover"
    assert uuid.UUID(before["id"]) == uuid.uuid5(
        uuid.uuid5(uuid.NAMESPACE_URL, "moonbus:knowledge"), "filesystem:knowledge/db/failover.md"
    )
    with pytest.raises(Failure, match="no document has the id"):
        await base.get("nonsense")


async def test_configured_folders_have_globs_and_a_bad_one_costs_only_itself(open_base):
    for name in ("a.md", "deep/b.md", "deep/drafts/c.md", "d.txt", ".hidden/e.md"):
        write(f"docs/{name}", "the replica")
    write("docs/binary.md", "PK\3\4\0\0")
    base = open_base("""
        [connectors.filesystem.docs]
        root = "docs"
        include_globs = ["**/*.md"]
        exclude_globs = ["drafts/"]
        [connectors.filesystem.gone]
        root = "nowhere"
    """)
    assert sorted(await found(base, "replica", source="filesystem:docs")) == ["a.md", "deep/b.md"]
    assert len(await found(base, "replica", source="filesystem")) == 3
    assert len(await found(base, "replica", limit=1)) == 1
    _, docs, gone = await base.sources()
    assert docs["healthy"]
    assert "binary.md: not a text file" in docs["notes"]
    assert (gone["name"], gone["healthy"]) == ("filesystem:gone", False)


async def test_in_a_large_base_common_words_neither_hide_a_document_nor_find_nothing(open_base):
    for number in range(2100):
        write(f"handlers/knowledge/many/{number}.md", f"# Note {number}\nRestart the service.")
    write("handlers/knowledge/zz/last.md", "# Restart policy\nRestart with care.")
    base = open_base()
    assert (await found(base, "restart"))[0] == "zz/last.md"
    assert (await found(base, "restart service replica"))[0] == "db/failover.md"
    assert len(await found(base, "service")) == 12


async def test_passing_over_unlikely_documents_does_not_change_the_ranking(open_base, monkeypatch):
    rng, words = random.Random(1), [f"w{rank}" for rank in range(300)]
    weights = [1 / (rank + 4) for rank in range(300)]
    monkeypatch.setattr("worker.knowledge.index._CANDIDATES", 0)  # a large base, as it were
    for number in range(400):
        write(f"handlers/knowledge/{number}.md", " ".join(rng.choices(words, weights, k=rng.randint(5, 40))))
    base, queries = open_base(), [" ".join(rng.choices(words[4:], weights[4:], k=5)) for _ in range(60)]

    async def scores():
        return [[hit["score"] for hit in await base.search(query, 5)] for query in queries]

    quick = await scores()
    monkeypatch.setattr("worker.knowledge.index._CANDIDATES", 1000)
    assert quick == await scores()


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(['"', "*", "NEAR(", " OR ", "-", "title:", "^", "\0", "\ud800"]) | st.text()))
def test_a_query_is_never_syntax(pieces):
    index = Index()
    assert index.search("".join(pieces), 12, None) == []
    index.close()


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(["# a", "```", "---", "===", "", "text", "x" * 4500, "word " * 900, "title: t"]))
)
def test_chunks_are_bounded_and_lose_nothing(lines):
    text = "\n".join(lines)
    _, _, chunks = outline(text)
    assert all(len(chunk) <= MAX_CHUNK for chunk in chunks)
    assert "".join("".join(chunks).split()) == "".join(text.split())
