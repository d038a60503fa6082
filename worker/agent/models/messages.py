"""Our messages to pydantic-ai's and back.

Providers check that reasoning comes back in its place among an answer's texts and calls, with their ids.
A message's `thinking` records that order, here called its layout, and `lasting` the part of it that is needed
in later turns. Without them the message is still valid.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_ai import messages as ai

from worker.agent.models.reasoning import FIELD, Reasoning
from worker.agent.models.step import (
    AssistantMessage,
    Message,
    Request,
    RequestedCall,
    ToolMessage,
    UserMessage,
    with_speaker,
)
from worker.core import data
from worker.core.data import Json, mend_text

_NATIVE_FIELDS = {"id": "id", "provider": "provider_name", "details": "provider_details"}
INLINE = "content"
"""The id of reasoning that was written into the text."""


def outgoing(request: Request, reasoning: Reasoning, provider: str) -> list[ai.ModelMessage]:
    """`provider` is pydantic-ai's name for the one that is asked."""
    messages, images = request.messages, request.images
    turn_start = _turn_start(messages)
    converted: list[ai.ModelMessage] = []
    if reasoning.prefix == "anthropic" and messages and messages[0]["role"] == "assistant":
        converted.append(ai.ModelRequest([ai.UserPromptPart("(the conversation begins)")]))
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            parts = _laid_out(message, _layout(message, reasoning, is_current=index > turn_start))
            if kept := [part for part in parts if not isinstance(part, ai.TextPart) or part.content.strip()]:
                author = next((part.provider_name for part in kept if part.provider_name), None)
                converted.append(ai.ModelResponse(kept, provider_name=author))
        elif converted and isinstance(converted[-1], ai.ModelRequest):
            converted[-1].parts = [*converted[-1].parts, _request_part(message, images)]
        else:
            converted.append(ai.ModelRequest([_request_part(message, images)]))
    _make_ids_unique(converted)
    if reasoning.outlasts_turn:
        _fill_in_the_field(converted, provider, always=reasoning.field == "every message")
    return converted


def incoming(response: ai.ModelResponse, reasoning: Reasoning, *, with_calls: bool) -> AssistantMessage:
    prefix = reasoning.prefix
    message = AssistantMessage(role="assistant", text="")
    layout: list[dict[str, Json]] = []
    for part in response.parts:
        if isinstance(part, ai.TextPart):
            message["text"] += mend_text(part.content)
            layout.append({"kind": "text", "end": len(message["text"]), **_stored(part, prefix)})
        elif isinstance(part, ai.ThinkingPart):
            thought = {"text": mend_text(part.content), "signature": part.signature}
            layout.append({"kind": "reasoning", **thought, **_stored(part, prefix)})
        elif isinstance(part, ai.ToolCallPart) and with_calls:
            calls = message.setdefault("calls", [])
            calls.append(_call(part, taken={call["id"] for call in calls}))
            layout.append({"kind": "call", "call": calls[-1]["id"], **_stored(part, prefix)})
    if lasting := list(_lasting(layout, reasoning)):
        message["lasting"] = lasting
    # Only a tool loop sends the whole layout back. Gemini keeps its signatures in a call's details.
    rest = [each for each in layout if each not in lasting]
    if "calls" in message and any(each["kind"] == "reasoning" or "details" in each for each in rest):
        message["thinking"] = layout
    return message


def _lasting(layout: list[dict[str, Json]], reasoning: Reasoning) -> Iterator[dict[str, Json]]:
    for each in layout:
        if each.get("id") == FIELD and reasoning.outlasts_turn:
            yield each
        elif each["kind"] == "text" and (phase := each.get("details", {}).get("phase")):
            # OpenAI refuses the id of a text whose reasoning is gone.
            yield {key: each[key] for key in ("kind", "end", "by", "provider")} | {
                "details": {"phase": phase}
            }


def _layout(message: AssistantMessage, reasoning: Reasoning, *, is_current: bool) -> list[dict[str, Json]]:
    """Most reasoning is worth its tokens only within its turn, and none means a thing to another provider."""
    if is_current and reasoning.is_sent and "thinking" in message:
        layout = message["thinking"]
    else:
        wanted = reasoning.is_sent and (is_current or reasoning.outlasts_turn)
        layout = [each for each in message.get("lasting", []) if wanted or each["kind"] == "text"]
    return [each for each in layout if each.get("by") == reasoning.prefix]


def _fill_in_the_field(messages: list[ai.ModelMessage], provider: str, *, always: bool) -> None:
    """DeepSeek wants `reasoning_content` even on an answer that another model wrote, if only empty."""
    answers = [message for message in messages if isinstance(message, ai.ModelResponse)]
    lacking = [each for each in answers if all(getattr(part, "id", None) != FIELD for part in each.parts)]
    if always or len(lacking) < len(answers):
        for answer in lacking:
            answer.parts = [ai.ThinkingPart("", id=FIELD, provider_name=provider), *answer.parts]


def _turn_start(messages: list[Message]) -> int:
    """The index of the last user message that does not continue a tool loop."""
    for index in range(len(messages) - 1, 0, -1):
        if messages[index]["role"] == "user" and messages[index - 1]["role"] != "tool":
            return index
    return 0


def _make_ids_unique(messages: list[ai.ModelMessage]) -> None:
    """Some servers give the same call ids in every step, and Anthropic refuses a repeat."""
    uses: Counter[str] = Counter()
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ai.ToolCallPart | ai.ToolReturnPart):
            uses[part.tool_call_id] += isinstance(part, ai.ToolCallPart)
            if uses[part.tool_call_id] > 1:
                part.tool_call_id += f"-{uses[part.tool_call_id]}"


def _request_part(message: UserMessage | ToolMessage, images: Mapping[str, bytes]) -> ai.ModelRequestPart:
    text = mend_text(with_speaker(message))
    if not text.strip():  # Anthropic refuses blank text
        text = "(no output)" if message["role"] == "tool" else "(empty message)"
    shown = [
        ai.BinaryContent(images[image["hash"]], media_type=image["type"])
        for image in message.get("images", [])
        if image["hash"] in images
    ]
    failed = message["role"] == "tool" and message.get("failed")
    if failed and shown:  # Anthropic takes no image in a result that is marked as an error
        text, failed = f"The tool failed: {text}", False
    content: str | list[ai.UserContent] = [text, *shown] if shown else text
    if message["role"] != "tool":
        return ai.UserPromptPart(content)
    return ai.ToolReturnPart(
        _legal(message["name"]),
        content,
        _legal(message["id"]),
        outcome="failed" if failed else "success",
    )


def _laid_out(
    message: AssistantMessage, layout: list[dict[str, Json]]
) -> Iterator[ai.TextPart | ai.ThinkingPart | ai.ToolCallPart]:
    text, start = mend_text(message["text"]), 0
    calls = list(message.get("calls", []))
    for each in layout:
        native = {theirs: each[ours] for ours, theirs in _NATIVE_FIELDS.items() if ours in each}
        if each["kind"] == "reasoning" and each.get("id") == INLINE:
            yield ai.TextPart(f"<think>\n{each['text']}\n</think>")
        elif each["kind"] == "reasoning":
            yield ai.ThinkingPart(each["text"], signature=each["signature"], **native)
        elif each["kind"] == "text":
            yield ai.TextPart(text[start : each["end"]], **native)
            start = each["end"]
        elif calls and calls[0]["id"] == each["call"]:
            yield _call_part(calls.pop(0), native)
    yield ai.TextPart(text[start:])
    yield from (_call_part(call, {}) for call in calls)


def _call_part(call: RequestedCall, native: dict[str, Any]) -> ai.ToolCallPart:
    arguments = call["arguments"]
    if not isinstance(arguments, dict):
        arguments = {"INVALID_JSON": arguments}  # providers refuse their own malformed calls
    return ai.ToolCallPart(_legal(call["name"]), arguments, _legal(call["id"]), **native)


def _call(part: ai.ToolCallPart, taken: set[str]) -> RequestedCall:
    raw = part.args if isinstance(part.args, str) else data.dumps(part.args or {})
    try:
        arguments = data.parse(raw.strip() or "{}")
        if isinstance(arguments, str):  # some gateways encode them twice
            arguments = data.parse(arguments)
    except ValueError:
        arguments = None
    call_id = mend_text(part.tool_call_id)
    return RequestedCall(
        id=f"{call_id}_{len(taken)}" if call_id in taken else call_id,  # some servers repeat an id
        name=mend_text(part.tool_name),
        arguments=arguments if isinstance(arguments, dict) else mend_text(raw),
    )


def _stored(part: ai.ModelResponsePart, prefix: str) -> dict[str, Json]:
    native = {ours: getattr(part, theirs) for ours, theirs in _NATIVE_FIELDS.items()}
    return {"by": prefix} | {name: value for name, value in native.items() if value}


def _legal(name: str) -> str:
    """A model may invent a name, or another provider an id, that would spoil every later request."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[-64:] or "_"
