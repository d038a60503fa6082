"""Asks one model for one step, and changes a request that it refuses until it is one that the model takes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition

from worker.agent.models import structured
from worker.agent.models.address import Address
from worker.agent.models.attempt import RESPONSES_MIN_TOKENS, Attempts
from worker.agent.models.reasoning import Reasoning, is_foreign
from worker.agent.models.step import Message, ModelFailure, Request, Step
from worker.agent.models.tool_offer import ToolOffer
from worker.agent.models.vision import Vision
from worker.core import data

_SHORT_TALK: list[Message] = [{"role": "user", "text": "Say OK."}]
_SMALLEST_REQUEST = Request("", _SHORT_TALK, [], max_tokens=RESPONSES_MIN_TOKENS)
_FITS_ANY_WINDOW = 6000  # bytes

_OnText = Callable[[str], None] | None


class ModelClient:
    def __init__(self, address: Address, model: Model, stream_seconds: float, silence_seconds: float) -> None:
        self._address = address
        self._attempts = Attempts(address, model, stream_seconds, silence_seconds)
        self._enforces_schemas = bool(model.profile.get("supports_json_schema_output"))
        self._reasoning = Reasoning.of(
            address, binds=bool(model.profile.get("anthropic_binds_thinking_blocks"))
        )
        self._vision = Vision(address, partial(self._is_answered, _SMALLEST_REQUEST))
        self.tools = ToolOffer(address, partial(self._attempts.make, _SMALLEST_REQUEST, self._reasoning))

    async def ask(self, request: Request, on_text: _OnText) -> Step:
        if request.has_images:
            async with self._vision.blamed():
                return await self._with_tools(request, on_text)
        try:
            return await self._with_tools(request, on_text)
        except ModelFailure as failure:
            if failure.rejected and await self._is_too_long(request):
                raise ModelFailure(failure.message, "context_overflow", status=failure.status) from failure
            raise

    async def _is_too_long(self, request: Request) -> bool:
        """For a refusal in words that we do not know: whether the same request passes with less to read."""
        is_long = len(data.dumps(request.messages)) > _FITS_ANY_WINDOW
        return is_long and await self._is_answered(replace(request, messages=_SHORT_TALK))

    async def _is_answered(self, request: Request) -> bool:
        try:
            await self._attempts.make(request, self._reasoning, self.tools.definitions(request.tools))
        except ModelFailure:
            return False
        return True

    async def _with_tools(self, request: Request, on_text: _OnText) -> Step:
        attempt = partial(self._with_reasoning, request, on_text)
        return await self.tools.send(request.tools, attempt, has_other_suspect=request.has_images)

    async def _with_reasoning(self, request: Request, on_text: _OnText, tools: list[ToolDefinition]) -> Step:
        tried: list[Reasoning] = []
        reasoning = replace(self._reasoning)
        while True:
            try:
                return await self._with_schema(request, reasoning, tools, on_text)
            except ModelFailure as failure:
                if not failure.rejected:
                    raise
                tried.append(reasoning)
                reasoning = replace(reasoning)
                reasoning.learn(failure)
                if reasoning not in tried:
                    self._reasoning = reasoning
                elif is_foreign(failure):
                    reasoning.bound = "we drop"  # for this request alone
                if reasoning in tried:
                    raise

    async def _with_schema(
        self, request: Request, reasoning: Reasoning, tools: list[ToolDefinition], on_text: _OnText
    ) -> Step:
        attempt = partial(self._attempts.make, request, reasoning, tools, on_text)
        if not self._can_enforce(request):
            return await attempt()
        try:
            return await attempt(enforce=True)
        except ModelFailure as failure:
            # Servers refuse `json_schema` in many wordings, a few of them with a 5xx.
            if failure.code != "model" or (failure.passing and not structured.is_blamed(failure.message)):
                raise
        step = await attempt()
        self._enforces_schemas = False
        return step

    def _can_enforce(self, request: Request) -> bool:
        # Compatible servers enforce a schema with a grammar, which leaves no way to call a tool.
        blocks_tools = bool(request.tools) and self._address.prefix in ("openai-chat", "local")
        return self._enforces_schemas and structured.is_enforceable(request.schema) and not blocks_tools
