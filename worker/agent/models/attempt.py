"""Sends one request through `pydantic_ai.direct`, and reads the answer as a step."""

import asyncio
from collections.abc import Callable, Sequence
from typing import cast

from pydantic_ai import direct
from pydantic_ai import messages as ai
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from worker.agent.models import inline_reasoning, messages, structured
from worker.agent.models.address import OWN_PREFIXES, Address
from worker.agent.models.cost import priced
from worker.agent.models.failures import as_model_failure
from worker.agent.models.reasoning import Reasoning
from worker.agent.models.step import ModelFailure, Request, Step
from worker.agent.models.watcher import DEGENERATE, Inline, Watcher
from worker.core import data
from worker.core.data import mend_text

RESPONSES_MIN_TOKENS = 16  # its API refuses a lower limit
_ANTHROPIC_MAX_TOKENS = 16_384  # its API requires a limit
_BYTES_PER_TOKEN = 4
_DROP_STALE_REASONING = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
# The finish reasons that compatible servers have added to OpenAI's.
_OUT_OF_TOKENS = ("max_tokens", "model_length")
_BROKEN_OFF = ("error", "abort", "network_error", "insufficient_system_resource")


class Attempts:
    def __init__(self, address: Address, model: Model, stream_seconds: float, silence_seconds: float) -> None:
        self._address = address
        self._model = model
        self._stream_seconds = stream_seconds
        self._silence_seconds = silence_seconds
        has_own_channel = address.prefix in ("anthropic", "openai") and address.is_vendors_own
        self._inline: Inline = "never" if has_own_channel else "tagged"

    async def make(
        self,
        request: Request,
        reasoning: Reasoning,
        tools: list[ToolDefinition],
        on_text: Callable[[str], None] | None = None,
        *,
        enforce: bool = False,
    ) -> Step:
        """`enforce` asks the provider to hold the answer to the request's schema."""
        history = messages.outgoing(request, reasoning, self._model.system)
        settings, parameters = (
            self._settings(request, reasoning),
            _parameters(request, tools, enforce=enforce),
        )
        if on_text is None:
            with as_model_failure(self._address, streams=False):
                response = await direct.model_request(
                    self._model, history, model_settings=settings, model_request_parameters=parameters
                )
            return priced(self._step(request, reasoning, response), response.usage, self._address)
        watcher = Watcher(on_text, request.max_tokens, self._stream_seconds, self._inline)
        response = await self._stream(history, settings, parameters, watcher)
        step = self._step(request, reasoning, response, abandoned=watcher.cut_off)
        if watcher.cut_off:  # the usage would have come at the end
            step["output_tokens"] = max(step["output_tokens"], watcher.characters // _BYTES_PER_TOKEN)
        return priced(step, response.usage, self._address)

    async def _stream(
        self,
        history: Sequence[ai.ModelMessage],
        settings: ModelSettings,
        parameters: ModelRequestParameters,
        watcher: Watcher,
    ) -> ai.ModelResponse:
        if (self._address.url or "").startswith("http:"):
            # llama.cpp hangs up after a stream without saying so, which would fail the next step.
            settings["extra_headers"] = {"Connection": "close"}
        silence, loop = asyncio.timeout(self._silence_seconds), asyncio.get_running_loop()

        def heard() -> None:
            if not silence.expired():
                silence.reschedule(loop.time() + self._silence_seconds)

        try:
            async with silence:
                with as_model_failure(self._address, streams=True, heard=heard, has_room_for=watcher.holds):
                    async with direct.model_request_stream(
                        self._model, history, model_settings=settings, model_request_parameters=parameters
                    ) as stream:
                        async for event in stream:
                            if self._address.prefix not in OWN_PREFIXES:  # we do not see their bytes
                                heard()
                            if not watcher.accepts(event):
                                break
                        return stream.get()
        except TimeoutError:
            problem = f"it sent nothing for {self._silence_seconds:g} s (MOONBUS_MODEL_SILENCE_SECONDS)"
            raise ModelFailure(f"model {self._address}: {problem}", "timeout", passing=True) from None

    def _settings(self, request: Request, reasoning: Reasoning) -> ModelSettings:
        prefix, max_tokens = self._address.prefix, request.max_tokens
        settings: dict[str, object] = {
            "temperature": request.temperature,
            "top_p": request.top_p,
            "max_tokens": max_tokens,
            "framing_announcement": "never",  # the system prompt goes out as its author wrote it
        }
        if prefix == "anthropic":
            settings["max_tokens"] = max_tokens or _ANTHROPIC_MAX_TOKENS
            # Proxies pass on cache marks on single blocks more reliably than the switch for a whole request.
            settings["anthropic_cache_instructions"] = settings["anthropic_cache_messages"] = True
            if reasoning.asks_server_to_drop(request.messages):
                settings["anthropic_thinking"] = _DROP_STALE_REASONING
        elif prefix == "openai":
            settings["max_tokens"] = max_tokens and max(max_tokens, RESPONSES_MIN_TOKENS)
            settings["openai_store"] = False  # the history is ours to keep
        elif self._model.profile.get("supports_cache") and not self._address.self_hosted:
            settings["cache"] = True
        return cast(ModelSettings, {name: value for name, value in settings.items() if value is not None})

    def _step(
        self, request: Request, reasoning: Reasoning, response: ai.ModelResponse, *, abandoned: bool = False
    ) -> Step:
        self._set_reasoning_apart(response)
        degenerate = DEGENERATE.search(response.thinking or "")
        if not (degenerate or abandoned):
            self._check_whole(response)
        cut_off = abandoned or response.finish_reason == "length" or _own_reason(response) in _OUT_OF_TOKENS
        # The arguments of a call that was cut off may parse, and still not be what the model meant.
        message = messages.incoming(response, reasoning, with_calls=not (cut_off or degenerate))
        if request.schema is not None and "calls" not in message:
            message["text"] = structured.unwrapped(message["text"])
        step = Step(
            message=message,
            model=response.model_name or self._address.name,
            stop_reason="tool_calls" if "calls" in message else "max_tokens" if cut_off else "end_turn",
            input_tokens=response.usage.input_tokens,
            output_tokens=response.usage.output_tokens,
        )
        if not response.usage.total_tokens:  # budgets must hold on servers that report nothing
            step["input_tokens"] = len(data.dumps([request.system, request.messages])) // _BYTES_PER_TOKEN
            step["output_tokens"] = len(data.dumps(message)) // _BYTES_PER_TOKEN
        if degenerate:
            step["stop_reason"] = "degenerate_reasoning_stream"
        return step

    def _set_reasoning_apart(self, response: ai.ModelResponse) -> None:
        if self._inline == "never":
            return
        text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
        parted = inline_reasoning.parted(text)
        if text:  # a model that began without the opening tag will do so again, and is not shown until then
            self._inline = "unopened" if parted.lacks_opening else "tagged"
        if parted.answer != text:
            thought = [ai.ThinkingPart(parted.reasoning, id=messages.INLINE)] if parted.reasoning else []
            others = [part for part in response.parts if not isinstance(part, ai.TextPart)]
            response.parts = [*thought, ai.TextPart(parted.answer), *others]

    def _check_whole(self, response: ai.ModelResponse) -> None:
        refusal = (response.provider_details or {}).get("refusal")
        if refusal or response.finish_reason == "content_filter":
            reason = f": {refusal}" if isinstance(refusal, str) else ""
            raise ModelFailure(f"model {self._address}: it declined to answer{reason}", "refused")
        if (
            response.state != "complete"
            or response.finish_reason == "error"
            or _own_reason(response) in _BROKEN_OFF
        ):
            raise ModelFailure(f"model {self._address}: the answer was cut short", passing=True)


def _own_reason(response: ai.ModelResponse) -> str:
    return str((response.provider_details or {}).get("finish_reason")).lower()


def _parameters(request: Request, tools: list[ToolDefinition], *, enforce: bool) -> ModelRequestParameters:
    schema = structured.in_writing_order(request.schema)
    system = [request.system, structured.instruction(schema) if schema is not None else ""]
    instructions = mend_text("\n\n".join(part for part in system if part.strip()))
    output = OutputObjectDefinition(_sendable(schema), "answer") if enforce and schema else None
    return ModelRequestParameters(
        function_tools=tools,
        instruction_parts=[ai.InstructionPart(instructions)] if instructions else [],
        output_mode="native" if output else "text",
        output_object=output,
    )


def _sendable(schema: data.Json) -> data.Json:
    """Without the lone surrogates and infinite numbers that the SDKs refuse to encode."""
    return data.loads(data.dumps(schema))
