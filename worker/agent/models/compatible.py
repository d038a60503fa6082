"""Chat Completions as compatible servers really speak it. Importing this imports OpenAI's SDK."""

from collections.abc import AsyncIterable, AsyncIterator
from functools import cache

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import Choice, ChoiceDelta, ChoiceDeltaToolCall
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile

from worker.agent.models.call_chunks import CallChunks, StreamedCall
from worker.agent.models.failures import current_exchange, our_code
from worker.core import data

PROFILE = OpenAIModelProfile(
    openai_chat_streaming_requires_finish_reason=True,
    openai_chat_streaming_repeats_usage_totals=True,  # which also holds for a server that reports only once
    # pydantic-ai reads `<think>` differently in a stream and in a whole answer. `inline_reasoning` reads it
    # instead, so these are tags that no model writes.
    thinking_tags=("\uffff<", "\uffff>"),
)


class CompatibleChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """pydantic-ai's hook for repairs. Without them it refuses good answers over fields we never read."""
        answer = response.model_dump(warnings=False)
        with our_code():
            _repair(answer, self.model_name)
        if type(self) is CompatibleChatModel:
            return LenientChatCompletion.model_validate(answer)
        # A provider's own subclass reads further fields.
        return super().validate_completion(ChatCompletion.model_construct(**answer))

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return with_repairs(CompatibleStream, super().streamed_response_cls)


class CompatibleStream(OpenAIStreamedResponse):
    def validate_chunks(self) -> AsyncIterable[ChatCompletionChunk]:
        """pydantic-ai's hook for repairs to a stream."""
        return self._repaired(super().validate_chunks())

    async def _repaired(
        self, chunks: AsyncIterable[ChatCompletionChunk]
    ) -> AsyncIterator[ChatCompletionChunk]:
        """Holds back the tool calls and the finish reason, and gives them in one last chunk."""
        exchange = current_exchange.get()
        calls = CallChunks([tool.name for tool in self.model_request_parameters.function_tools])
        last: tuple[ChatCompletionChunk, Choice] | None = None
        reason: str | None = None
        has_text, most_tokens = False, 0
        async for chunk in chunks:
            if chunk.usage:  # a count never falls, though some servers end on an empty report
                tokens = (chunk.usage.prompt_tokens or 0) + (chunk.usage.completion_tokens or 0)
                chunk.usage, most_tokens = (
                    chunk.usage if tokens >= most_tokens else None,
                    max(tokens, most_tokens),
                )
            held = ""
            for choice in (chunk.choices or [])[:1]:
                reason = choice.finish_reason or reason
                if choice.delta is not None:
                    last, has_text = (chunk, choice), has_text or bool(choice.delta.content)
                    held = _hold_calls(choice.delta, calls)
            yield chunk
            if held and not exchange.has_room_for(held):
                reason = "length"
                break
        whole = calls.calls
        if not reason and exchange.saw_done and (whole or has_text):
            # A gateway also writes `[DONE]` after its own source broke off, which half a call gives away.
            reason = "stop" if all(call.is_whole or not call.pieces for call in whole) else None
        if last and reason:
            yield _closing(*last, whole, reason)


@cache
def with_repairs(repairs: type, kind: type) -> type:
    """`repairs` on top of a subclass that pydantic-ai has for one provider."""
    return repairs if issubclass(repairs, kind) else type(kind.__name__, (repairs, kind), {})


def _hold_calls(delta: ChoiceDelta, calls: CallChunks) -> str:
    """Moves the pieces of calls from `delta` to `calls`, and returns their text."""
    if not delta.tool_calls:
        return ""
    held = ""
    for each in delta.tool_calls:
        name, piece = (each.function.name, each.function.arguments) if each.function else (None, None)
        text = piece if isinstance(piece, str) else "" if piece is None else data.dumps(piece)
        calls.add(each.index, each.id or "", name or "", text, each.model_extra or {})
        held += (name or "") + text
    delta.tool_calls = None
    return held or " "


def _closing(
    chunk: ChatCompletionChunk, choice: Choice, calls: list[StreamedCall], reason: str
) -> ChatCompletionChunk:
    """Copied from a real chunk, since a provider's subclass expects its own types."""
    whole = [
        ChoiceDeltaToolCall.construct(
            index=index, id=call.id, function={"name": call.name, "arguments": call.arguments}, **call.extra
        )
        for index, call in enumerate(calls)
    ]
    delta = type(choice.delta).model_construct(tool_calls=whole)
    closing = choice.model_copy(update={"delta": delta, "finish_reason": reason})
    return chunk.model_copy(update={"choices": [closing], "usage": None})


def _repair(answer: dict[str, data.Json], model: str) -> None:
    answer.update(
        id=answer.get("id") or "unnamed", model=answer.get("model") or model, object="chat.completion"
    )
    for index, choice in enumerate(_objects(answer, "choices")):
        choice["index"] = index
        for call in _objects(choice.get("message"), "tool_calls"):
            call["id"] = call.get("id") or ""
            function = call.get("function")
            if isinstance(function, dict) and not isinstance(function.get("arguments"), str):
                function["arguments"] = data.dumps(function.get("arguments") or {})


def _objects(parent: data.Json, name: str) -> list[dict[str, data.Json]]:
    """The objects in the list `parent[name]`. Any other shape is left for the validation to refuse."""
    items = parent.get(name) if isinstance(parent, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
