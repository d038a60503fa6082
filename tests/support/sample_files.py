"""Makes the files that people share: logs, images and PDFs, sound and otherwise."""

import io
import random
import struct
import zlib

from PIL import Image

ERROR_LINE = "2027-01-04T09:00:00Z ERROR [pool] too many clients (97/100) on db-7"


def log(size, seed=0):
    """About `size` bytes of request lines, with `ERROR_LINE` in the middle."""
    chance = random.Random(seed)
    count = size // 100 - 1
    requests = (f"GET /api/orders/{chance.getrandbits(64):016x} 200" for _ in range(count))
    lines = [f"{number:08} INFO {request:85}" for number, request in enumerate(requests, 1)]
    lines[count // 2] = ERROR_LINE
    return ("\n".join(lines) + "\n").encode()


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def screenshot(size=(640, 400), colour="red", kind="PNG"):
    return saved(Image.new("RGB", size, colour), kind)


def noise(size, seed=0):
    """A PNG that does not compress: three bytes a pixel."""
    pixels = random.Random(seed).randbytes(size[0] * size[1] * 3)
    return saved(Image.frombytes("RGB", size, pixels), compress_level=0)


def png_bomb(edge):
    """A sound PNG of `edge` by `edge` black pixels, made without holding them."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", edge, edge, 1, 0, 0, 0, 0)
    rows = zlib.compress(bytes((1 + (edge + 7) // 8) * edge), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def pdf(*pages):
    """A page is its text, or else the bytes of its content stream."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for number, page in enumerate(pages):
        if isinstance(page, str):
            shown = "".join(f"({line}) Tj T* " for line in page.splitlines())
            page = f"BT /F1 10 Tf 12 TL 50 780 Td {shown}ET".encode()
        stream = zlib.compress(page, 1)
        resources = "/MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {5 + 2 * number} 0 R >>".encode())
        objects.append(
            b"<< /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream" % (len(stream), stream)
        )
    body, offsets = bytearray(b"%PDF-1.4\n"), []
    for number, text in enumerate(objects, 1):
        offsets.append(len(body))
        body += b"%d 0 obj\n%s\nendobj\n" % (number, text)
    table = b"".join(b"%010d 00000 n \n" % offset for offset in offsets)
    count = len(objects) + 1
    end = b"xref\n0 %d\n0000000000 65535 f \n%strailer\n<< /Size %d /Root 1 0 R >>\n" % (count, table, count)
    return bytes(body) + end + b"startxref\n%d\n%%%%EOF\n" % len(body)
