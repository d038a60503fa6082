"""Does one task on its standard input. Writes chunks, one to a line, and then the outcome as JSON."""

import json
import os
import resource
import sys
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from worker.core.errors import Failure
from worker.files.chunks import Facts
from worker.files.decoding import TASK_VARIABLE

MEMORY_BYTES = 384 * 1024 * 1024
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")


def main() -> None:
    task = json.loads(os.environ[TASK_VARIABLE])
    for kind, most in ((resource.RLIMIT_AS, MEMORY_BYTES), (resource.RLIMIT_CPU, task["seconds"])):
        with suppress(ValueError, OSError):  # macOS has no limit on memory, and a lower one cannot be raised
            resource.setrlimit(kind, (most, most))
    try:
        outcome = {"result": _search(task) if "pattern" in task else _decode(task["type"])}
    except Failure as failure:
        outcome = {"failure": [failure.message, failure.code]}
    except MemoryError:
        outcome = {"failure": ["it unpacks to more than fits in memory (a decompression bomb)", "too_large"]}
    print(json.dumps(outcome))


def _search(task: dict[str, Any]) -> Any:
    from worker.files.decoding.searching import search

    return search(sys.stdin.read().split(), task["pattern"], task["line"])


def _decode(claimed: str) -> Facts:
    chunks = _decoder(sys.stdin.buffer.read(), claimed)
    while True:
        try:
            print(next(chunks))
        except StopIteration as end:
            facts: Facts = end.value
            return facts


def _decoder(content: bytes, claimed: str) -> Generator[str, None, Facts]:
    """Goes by the content first, since a name may be wrong. Each library is imported only when needed."""
    is_pdf = content.startswith(b"%PDF-")
    if not is_pdf and (content.startswith(_IMAGE_STARTS) or _claims_an_image(claimed)):
        from worker.files.decoding.images import decode_image

        return decode_image(content, claimed)
    if is_pdf or claimed == "application/pdf":
        from worker.files.decoding.pdfs import decode_pdf

        return decode_pdf(content)
    from worker.files.decoding.texts import decode_text

    return decode_text(content, claimed)


def _claims_an_image(claimed: str) -> bool:
    return claimed.startswith("image/") and not claimed.endswith("+xml")  # SVG is text


if __name__ == "__main__":
    main()
