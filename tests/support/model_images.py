"""The providers' rules for images, for the stand-in model."""

import base64
import io
import re
from dataclasses import dataclass, field

from PIL import Image, UnidentifiedImageError

from tests.support.model_script import Fault, require

NO_VISION = {
    "openai": Fault(400, "Invalid content type. image_url is only supported by certain models."),
    "ollama": Fault(400, "this model does not support image input"),
    "openrouter": Fault(404, "No endpoints found that support image input"),
    "vllm": Fault(400, "facebook/opt-125m is not a multimodal model"),
    "llama.cpp": Fault(500, "image input is not supported - hint: you may need to provide the mmproj"),
    "text only": Fault(422, "messages.0.content: Input should be a valid string"),
    "proxy": Fault(413, "Request Entity Too Large"),
}
"""Values for `ModelServer.refuses_images`."""

_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass
class SeenImage:
    type: str
    size: tuple[int, int]
    content: bytes = field(repr=False)


def picture(kind):
    file = io.BytesIO()
    Image.new("RGB", (30, 20), "red").save(file, kind)
    return file.getvalue()


def images_in(content):
    """The images of a content field, in any wire format."""
    return [
        _decoded(*_source(block))
        for block in (content if isinstance(content, list) else [])
        if block["type"] in ("image", "image_url", "input_image")
    ]


def with_images(message, content):
    """A message has the key `images` only if there are any."""
    return message | {"images": images} if (images := images_in(content)) else message


def check_limits(seen):
    if seen.wire != "anthropic":
        require(len(seen.images) <= 500, "Too many images in the request: the maximum is 500.")
        return
    require(len(seen.images) <= 100, "Too many images in the request: the maximum is 100.")
    longest = 2000 if len(seen.images) > 20 else 8000
    for image in seen.images:
        require(len(image.content) * 4 / 3 <= 5 * 2**20, "image exceeds 5 MB maximum")
        require(max(image.size) <= longest, f"image dimensions exceed max allowed size: {longest} pixels")


def _source(block):
    if block["type"] == "image":
        return block["source"]["media_type"], block["source"]["data"]
    url = block["image_url"]["url"] if block["type"] == "image_url" else block["image_url"]
    inline = re.fullmatch(r"data:([^;]+);base64,(.+)", url)
    require(inline, "Invalid image URL: expected a base64 data URL.")
    return inline.groups()


def _decoded(media_type, encoded):
    require(media_type in _TYPES, f"The image type {media_type} is not supported.")
    content = base64.b64decode(encoded, validate=True)
    try:
        image = Image.open(io.BytesIO(content))
    except UnidentifiedImageError:
        raise Fault(400, "Could not process image") from None
    require(image.get_format_mimetype() == media_type, "Image does not match the provided media type.")
    return SeenImage(media_type, image.size, content)
