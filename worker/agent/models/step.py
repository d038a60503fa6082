"""One model step, in our own terms. Messages in this form are what the journal and history store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.tool import ToolSpec


class RequestedCall(TypedDict):
    id: str
    name: str
    arguments: Json
    """An object; or the model's raw text, if that was not a JSON object."""


class ImageReference(TypedDict):
    """Journals and history hold this. The bytes are stored once, and join a request as it is sent."""

    hash: str
    type: str
    """`image/png` or `image/jpeg`."""
    name: str


class Quote(TypedDict):
    """Which characters of a user message came from one chat message, so that an edit can find them."""

    ts: str
    user: str
    start: int
    end: int
    is_prompt: NotRequired[bool]
    """It was said to the agent, not only read in the thread."""
    amended: NotRequired[float]
    """The time of the last edit or deletion that it shows."""


class Attachment(TypedDict):
    """A file or a linked message. `agent/files/attachments.py` makes it `text` and `images` for a request."""

    id: str
    name: str
    text: str
    """What the model is told."""
    ts: NotRequired[str]
    """Of the chat message that brought it."""
    user: NotRequired[str]
    """Who shared it."""
    image: NotRequired[ImageReference]
    size: NotRequired[int]
    """The bytes of that image."""
    shown: NotRequired[Literal["partly", "not_yet"]]
    """If it is there, the model needs its tools to see the whole."""
    problem: NotRequired[str]
    """Why it was not read, which the person is told too."""


class UserMessage(TypedDict):
    role: Literal["user"]
    text: str
    speaker: NotRequired[str]
    """A line that says who speaks, where and when. It goes before the text when the message is sent."""
    quotes: NotRequired[list[Quote]]
    passing: NotRequired[bool]
    """It is for its own turn alone, and is not stored."""
    images: NotRequired[list[ImageReference]]
    attachments: NotRequired[list[Attachment]]


class AssistantMessage(TypedDict):
    role: Literal["assistant"]
    text: str
    calls: NotRequired[list[RequestedCall]]
    thinking: NotRequired[list[dict[str, Json]]]
    """Reasoning with its signatures, which must go back unchanged within a tool loop."""
    lasting: NotRequired[list[dict[str, Json]]]
    """Like `thinking`, but the provider wants it back in later turns too, so the history keeps it."""


class ToolMessage(TypedDict):
    role: Literal["tool"]
    id: str
    name: str
    text: str
    failed: NotRequired[bool]
    set_aside: NotRequired[bool]
    """`text` is the preview of a larger result."""
    images: NotRequired[list[ImageReference]]
    attachments: NotRequired[list[Attachment]]


Message = UserMessage | AssistantMessage | ToolMessage


def as_last_word(message: AssistantMessage) -> AssistantMessage:
    """Without the calls, which will not be made, and what only a tool loop needs."""
    last = AssistantMessage(role="assistant", text=message["text"])
    if "lasting" in message:
        last["lasting"] = message["lasting"]
    return last


def with_speaker(message: Message) -> str:
    if message["role"] == "user" and "speaker" in message:
        return f"{message['speaker']}\n{message['text']}"
    return message["text"]


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A model and where to reach it. Without `base_url` and `api_key`, the provider's variables apply."""

    model: str
    """`prefix:name`; or a bare name, which with `base_url` means an OpenAI-compatible server."""
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    messages: list[Message]
    tools: Sequence[ToolSpec]
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    schema: dict[str, Json] | None = None
    """Ask for an answer whose text is JSON of this shape. The caller checks it."""
    images: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The bytes of the messages' images, by hash. An image that is missing here is not sent."""

    @property
    def has_images(self) -> bool:
        return bool(self.images) and any(
            image["hash"] in self.images
            for message in self.messages
            if message["role"] != "assistant"
            for image in message.get("images", [])
        )


class Step(TypedDict):
    message: AssistantMessage
    model: str
    stop_reason: Literal["end_turn", "tool_calls", "max_tokens", "degenerate_reasoning_stream", "cancelled"]
    input_tokens: int
    """Cached ones included."""
    output_tokens: int
    cached_tokens: NotRequired[int]
    """Those of `input_tokens` that were read from the provider's cache."""
    cache_write_tokens: NotRequired[int]
    cost: NotRequired[float]
    """In US dollars, if the model has a known price."""
    by_fallback: NotRequired[bool]
    tries: NotRequired[int]
    """If there were several. A refusal at a rate limit is none."""


class ModelFailure(Failure):
    """One request failed.

    Two codes ask the caller for another request: `context_overflow` for a shorter one, and `images_refused`
    for one without images.
    """

    def __init__(
        self,
        message: str,
        code: str = "model",
        *,
        passing: bool = False,
        retry_after: float | None = None,
        status: int | None = None,
        detail: str = "",
        rejected: bool = False,
    ) -> None:
        super().__init__(message, code)
        self.status = status
        """The HTTP status, if the server answered with an error."""
        self.detail = detail
        """The server's own words."""
        self.rejected = rejected
        """Something in the request was refused, and the code does not say what."""
        self.passing = passing
        self.retry_after = retry_after

    @property
    def is_rate_limit(self) -> bool:
        return self.passing and self.code == "rate_limited"
