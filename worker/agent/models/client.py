"""Asks one model for one step, through `pydantic_ai.direct`."""

import asyncio
from collections.abc import Callable, Sequence
from typing import cast

from pydantic_ai import direct
from pydantic_ai import messages as ai
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from worker.agent.models import messages, structured
from worker.agent.models.address import OWN_PREFIXES, Address
from worker.agent.models.failures import as_model_failure
from worker.agent.models.step import ModelFailure, Request, Step
from worker.agent.models.vision import Vision
from worker.agent.models.watcher import DEGENERATE, Watcher
from worker.core import data
from worker.core.data import mend_text

_ANTHROPIC_MAX_TOKENS = 16_384  # its API requires a limit
_RESPONSES_MIN_TOKENS = 16  # its API refuses a lower limit
_BYTES_PER_TOKEN = 4
_SMALLEST_REQUEST = Request("", [{"role": "user", "text": "Say OK."}], [], max_tokens=_RESPONSES_MIN_TOKENS)


class ModelClient:
    def __init__(self, address: Address, model: Model, stream_seconds: float, silence_seconds: float) -> None:
        self._address = address
        self._model = model
        self._stream_seconds = stream_seconds
        self._silence_seconds = silence_seconds
        self._enforces_schemas = bool(model.profile.get("supports_json_schema_output"))
        self._vision = Vision(address, self._answers_at_all)

    async def ask(self, request: Request, on_text: Callable[[str], None] | None) -> Step:
        if not request.has_images:
            return await self._ask(request, on_text)
        async with self._vision.blamed():
            return await self._ask(request, on_text)

    async def _answers_at_all(self) -> bool:
        try:
            await self._attempt(_SMALLEST_REQUEST, None, enforce=False)
        except ModelFailure:
            return False
        return True

    async def _ask(self, request: Request, on_text: Callable[[str], None] | None) -> Step:
        if not self._can_enforce(request):
            return await self._attempt(request, on_text, enforce=False)
        try:
            return await self._attempt(request, on_text, enforce=True)
        except ModelFailure as failure:
            # Servers refuse `json_schema` in many wordings, a few of them with a 5xx.
            if failure.code != "model" or (failure.passing and not structured.is_blamed(failure.message)):
                raise
        step = await self._attempt(request, on_text, enforce=False)
        self._enforces_schemas = False
        return step

    def _can_enforce(self, request: Request) -> bool:
        # Compatible servers enforce a schema with a grammar, which leaves no way to call a tool.
        blocks_tools = bool(request.tools) and self._address.prefix in ("openai-chat", "local")
        return self._enforces_schemas and structured.is_enforceable(request.schema) and not blocks_tools

    async def _attempt(
        self, request: Request, on_text: Callable[[str], None] | None, *, enforce: bool
    ) -> Step:
        history = messages.outgoing(request.messages, self._address.prefix, request.images)
        settings, parameters = self._settings(request), _parameters(request, enforce=enforce)
        if on_text is None:
            with as_model_failure(self._address, streams=False):
                response = await direct.model_request(
                    self._model, history, model_settings=settings, model_request_parameters=parameters
                )
            return self._step(request, response)
        watcher = Watcher(on_text, request.max_tokens, self._stream_seconds)
        response = await self._stream(history, settings, parameters, watcher)
        step = self._step(request, response, abandoned=watcher.cut_off)
        if watcher.cut_off:  # the usage would have come at the end
            step["output_tokens"] = max(step["output_tokens"], watcher.characters // _BYTES_PER_TOKEN)
        return step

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
                with as_model_failure(self._address, streams=True, heard=heard):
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

    def _settings(self, request: Request) -> ModelSettings:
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
        elif prefix == "openai":
            settings["max_tokens"] = max_tokens and max(max_tokens, _RESPONSES_MIN_TOKENS)
            settings["openai_store"] = False  # the history is ours to keep
        elif self._model.profile.get("supports_cache") and not self._address.self_hosted:
            settings["cache"] = True
        return cast(ModelSettings, {name: value for name, value in settings.items() if value is not None})

    def _step(self, request: Request, response: ai.ModelResponse, *, abandoned: bool = False) -> Step:
        degenerate = DEGENERATE.search(response.thinking or "")
        if not (degenerate or abandoned):
            self._check_whole(response)
        cut_off = abandoned or response.finish_reason == "length"
        # The arguments of a call that was cut off may parse, and still not be what the model meant.
        message = messages.incoming(response, self._address.prefix, with_calls=not (cut_off or degenerate))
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

    def _check_whole(self, response: ai.ModelResponse) -> None:
        refusal = (response.provider_details or {}).get("refusal")
        if refusal or response.finish_reason == "content_filter":
            reason = f": {refusal}" if isinstance(refusal, str) else ""
            raise ModelFailure(f"model {self._address}: it declined to answer{reason}", "refused")
        if response.state != "complete" or response.finish_reason == "error":
            raise ModelFailure(f"model {self._address}: the answer was cut short", passing=True)


def _parameters(request: Request, *, enforce: bool) -> ModelRequestParameters:
    system = [request.system, structured.instruction(request.schema) if request.schema is not None else ""]
    instructions = mend_text("\n\n".join(part for part in system if part.strip()))
    tools = [
        # Strict mode would rewrite the schema; the agent checks the arguments against the real one.
        ToolDefinition(
            name=tool.name,
            description=mend_text(tool.description),
            parameters_json_schema={"type": "object", "properties": {}} | _sendable(tool.schema),
            strict=False,
        )
        for tool in request.tools
    ]
    output = (
        OutputObjectDefinition(_sendable(request.schema), "answer") if enforce and request.schema else None
    )
    return ModelRequestParameters(
        function_tools=tools,
        instruction_parts=[ai.InstructionPart(instructions)] if instructions else [],
        output_mode="native" if output else "text",
        output_object=output,
    )


def _sendable(schema: data.Json) -> data.Json:
    """Without the lone surrogates and infinite numbers that the SDKs refuse to encode."""
    return data.loads(data.dumps(schema))
