"""What a run record and a span may say about an effect: short, masked, and never a tool's raw result."""

from collections.abc import Callable
from itertools import islice

from worker.core import data
from worker.core.data import Json
from worker.core.run import Action
from worker.core.secrets import mask
from worker.core.telemetry.tracing import Attributes

TEXT_CHARACTERS = 1000
"""Of what people and models wrote, and of what a tool gave the model."""
VALUE_CHARACTERS = 200
_LONGEST_SECRET = 8192
_MOST_MEMBERS = 10

_COUNTS = ("model", "input_tokens", "output_tokens", "stop_reason", "tool", "status", "failed")
"""What holds no content. It is all that spans get, and all that is kept of effects inside a tool call."""

Facts = dict[str, Json]


def clip(text: str, room: int = TEXT_CHARACTERS) -> str:
    # Masking comes first, because half a secret is no longer recognised.
    text = mask(text[: room + _LONGEST_SECRET])
    return text if len(text) <= room else text[: room - 1] + "…"


def excerpt(value: Json, room: int = VALUE_CHARACTERS) -> Json:
    """A scalar as it is; anything else as the start of its JSON."""
    if isinstance(value, dict | list):
        return clip(data.dumps(_pruned(value, room, depth=3)), room)
    return clip(value, room) if isinstance(value, str) else value


def of_start(name: str, subject: Json, also: Action | None) -> Facts:
    if name == "tool.call":
        return {"tool": clip(subject[0], 64), "arguments": excerpt(subject[1], TEXT_CHARACTERS)}
    facts = {} if subject is None else {"subject": excerpt(subject)}
    return facts | {"text": clip(also.arguments["text"])} if name == "slack.post" and also else facts


def of_result(name: str, result: Json) -> Facts:
    if name in _READERS:
        try:
            return _READERS[name](result)
        except (LookupError, TypeError):  # a replayed result may be another release's, and must still count
            return {}
    # These hold whole conversations, which other runs' records would keep after `forget`.
    return {} if result is None or name.startswith("history.") else {"result": excerpt(result)}


def without_content(facts: Facts) -> Facts:
    return {name: value for name, value in facts.items() if name in _COUNTS}


def for_span(name: str, facts: Facts) -> tuple[str, Attributes]:
    """A span's name and attributes, by OpenTelemetry's conventions where it has any."""
    operation = {"agent.ask": "invoke_agent", "agent.step": "chat", "tool.call": "execute_tool"}.get(name)
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.response.model": facts.get("model"),
        "gen_ai.usage.input_tokens": facts.get("input_tokens"),
        "gen_ai.usage.output_tokens": facts.get("output_tokens"),
        "gen_ai.tool.name": facts.get("tool"),
        "http.response.status_code": facts.get("status"),
    }
    return f"{operation or name} {facts.get('tool') or facts.get('model') or ''}".strip(), attributes


def _pruned(value: Json, room: int, depth: int) -> Json:
    """Bounds the work on a large value, and masks its strings before JSON escapes them."""
    if not isinstance(value, dict | list):
        return excerpt(value, room)
    if not depth:
        return "…"
    if isinstance(value, list):
        return [_pruned(item, room, depth - 1) for item in value[:_MOST_MEMBERS]]
    members = islice(value.items(), _MOST_MEMBERS)
    return {clip(key, room): _pruned(item, room, depth - 1) for key, item in members}


def _turn_start(start: Json) -> Facts:
    plan = data.loads(start["plan"])
    return {
        "prompt": clip(plan["prompt"]),
        "tools": excerpt(", ".join(name for group in plan["tools"].values() for name in group)),
    }


def _step(step: Json) -> Facts:
    counts = {name: step[name] for name in ("model", "input_tokens", "output_tokens", "stop_reason")}
    return counts | {"text": clip(step["message"]["text"])}


_READERS: dict[str, Callable[[Json], Facts]] = {
    "agent.ask": lambda response: {"stop_reason": response["stop_reason"]},
    "agent.step": _step,
    "history.open": _turn_start,
    "tool.call": lambda message: {"result": clip(message["text"]), "failed": message.get("failed", False)},
    # A response may hold a token that we do not know.
    "http": lambda response: {"status": response["status"], "characters": len(response["body"])},
    "slack.post": lambda message: {"ts": message["ts"]},
    "slack.thread": lambda _: {},
    "slack.history": lambda _: {},
}
