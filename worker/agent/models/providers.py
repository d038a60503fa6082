"""Builds pydantic-ai's model for an address. This imports an SDK, which takes seconds: use a thread."""

import re
import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx2
from aiohttp import ClientSession
from pydantic_ai.exceptions import UnsupportedSettingWarning, UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider_class

from worker.agent.models.address import OWN_PREFIXES, Address, ModelSetupError, unknown_provider
from worker.core.fence import fenced

_NO_KEY = "none"  # the SDKs insist on one


class Providers:
    """All models of one SDK share its connections, so a model is cheap to make and needs no closing."""

    def __init__(self) -> None:
        self._clients: dict[str, Any] = {}
        self._lock = threading.Lock()
        # A profile's temperature is meant for the models that take one.
        warnings.filterwarnings("ignore", category=UnsupportedSettingWarning)
        warnings.filterwarnings("ignore", "Sampling parameters", UserWarning)

    def build(self, address: Address) -> Model:
        with self._lock:
            if address.prefix == "anthropic":
                return self._anthropic(address)
            return self._openai(address) if address.prefix in OWN_PREFIXES else _other(address)

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    def _options(self, sdk: Any, address: Address) -> dict[str, Any]:
        if sdk.__name__ not in self._clients:
            # The worker's concurrency is the only limit. A redirect could lead past `[http] allow`.
            limits = httpx2.Limits(max_connections=100_000, keepalive_expiry=5)
            client = sdk.DefaultAioHttpClient(limits=limits, follow_redirects=False)
            # The SDKs take no options for aiohttp, and a transport of our own would lose HTTPS_PROXY.
            for transport in filter(None, (client._transport, *client._mounts.values())):
                transport.get_client = partial(_fenced_session, transport.get_client)
            self._clients[sdk.__name__] = client
        return {
            "base_url": address.url,
            "api_key": address.key or _NO_KEY,
            "http_client": self._clients[sdk.__name__],
            "max_retries": 0,
            "timeout": httpx2.Timeout(None, connect=10),
        }

    def _anthropic(self, address: Address) -> Model:
        import anthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # The SDK's newer version of the API has no `temperature` or `top_p`, whatever the model.
        version = {"anthropic-version": "2023-06-01"}
        client = anthropic.AsyncAnthropic(**self._options(anthropic, address), default_headers=version)
        _send_as_it_is(client.beta.messages, "messages")
        return AnthropicModel(address.name, provider=AnthropicProvider(anthropic_client=client))

    def _openai(self, address: Address) -> Model:
        import openai
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        from worker.agent.models.compatible import CompatibleChatModel

        client = openai.AsyncOpenAI(**self._options(openai, address))
        _send_as_it_is(client.chat.completions, "messages")
        _send_as_it_is(client.responses, "input")
        provider = OpenAIProvider(openai_client=client)
        if address.prefix == "openai":
            return OpenAIResponsesModel(address.name, provider=provider)
        # Compatible servers know `max_tokens`; OpenAI's own models, also behind a proxy, want the new name.
        openais_own = not address.self_hosted or bool(re.match(r"gpt-\d|o\d", address.name))
        profile = OpenAIModelProfile(
            openai_chat_streaming_requires_finish_reason=True,
            openai_chat_supports_max_completion_tokens=openais_own,
        )
        return CompatibleChatModel(address.name, provider=provider, profile=profile)


def _send_as_it_is(resource: Any, history: str) -> None:
    """The SDKs hold each message against their type hints, which costs more than all else in a long
    conversation and changes nothing in plain data. They leave `extra_body` alone.
    """
    create = resource.create

    async def create_quickly(*, extra_body: dict[str, Any] | None = None, **options: Any) -> Any:
        return await create(
            **options | {history: []}, extra_body={history: options[history], **(extra_body or {})}
        )

    resource.create = create_quickly


def _fenced_session(open_session: Callable[[], ClientSession]) -> ClientSession:
    session, trace = open_session(), fenced()
    trace.freeze()
    session.trace_configs.append(trace)
    return session


def _other(address: Address) -> Model:
    def provider(name: str) -> Provider[Any]:
        kind: Any = infer_provider_class(name)
        made: Provider[Any] = kind(api_key=address.key) if address.key else kind()
        return made

    try:
        infer_provider_class(address.prefix)
    except ValueError:
        raise unknown_provider(address) from None
    except ImportError as error:
        raise ModelSetupError(str(address), str(error)) from None
    try:
        return infer_model(str(address), provider) if address.key else infer_model(str(address))
    except (UserError, ImportError, TypeError) as error:
        advice = re.sub(r" or pass it via .*", "", str(error), flags=re.DOTALL)  # that is about Python code
        raise ModelSetupError(str(address), " ".join(advice.split())) from None
