"""What a model inherits when it takes the place of another: the provider, the server and the key."""

from worker.agent.models.address import OWN_PREFIXES, ModelSetupError, locate, split
from worker.agent.models.step import Endpoint


def provider_of(endpoint: Endpoint) -> str:
    return split(endpoint)[0] or "openai-chat"


def with_model(base: Endpoint, model: str | None) -> Endpoint:
    """A bare name stays with `base`'s provider. Another provider's model gets neither its URL nor its key."""
    if not model or model == base.model:
        return base
    other = Endpoint(model, base.base_url, base.api_key)
    (prefix, name), (inherited, _) = split(other), split(base)
    if not prefix and inherited not in ("", "local"):
        return Endpoint(f"{inherited}:{name}", base.base_url, base.api_key)
    if prefix and prefix.removesuffix("-chat") != provider_of(base).removesuffix("-chat"):
        return Endpoint(model)
    return other


def for_subagent(
    parent: Endpoint, model: str | None, provider: str | None, base_url: str | None, api_key: str | None
) -> Endpoint:
    """What is not given is the parent's, but the parent's key goes only to the parent's server."""
    if provider:
        # The systems that have this option mean the chat format by "openai", "ollama" and their like.
        if provider == "openai":
            compatible = bool(base_url) or provider_of(parent) != "openai"
        else:
            compatible = provider not in OWN_PREFIXES and bool(base_url or parent.base_url)
        prefix = "openai-chat" if compatible else provider
        model = f"{prefix}:{(model or split(parent)[1]).removeprefix(f'{provider}:')}"
    endpoint = with_model(parent, model)
    if base_url and not same_url(base_url, url_of(endpoint)):
        return Endpoint(endpoint.model, base_url, api_key)
    return Endpoint(endpoint.model, endpoint.base_url, api_key or endpoint.api_key)


def url_of(endpoint: Endpoint) -> str | None:
    """The server that it would reach, also where the environment names that."""
    try:
        return endpoint.base_url or locate(endpoint).url
    except ModelSetupError:
        return None


def same_url(one: str, other: str | None) -> bool:
    return one.rstrip("/").removesuffix("/v1") == (other or "").rstrip("/").removesuffix("/v1")
