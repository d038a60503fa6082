"""What becomes of a file's bytes, and that any part of a text can be found again."""

import io
import random
import re
import zipfile
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support import sample_files as samples
from worker.core.errors import Failure
from worker.core.shared_files import MAX_IMAGE_BYTES
from worker.files.chunks import unpack
from worker.files.content import Content, Position
from worker.files.decoding.images import decode_image
from worker.files.decoding.searching import search
from worker.files.decoding.texts import decode_text

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
TEXT = "première ligne: 数据库\n\n\x1b[31mERROR\x1b[0m 🔥\nlast"


def drained(decoder):
    chunks = []
    while True:
        try:
            chunks.append(next(decoder))
        except StopIteration as end:
            return chunks, end.value


def text_of(content):
    return b"".join(map(unpack, drained(decode_text(content, "text/plain"))[0])).decode()


def image_of(content):
    (chunk,), facts = drained(decode_image(content, "image/png"))
    image = Image.open(io.BytesIO(unpack(chunk)))
    assert facts["type"] == image.get_format_mimetype() and len(unpack(chunk)) <= MAX_IMAGE_BYTES
    return image


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_reads_the_same_however_it_was_saved(encoding, ending):
    assert text_of(TEXT.replace("\n", ending).encode(encoding)) == TEXT


def test_a_log_that_was_cut_within_a_character_or_has_nuls_is_still_read():
    assert text_of(TEXT.encode() * 5 + b"\0\0" + "库".encode()[:2]) == TEXT * 5 + "\0\0\ufffd"
    assert text_of("café €5".encode("cp1252")) == "café €5"


def test_binary_data_is_not_taken_for_text():
    archive, noise = io.BytesIO(), random.Random(1).randbytes(10_000)
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("a.log", samples.log(10_000))
    for content in (archive.getvalue(), noise, b"\0\0\0\x18ftyp" + noise, b"\0\1\2\3", bytes(range(256))):
        with pytest.raises(Failure, match="binary content is not supported"):
            text_of(content)


@seeded
@given(st.text("ab ,é🔥\n", max_size=80), st.integers(4, 30))
async def test_pages_lines_and_matches_agree_with_the_text_wherever_chunks_end(text, length):
    with (
        patch("worker.files.decoding.texts.CHUNK_CHARACTERS", 7),
        patch("worker.files.content.CHUNK_CHARACTERS", 7),
    ):
        chunks, facts = drained(decode_text(text.encode(), "text/plain"))

        async def chunk(number):
            return chunks[number]

        content, lines = Content({}, "", facts, chunk), text.splitlines(keepends=True)
        assert facts["lines"] == len(lines)
        for number in range(1, len(lines) + 3):
            assert await content.offset_of(number) == len("".join(lines[: number - 1]))
        read, position = "", Position(1)
        while position:
            page, position = await content.page(position, length)
            read += page
        assert read == text and text.endswith(await content.ending(length))
    expected = [(number, line.rstrip("\n")) for number, line in enumerate(lines, 1) if "ab" in line]
    assert [(hit["line"], hit["text"]) for hit in search(chunks, "AB", 1)["hits"]] == expected


def test_matches_within_one_long_line_are_shown_without_halving_a_word():
    line = ", ".join(f"key{number}=value{number}" for number in range(5000))
    found = search(drained(decode_text(line.encode(), ""))[0], "value(17|4000)\\b", 1)
    assert found["count"] == 2
    for hit in found["hits"]:
        assert line[hit["column"] - 1 :].startswith(hit["text"]) and len(hit["text"]) <= 1600
        assert all(re.fullmatch(r"key(\d+)=value\1", pair) for pair in hit["text"].strip(", ").split(", "))


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (9, 255), "PNG", (9, 9, 9)),
        ("I;16", 0x8000, "PNG", (128, 128, 128)),
        ("1", 1, "BMP", (255, 255, 255)),
        ("RGB", (255, 0, 0), "GIF", (255, 0, 0)),
        ("CMYK", (255, 0, 0, 0), "JPEG", (0, 255, 255)),
        ("RGB", (0, 0, 0), "WEBP", (0, 0, 0)),
    ],
)
def test_every_kind_of_image_keeps_its_colour(mode, colour, kind, expected):
    image = image_of(samples.saved(Image.new(mode, (40, 30), colour), kind))
    assert image.size == (40, 30) and image.getpixel((5, 5)) == pytest.approx(expected, abs=2)


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert image_of(samples.saved(Image.new("RGB", (4000, 2000)), "JPEG", exif=exif)).size == (784, 1568)


def test_large_thin_and_noisy_images_fit():
    tall = Image.new("RGB", (1000, 9001), "blue")
    tall.paste("red", (0, 8900, 1000, 9001))
    image = image_of(samples.saved(tall, compress_level=1))
    assert image.height == 1568 and image.getpixel((5, 1567)) == (255, 0, 0)
    assert image_of(samples.screenshot((30_000, 1))).size == (1568, 1)
    assert image_of(samples.noise((1500, 1500))).width > 800


@seeded
@given(st.sampled_from(["PNG", "JPEG", "GIF"]), st.integers(0, 200), st.binary(max_size=8))
def test_a_damaged_image_is_read_or_refused_but_breaks_nothing(kind, at, damage):
    sound = samples.screenshot((20, 20), kind=kind)
    try:
        assert image_of(sound[:at] + damage + sound[at + 4 :]).mode == "RGB"
    except Failure as failure:
        assert failure.code in ("damaged", "too_large")
