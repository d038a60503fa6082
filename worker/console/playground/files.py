"""The files that people drop and that the bot uploads: how Slack describes one, and how it is served."""

from io import BytesIO
from typing import NamedTuple
from urllib.parse import quote

from aiohttp import web

from worker.core.errors import Failure
from worker.core.foreign_json import Table
from worker.core.shared_files import SharedFile
from worker.slack.local_files import LocalFiles, text_in

_PICTURES = ("PNG", "JPEG", "GIF", "WEBP")
"""None of these can hold a script, as an SVG can."""
_PREVIEW_BYTES = 600
_PREVIEW_LINES = 5


class _Picture(NamedTuple):
    type: str
    width: int
    height: int


def file_object(files: LocalFiles, id: str, user: str) -> Table:
    file, content = _held(files, id)
    about = {"id": id, "name": file["name"], "mimetype": file["type"], "size": file["size"], "user": user}
    if picture := _picture_in(content):
        return about | {"mimetype": picture.type, "original_w": picture.width, "original_h": picture.height}
    text = None if file["type"] == "application/pdf" else text_in(content[:_PREVIEW_BYTES])
    return about | ({"preview": "\n".join(text.splitlines()[:_PREVIEW_LINES])} if text else {})


def content_of(files: LocalFiles, id: str) -> bytes:
    return _held(files, id)[1]


def served(files: LocalFiles, id: str) -> web.Response:
    """The content decides, never the name. Whatever is no picture is a download."""
    file, content = _held(files, id)
    picture = _picture_in(content)
    disposition = f"{'inline' if picture else 'attachment'}; filename*=UTF-8''{quote(file['name'], safe='')}"
    kind = picture.type if picture else "application/octet-stream"
    return web.Response(body=content, content_type=kind, headers={"Content-Disposition": disposition})


def _held(files: LocalFiles, id: str) -> tuple[SharedFile, bytes]:
    if not (held := files.held(id)):
        raise Failure("the playground no longer has that file", "file_not_found")
    return held


def _picture_in(content: bytes) -> _Picture | None:
    """Only the header is read."""
    from PIL import Image  # slow to import, and `dev` may never see a file

    try:
        with Image.open(BytesIO(content), formats=_PICTURES) as image:
            return _Picture(image.get_format_mimetype() or "", *image.size)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
