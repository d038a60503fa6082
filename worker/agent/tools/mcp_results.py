"""What a model gets of an MCP tool's result."""

from base64 import b64decode
from typing import TYPE_CHECKING, NamedTuple, Self

from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.tool import WithImages

if TYPE_CHECKING:
    import mcp_types


class Result(NamedTuple):
    text: str
    images: list[bytes]

    @classmethod
    def of(cls, result: "mcp_types.CallToolResult") -> Self:
        """Raises `Failure` if the tool says that it failed."""
        parts = [_image(block) or _text(block) for block in result.content]
        texts = [part for part in parts if isinstance(part, str)]
        if result.structured_content is not None and not _is_said_by(texts, result.structured_content):
            texts.append(data.dumps(result.structured_content))
        text = "\n".join(filter(None, texts))
        if result.is_error:
            raise Failure(text or "the tool failed without saying why")
        return cls(text, [part for part in parts if isinstance(part, bytes)])

    def for_the_model(self) -> Json:
        return WithImages(self.text, self.images) if self.images else self.text


def _is_said_by(texts: list[str], structured: Json) -> bool:
    """Most servers repeat the data as text: whole, or a block for each item, and perhaps out of a wrapper."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    values = [_parsed(text) for text in texts]
    return bool(texts) and any(form in (*texts, *values, texts, values) for form in forms)


def _parsed(text: str) -> Json:
    try:
        return data.parse(text)
    except ValueError:
        return text


def _image(block: "mcp_types.ContentBlock") -> bytes | None:
    encoded = block.data if block.type == "image" else ""
    if block.type == "resource" and (block.resource.mime_type or "").startswith("image/"):
        encoded = getattr(block.resource, "blob", "")
    try:
        return b64decode(encoded)
    except ValueError:
        return None


def _text(block: "mcp_types.ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource":
        return getattr(block.resource, "text", f"[binary resource {block.resource.uri}, not shown]")
    if block.type == "resource_link":
        return f"[{block.name}: {block.uri}]"
    return f"[{block.mime_type}, not shown]"
