"""Works out from a model's name and the environment which server to ask, and with which key."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from worker.agent.models.step import Endpoint, ModelFailure
from worker.core import secrets
from worker.core.errors import SetupError, did_you_mean
from worker.core.spelling import one_slip_apart

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_DEFAULTS = {"ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-5", "OPENAI_API_KEY": "openai:gpt-6.1-terra"}
_VENDORS = {"anthropic": "ANTHROPIC", "openai": "OPENAI", "openai-chat": "OPENAI"}
_HOMES = {"ANTHROPIC": "https://api.anthropic.com", "OPENAI": "https://api.openai.com/v1"}
_COMPATIBLE_SERVERS = ("ollama", "vllm", "litellm", "openrouter")
_AZURE = re.compile(r"[?&]api-version=|/openai/deployments/|\.(openai|cognitiveservices|ai)\.azure\.com(/|$)")

OWN_PREFIXES = (*_VENDORS, "local")
"""The providers whose URL, key and HTTP client we choose. pydantic-ai sets up all others."""
_COMMON_PREFIXES = (*OWN_PREFIXES, "azure", "bedrock", "deepseek", "google", "groq", "ollama", "openrouter")


class ModelSetupError(ModelFailure, SetupError):
    """The model is set up wrongly. A command prints this as one line; a handler gets `nil, message`."""

    def __init__(self, model: str, problem: str, *, passing: bool = False) -> None:
        super().__init__(f"model {model}: {problem}", passing=passing)


@dataclass(frozen=True, slots=True)
class Address:
    """An `Endpoint` with the environment filled in: the provider, model, server and key to use."""

    prefix: str
    name: str
    url: str | None = None
    key: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.prefix}:{self.name}"

    @property
    def self_hosted(self) -> bool:
        return self.url is not None and self.url not in _HOMES.values()

    @property
    def on_azure(self) -> bool:
        return bool(_AZURE.search(self.url or ""))

    @property
    def is_vendors_own(self) -> bool:
        """Whether this is a model of OpenAI's or Anthropic's, also if it is reached through a gateway."""
        return self.url in _HOMES.values() or bool(re.match(r"gpt-\d|o\d|claude-", self.name))

    @property
    def host(self) -> str:
        """The server, without any credentials in its URL."""
        return urlsplit(self.url or "").netloc.rpartition("@")[2]


def default_model() -> str:
    return next((model for key, model in _DEFAULTS.items() if _variable(key)), f"local:{SMALL_MODEL}")


def split(endpoint: Endpoint) -> tuple[str, str]:
    """The provider's prefix, or "" if the model's name has none, and the rest of that name."""
    model = endpoint.model.strip()
    prefix, colon, name = model.partition(":")
    prefix, name = prefix.strip().lower(), name.strip()
    if not endpoint.base_url:
        return (prefix, name) if colon or prefix == "local" else ("", model)
    if colon and prefix in OWN_PREFIXES:
        return prefix, name
    # On a server of one's own, names such as `mistral:7b` only look as if they had a prefix.
    return "", name if colon and prefix in _COMPATIBLE_SERVERS else model


def locate(endpoint: Endpoint) -> Address:
    """Raises `ModelSetupError`. Imports nothing, so it is cheap enough for every step."""
    prefix, name = _with_provider(endpoint)
    if prefix == "local":
        return Address(prefix, name or SMALL_MODEL)
    if not name:
        raise ModelSetupError(f'"{endpoint.model}"', "the name is empty; write it as PROVIDER:NAME")
    secrets.remember(endpoint.api_key or "")
    if prefix not in _VENDORS:
        return Address(prefix, name, key=endpoint.api_key)

    vendor = _VENDORS[prefix]
    usual_url = _variable(f"{vendor}_BASE_URL").rstrip("/") or _HOMES[vendor]
    if "?" in usual_url or _AZURE.search(usual_url):
        usual_url = _completed(usual_url, prefix, name)
    url = _completed(endpoint.base_url, prefix, name) if endpoint.base_url else usual_url
    if not re.match(r"(?i)https?://[^\s/\[\]]+(/\S*)?$|https?://\[[0-9a-f:]+\]", url):
        setting = "base_url" if endpoint.base_url else f"{vendor}_BASE_URL"
        raise ModelSetupError(endpoint.model, f"{setting} must be a URL that starts with http:// or https://")
    # The environment's key belongs to the environment's server, and goes to no other.
    key = endpoint.api_key or (_variable(f"{vendor}_API_KEY") if url == usual_url else "")
    if not key and url == _HOMES[vendor]:
        other = ", or OPENAI_BASE_URL to a compatible server" if prefix == "openai-chat" else ""
        raise ModelSetupError(endpoint.model, f"no API key; set {vendor}_API_KEY{other}")
    if not re.fullmatch(r"[ -~]*", key):
        raise ModelSetupError(endpoint.model, "the API key has characters that no key has; copy it again")
    return Address(prefix, name, url, key or None)


def check_provider(address: Address) -> None:
    """Raises `ModelSetupError` if it is unknown. Unless it is our own, this imports pydantic-ai, slowly."""
    if address.prefix in OWN_PREFIXES:
        return
    is_typo = address.prefix not in _COMMON_PREFIXES and any(
        one_slip_apart(address.prefix, common) for common in _COMMON_PREFIXES
    )
    if is_typo or not _is_known_to_pydantic_ai(address.prefix):
        hint = did_you_mean(address.prefix, _COMMON_PREFIXES) or f"; use one of {', '.join(OWN_PREFIXES)}"
        raise ModelSetupError(str(address), f'unknown provider "{address.prefix}"{hint}')


def _is_known_to_pydantic_ai(prefix: str) -> bool:
    from pydantic_ai.providers import infer_provider_class

    try:
        with suppress(ImportError):  # it is known, and its first use will name the missing package
            infer_provider_class(prefix)
    except ValueError:
        return False
    return True


def _with_provider(endpoint: Endpoint) -> tuple[str, str]:
    prefix, name = split(endpoint)
    if prefix or endpoint.base_url or _variable("OPENAI_BASE_URL"):
        return prefix or "openai-chat", name
    likely = "anthropic" if name.startswith("claude") else "openai"
    raise ModelSetupError(name, f'no provider is named; add one, as in "{likely}:{name}", or a base_url')


def _completed(written: str, prefix: str, name: str) -> str:
    """The URL that the SDK adds its path to, from a server's root or from the whole URL of a request."""
    url, mark, query = written.strip().partition("?")
    url = re.sub(r"/(chat/completions|responses|messages)$", "", url.rstrip("/"))
    is_versioned = re.search(r"[^/]/v\d", url)
    if prefix == "anthropic":
        url = url.removesuffix("/v1")  # its SDK adds this
    elif not is_versioned and _AZURE.search(written):
        url = _on_azure(url, prefix, name, is_dated="api-version=" in query)
    elif not is_versioned:
        url += "/v1"
    return url + mark + query


def _on_azure(url: str, prefix: str, name: str, *, is_dated: bool) -> str:
    resource = re.fullmatch(r"([^/]*//[^/]+)(/openai)?", url)
    if not resource:
        return url  # it names a deployment, or a gateway's own path
    if not is_dated:
        return f"{resource[1]}/openai/v1"
    return f"{resource[1]}/openai" + ("" if prefix == "openai" else f"/deployments/{name}")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
