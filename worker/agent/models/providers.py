"""Builds pydantic-ai's model for an address. This imports an SDK, which takes seconds: use a thread."""

import re
import threading
import warnings
from typing import Any
from urllib.parse import parse_qsl

from pydantic_ai.exceptions import UnsupportedSettingWarning, UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider_class

from worker.agent.models.address import OWN_PREFIXES, Address, ModelSetupError, check_provider
from worker.agent.models.http_pool import HttpPool

_NO_KEY = "none"  # the SDKs insist on a key, even for a server that wants none
_CHAT_SERVICES = ("azure", "deepseek", "litellm", "ollama", "openrouter", "vllm")


class Providers:
    """Our own providers share their connections, so a model is cheap to make and needs no closing."""

    def __init__(self) -> None:
        self._http = HttpPool()
        self._lock = threading.Lock()
        # A profile's temperature may meet a model that takes none. Leaving it out is no cause for a warning.
        warnings.filterwarnings("ignore", category=UnsupportedSettingWarning)
        warnings.filterwarnings("ignore", "Sampling parameters", UserWarning)

    def build(self, address: Address) -> Model:
        with self._lock:
            if address.prefix == "anthropic":
                return self._anthropic(address)
            if address.prefix in OWN_PREFIXES:
                return self._openai(address)
            model = _other(address)
            return self.repaired(model) if address.prefix in _CHAT_SERVICES else model

    def repaired(self, model: Model) -> Model:
        """One of pydantic-ai's Chat Completions models, with our HTTP client and our repairs."""
        from pydantic_ai.models.openai import OpenAIChatModel

        from worker.agent.models.compatible import PROFILE, CompatibleChatModel, with_repairs

        assert isinstance(model, OpenAIChatModel)
        http = self._http.client_for(model.base_url)
        client = model.client.with_options(http_client=http, max_retries=0, timeout=None)
        provider: Any = type(model.provider)
        kind: Any = with_repairs(CompatibleChatModel, type(model))
        made: Model = kind(model.model_name, provider=provider(openai_client=client), profile=PROFILE)
        return made

    async def close(self) -> None:
        await self._http.close()

    def _sdk_options(self, address: Address) -> dict[str, Any]:
        assert address.url
        url, _, query = address.url.partition("?")
        return {
            "base_url": url,
            "default_query": dict(parse_qsl(query)),
            "api_key": address.key or _NO_KEY,
            "http_client": self._http.client_for(address.url),
            "max_retries": 0,  # the agent retries
            "timeout": None,  # `Models` limits the whole step
        }

    def _anthropic(self, address: Address) -> Model:
        import anthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # The SDK's newer version of the API has no `temperature` or `top_p`, whatever the model.
        version = {"anthropic-version": "2023-06-01"}
        client = anthropic.AsyncAnthropic(**self._sdk_options(address), default_headers=version)
        return AnthropicModel(address.name, provider=AnthropicProvider(anthropic_client=client))

    def _openai(self, address: Address) -> Model:
        import openai
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        from worker.agent.models.compatible import PROFILE, CompatibleChatModel

        headers = {"api-key": address.key} if address.on_azure and address.key else None
        client = openai.AsyncOpenAI(**self._sdk_options(address), default_headers=headers)
        provider = OpenAIProvider(openai_client=client)
        if address.prefix == "openai":
            return OpenAIResponsesModel(address.name, provider=provider)
        # Compatible servers know `max_tokens`; OpenAI's own models, also behind a proxy, want the new name.
        openais_own = not address.self_hosted or bool(re.match(r"gpt-\d|o\d", address.name))
        profile = PROFILE | OpenAIModelProfile(openai_chat_supports_max_completion_tokens=openais_own)
        return CompatibleChatModel(address.name, provider=provider, profile=profile)


def _other(address: Address) -> Model:
    def provider(name: str) -> Provider[Any]:
        kind: Any = infer_provider_class(name)
        made: Provider[Any] = kind(api_key=address.key)
        return made

    check_provider(address)
    try:
        return infer_model(str(address), provider) if address.key else infer_model(str(address))
    except (UserError, ImportError, TypeError) as error:
        advice = re.sub(r" or pass it via .*", "", str(error), flags=re.DOTALL)  # that is about Python code
        raise ModelSetupError(str(address), " ".join(advice.split())) from None
