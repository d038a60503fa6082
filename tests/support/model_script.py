"""What a test tells the stand-in model to do, and the one form in which it sees every request."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Answer:
    """A model step. A plain string in a script is short for `Answer(text)`."""

    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool name and its arguments: a dict, or a string that is sent as it is."""
    thinking: str = ""
    phase: str | None = None
    """OpenAI's label for the text, in the Responses format: `commentary` or `final_answer`."""
    stop: str | None = None
    """`max_tokens` or `refusal`; otherwise it follows from `calls`."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Without them, a token is four bytes."""
    cached_tokens: int = 0
    chunk: int = 8
    """Characters per piece of a stream."""
    chunks: Sequence = ()
    """The data of a stream's events, sent as they are in place of the usual ones."""
    pace: float = 0
    """Seconds between the pieces of a stream."""
    pause: "Hold | None" = None
    """A stream waits here after half of its pieces."""
    breaks: str | None = None
    """After half of the answer: `cut` ends the body, `drop` the connection, `error` reports a fault in it."""
    endless: bool = False
    """A stream repeats its middle piece for ever, and a whole answer is followed by spaces for ever."""


def call(name, /, **arguments):
    """A step that calls one tool."""
    return Answer(calls=[(name, arguments)])


@dataclass
class Fault(Exception):
    """An HTTP error, in the shape of the wire format in use."""

    status: int = 500
    message: str = "The server had an error."
    code: str | None = None
    retry_after: float | str | None = None


def overflow():
    return Fault(400, "", "context_length_exceeded")  # each wire format has its own wording


def quota():
    return Fault(429, "You exceeded your current quota.", "insufficient_quota")


class RateLimit:
    """A bucket that holds a second's requests and refills steadily, as the providers' do."""

    def __init__(self, per_second, *, says_when=True):
        self.refused = 0
        self._per_second = per_second
        self._says_when = says_when
        self._size = self._left = max(per_second, 1)
        self._filled = time.monotonic()

    def admit(self):
        now = time.monotonic()
        self._left = min(self._size, self._left + (now - self._filled) * self._per_second)
        self._filled = now
        if self._left < 1:
            self.refused += 1
            seconds = math.ceil((1 - self._left) / self._per_second) if self._says_when else None
            raise Fault(429, "Rate limit reached for requests.", "rate_limit_exceeded", seconds)
        self._left -= 1


class Hold:
    """Keeps a request waiting: `await hold.reached()`, then `hold.release()` lets `then` answer it."""

    def __init__(self, then="released"):
        self.then = then
        self._reached = asyncio.Event()
        self._released = asyncio.Event()

    async def reached(self, timeout=60):
        await asyncio.wait_for(self._reached.wait(), timeout)

    def release(self):
        self._released.set()

    async def wait(self):
        self._reached.set()
        await self._released.wait()


@dataclass
class Seen:
    """A request, the same whichever wire format carried it."""

    wire: str
    model: str
    system: str
    messages: list
    """`{role: user, text}`, `{role: assistant, text, calls: [{id, name, arguments}], signatures}` and
    `{role: tool, id, text}`. One that came with images also has `images`. Chat Completions has no images in
    tool results: there they come in a user message after the results."""
    tools: dict
    """Each tool's `{description, schema}` by name, in the order sent."""
    temperature: float | None
    top_p: float | None
    max_tokens: int | None
    schema: dict | None
    """Only if the provider was asked to enforce it."""
    stream: bool
    body: dict = field(repr=False)
    headers: dict = field(default_factory=dict, repr=False)
    """By their names in lower case."""
    api_key: str = ""
    path: str = ""
    """With its query."""
    size: int = 0
    """Bytes of the body."""

    def texts(self, role):
        return [message["text"] for message in self.messages if message["role"] == role]

    @property
    def images(self):
        """Every image of the request in order, each with its `type`, `size` and `content`."""
        return [image for message in self.messages for image in message.get("images", [])]

    @property
    def tokens(self):
        """Four bytes are a token, but an image costs by its area."""
        text = self.size - sum(len(image.content) * 4 // 3 for image in self.images)
        return text // 4 + sum(min(image.size[0] * image.size[1] // 750, 1600) for image in self.images)

    @property
    def prompt(self):
        """The last thing that the user said."""
        return [m["text"] for m in self.messages if m["role"] == "user" and not m.get("of_results")][-1]

    @property
    def results(self):
        """The texts of the tool results that end the request; empty on the first step of a turn."""
        found = []
        for message in reversed(self.messages):
            if message["role"] == "tool":
                found.insert(0, message["text"])
            elif not message.get("of_results"):
                break
        return found


def require(condition, message):
    if not condition:
        raise Fault(400, message)


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def text_of(content):
    """The text of a content field, which every format allows as a string or as a list of blocks."""
    if isinstance(content, list):
        return "\n\n".join(block["text"] for block in content if "text" in block)
    return content or ""
