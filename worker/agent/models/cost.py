"""What one request cost, by the prices that come with genai-prices. Nothing is fetched."""

from contextlib import suppress
from functools import lru_cache

from genai_prices import Usage, calc_price
from pydantic_ai.usage import RequestUsage

from worker.agent.models.address import Address
from worker.agent.models.step import Step


def priced(step: Step, reported: RequestUsage, address: Address) -> Step:
    """Adds the step's cached tokens, and its cost if that is known."""
    read, written = reported.cache_read_tokens, reported.cache_write_tokens
    if 0 < read + written <= step["input_tokens"]:
        step["cached_tokens"], step["cache_write_tokens"] = read, written
    for name in (step["model"], address.name):  # the server's name for it may be the more exact
        if provider := _provider_with(address, name):
            usage = Usage(
                input_tokens=step["input_tokens"],
                output_tokens=step["output_tokens"],
                cache_read_tokens=step.get("cached_tokens"),
                cache_write_tokens=step.get("cache_write_tokens"),
            )
            with suppress(ValueError):  # the answer is paid for, and must not be lost over its price
                step["cost"] = float(calc_price(usage, name, provider_id=provider).total_price)
            break
    return step


@lru_cache(maxsize=256)
def _provider_with(address: Address, name: str) -> str | None:
    """An unknown server with a model of OpenAI's or Anthropic's is a gateway. Others may charge anything."""
    with suppress(LookupError):
        if address.url:
            return calc_price(Usage(), name, provider_api_url=address.url).provider.id
    with suppress(LookupError):
        if address.prefix != "local" and (address.is_vendors_own or not address.url):
            vendor = "anthropic" if address.url and name.startswith("claude-") else address.prefix
            return calc_price(Usage(), name, provider_id=vendor.removesuffix("-chat")).provider.id
    return None
