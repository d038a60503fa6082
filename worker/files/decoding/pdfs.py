"""The text of a PDF."""

import io
import time
from collections.abc import Generator

from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError, LimitReachedError

from worker.core.errors import Failure
from worker.core.shared_files import MAX_BYTES
from worker.files.chunks import Facts
from worker.files.decoding.texts import chunked

PAGES_SECONDS = 12
"""Of CPU. After them no further page is begun, so that a long document gives its start and not nothing."""


def decode_pdf(content: bytes) -> Generator[str, None, Facts]:
    try:
        pages, count = _pages(PdfReader(io.BytesIO(content)))
    except FileNotDecryptedError:
        raise Failure("it is a PDF that needs a password", "unsupported") from None
    except (LimitReachedError, MemoryError):
        raise MemoryError from None
    except Exception:  # pypdf raises every kind on a damaged file
        raise Failure("it is damaged: it does not open as a PDF", "damaged") from None
    if not any(pages):
        raise Failure(
            "it is a PDF without any text, such as a scan; share its pages as images", "unsupported"
        )
    facts = yield from chunked(f"[Page {number}]\n{text}\n" for number, text in enumerate(pages, 1))
    is_whole = len(pages) == count
    facts["note"] = (
        "the text of a PDF" if is_whole else f"only the first {len(pages):,} of {count:,} PDF pages"
    )
    return facts


def _pages(reader: PdfReader) -> tuple[list[str], int]:
    texts: list[str] = []
    room = MAX_BYTES
    for page in reader.pages:
        texts.append(page.extract_text().strip()[:room])
        if (room := room - len(texts[-1])) <= 0 or time.process_time() > PAGES_SECONDS:
            break
    return texts, len(reader.pages)
