"""Makes an image into a PNG or JPEG of a size that every model takes."""

import io
from collections.abc import Generator

from PIL import Image, ImageOps, UnidentifiedImageError

from worker.core.errors import Failure
from worker.core.shared_files import MAX_IMAGE_BYTES, other_type
from worker.files.chunks import FORMAT, Facts, pack

LONGEST_EDGE = 1568
"""Providers scale a larger image down themselves."""
MAX_PIXELS = 40_000_000
"""An 8K screen has 33 million. A JPEG is measured at the smaller scale at which it can be decoded."""

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_STRIP_PIXELS = 1_000_000


def decode_image(content: bytes, claimed: str) -> Generator[str, None, Facts]:
    try:
        image, (width, height), is_photo = _scaled(content)
    except (Image.DecompressionBombError, MemoryError):
        raise _bomb() from None
    except UnidentifiedImageError:
        if claimed.removeprefix("image/").upper() not in (*_FORMATS, "*"):
            raise Failure(other_type(claimed), "unsupported") from None
        raise Failure("it is damaged: it does not open as an image", "damaged") from None
    except Failure:
        raise
    except Exception:  # Pillow raises several kinds on a damaged file
        raise Failure("it is damaged: the image is incomplete or corrupt", "damaged") from None
    encoded, kind, size = _encoded(image, is_photo)
    yield pack(encoded)
    facts = Facts(v=FORMAT, kind="image", type=kind)
    if max(size) < max(width, height):
        facts["note"] = f"scaled down from {width} by {height} pixels"
    return facts


def _bomb() -> Failure:
    return Failure(
        f"it unpacks to over {MAX_PIXELS // 10**6} million pixels (a decompression bomb)", "too_large"
    )


def _scaled(content: bytes) -> tuple[Image.Image, tuple[int, int], bool]:
    """The first frame, upright and opaque; its original size; and whether it was a JPEG."""
    with Image.open(io.BytesIO(content), formats=_FORMATS) as source:
        size = source.size
        source.draft("RGB", (LONGEST_EDGE, LONGEST_EDGE))
        if source.width * source.height > MAX_PIXELS:
            raise _bomb()
        source.load()
        image = _reduced(source)
        image.getexif().update(source.getexif())
        is_photo = source.format in ("JPEG", "MPO")
    image.thumbnail((LONGEST_EDGE, LONGEST_EDGE), Image.Resampling.LANCZOS)
    return ImageOps.exif_transpose(image), size, is_photo


def _reduced(source: Image.Image) -> Image.Image:
    """Goes strip by strip, since a second copy of a large image would double the memory."""
    factor = max(max(source.size) // (LONGEST_EDGE * 3 // 2), 1)
    rows = max(_STRIP_PIXELS // source.width // factor, 1) * factor
    result = Image.new("RGB", (-(-source.width // factor), -(-source.height // factor)))
    for top in range(0, source.height, rows):
        strip = source.crop((0, top, source.width, min(top + rows, source.height)))
        result.paste(_opaque(strip).reduce(factor), (0, top // factor))
    return result


def _opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # converting would clip it to white
        image = image.point(lambda level: level / 256)
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _encoded(image: Image.Image, is_photo: bool) -> tuple[bytes, str, tuple[int, int]]:
    """PNG keeps the small print of a screenshot sharp, so it is tried first."""
    if not is_photo and len(encoded := _saved(image, "PNG", compress_level=3)) <= MAX_IMAGE_BYTES:
        return encoded, "image/png", image.size
    while True:
        for quality in (85, 65, 45):
            if len(encoded := _saved(image, "JPEG", quality=quality)) <= MAX_IMAGE_BYTES:
                return encoded, "image/jpeg", image.size
        image.thumbnail((max(image.size) * 3 // 4,) * 2)


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()
