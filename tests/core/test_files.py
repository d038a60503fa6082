"""Text comes back exactly as it was saved, or is refused. It is never misread."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from worker.core.errors import SetupError
from worker.core.files import MAX_FILE_BYTES, decode_text, read_text

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

ALPHABETS = (
    "数据库故障切换のテキスト한국어 。",
    "🚀🔥👍🏽 a",
    "{}[]!#%&*=<>|~ \n—“”…",
    'f("\1\a\x1b\x7f")\n',
    "Ã©éàß a",
)
texts = st.one_of(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), *map(st.text, ALPHABETS)
)
plain = st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=12)


@seeded
@given(texts)
@example("")
@example("# coding: cp1252\né")
@example("+/v8 is how UTF-7 starts")
@example("a log with a stray \0 in it")
def test_any_utf_8_comes_back_exactly(text):
    assert decode_text(text.encode()) == text


@seeded
@given(texts, st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]))
def test_any_text_after_a_byte_order_mark_comes_back_exactly(text, encoding):
    assert decode_text(f"\ufeff{text}".encode(encoding)) == text


@seeded
@given(texts, st.sampled_from(["utf-16-le", "utf-16-be"]))
def test_utf_16_that_starts_with_ascii_needs_no_byte_order_mark(text, encoding):
    assert decode_text(f"#{text}".encode(encoding)) == f"#{text}"


@seeded
@given(plain, st.sampled_from("éüñß’“”—€\xa0"), plain)
def test_one_accent_or_smart_quote_is_enough_for_windows_1252(before, character, after):
    text = before + character + after
    assert decode_text(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_last_byte_of_the_largest_file_counts(encoding):
    text = "a" * (MAX_FILE_BYTES - 2) + "é"
    is_exact = decode_text(text.encode(encoding)) == text  # pytest would take minutes to show a difference
    assert is_exact


@pytest.mark.parametrize("content", [b"caf\x81", b"\xff\xfea\0b", b"\xfe\xff\0a\0", b"a\0b", b"\0a\0"])
def test_a_damaged_file_is_refused(tmp_path, content):
    (tmp_path / "notes.md").write_bytes(content)
    with pytest.raises(SetupError, match=r"notes.md: byte \d is not text; save the file as UTF-8"):
        read_text(tmp_path / "notes.md")
