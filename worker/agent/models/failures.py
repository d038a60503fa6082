"""Says what a failed request means: whose fault it is, whether it will pass, and what the user can do."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from pydantic_ai import exceptions as ai

from worker.agent.models.address import OWN_PREFIXES, Address
from worker.agent.models.overflow import is_overflow
from worker.agent.models.step import ModelFailure
from worker.core.data import mend_text
from worker.core.secrets import mask

_MAX_DETAIL = 400
_REJECTED = "the request was rejected"
_FILTERED = re.compile(r"content_filter|content_policy|content management policy|flagged", re.IGNORECASE)
_QUOTA = re.compile(r"insufficient_quota|credit balance is too low|API usage limits", re.IGNORECASE)
_OURS = "Raised in moonbus's own code during a model request."
_PROGRAMMING_ERRORS = (TypeError, AttributeError, LookupError, NameError, AssertionError)


class NotAnAnswer(Exception):
    """The server reported success, and sent something else than a model's answer."""


class Endless(Exception):
    """The server sent more bytes than any answer has."""


@dataclass(slots=True)
class Exchange:
    """One model request, as both `as_model_failure` and our HTTP client, below the SDKs, need to see it."""

    streams: bool
    may_be_answered: bool
    heard: Callable[[], None] | None
    """Told of each sign of life from the server, even one that is no part of the answer."""
    has_room_for: Callable[[str], bool]
    """Told of each piece of a stream that is held back. False when the rest of the stream is not wanted."""
    saw_done: bool = False
    """Whether a stream had its closing `[DONE]`, which the SDK keeps to itself."""


current_exchange: ContextVar[Exchange] = ContextVar("current_exchange")


@contextmanager
def as_model_failure(
    address: Address,
    *,
    streams: bool,
    heard: Callable[[], None] | None = None,
    has_room_for: Callable[[str], bool] = lambda _: True,
) -> Iterator[None]:
    """Around one request: turns what the libraries raise into a `ModelFailure`, and lets our bugs through.

    A broken answer can make an SDK raise a `TypeError` too. Before there is an answer, we must be its cause.
    """
    # Other providers use their own HTTP clients, so we do not see their answers arrive.
    exchange = Exchange(streams, address.prefix not in OWN_PREFIXES, heard, has_room_for)
    outer = current_exchange.set(exchange)
    try:
        yield
    except Exception as error:
        for cause in _causes(error):  # the libraries wrap some exceptions in their own
            too_early = isinstance(cause, _PROGRAMMING_ERRORS) and not exchange.may_be_answered
            if too_early or _OURS in getattr(cause, "__notes__", ()):
                raise cause from cause.__cause__
            if isinstance(cause, NotAnAnswer | Endless):
                raise _classify(cause, address) from error
        raise _classify(error, address) from error
    finally:
        current_exchange.reset(outer)


@contextmanager
def our_code() -> Iterator[None]:
    """Around code of ours that runs during a request, so that its exceptions are not blamed on the server."""
    try:
        yield
    except Exception as error:
        error.add_note(_OURS)
        raise


def _causes(error: BaseException) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error.__cause__ else [error]


def _classify(error: Exception, address: Address) -> ModelFailure:
    if isinstance(error, Endless):
        return ModelFailure(f"model {address}: {error}")
    code, passing, meaning = _meaning(error, address)
    detail = " ".join(mask(mend_text(_detail(error))).split())[:_MAX_DETAIL]
    status = error.status_code if isinstance(error, ai.ModelHTTPError) else None
    message = f"model {address}: {meaning}" + (f" (HTTP {status})" if status else "")
    message += f": {detail}" if detail else ""
    retry_after = _retry_after(error) if passing else None
    rejected = meaning == _REJECTED
    return ModelFailure(
        message,
        code,
        passing=passing,
        retry_after=retry_after,
        status=status,
        detail=detail,
        rejected=rejected,
    )


def _retry_after(error: Exception) -> float | None:
    seconds: float | None = getattr(error, "retry_after", None)
    return seconds if seconds is not None and 0 <= seconds < math.inf else None


def _meaning(error: Exception, address: Address) -> tuple[str, bool, str]:
    status = getattr(error, "status_code", 0) or getattr(error.__cause__, "status_code", 0)
    said = f"{error} {getattr(error, 'body', '')}" if isinstance(error, ai.ModelAPIError) else ""
    # Only the server's words count: the rest holds the model's name, and may echo the whole request.
    labels = (getattr(error, name, None) or "" for name in ("provider_error_code", "provider_error_type"))
    words = " ".join([*labels, _detail(error)])
    if isinstance(error, ai.ModelContextWindowExceededError) or (said and is_overflow(words, status)):
        return "context_overflow", False, "the conversation is too long"
    if isinstance(error, ai.ModelQuotaExceededError) or _QUOTA.search(said):
        return "quota", False, "the account's quota is used up; see the provider's billing page"
    if isinstance(error, ai.ModelAuthenticationError):
        return "model", False, "access was refused; check the API key"
    if isinstance(error, ai.ModelNotFoundError):
        return "model", False, "not found; check the model's name and the base URL"
    if isinstance(error, ai.ContentFilterError) or (status == 400 and _FILTERED.search(words)):
        return "refused", False, "it declined to answer"
    if isinstance(error, ai.ModelRateLimitError):
        return "rate_limited", True, "rate limited"
    if isinstance(error, ai.ModelConnectionError):
        return "model", True, f"the connection to {address.host or 'the provider'} failed"
    if 300 <= status < 400:
        return "model", False, "the server redirects; make the address that it leads to the base URL"
    if isinstance(error, ai.ModelRequestRejectedError | ai.UserError) or (
        400 <= status < 500 and status != 409
    ):
        return "model", False, _REJECTED
    # What is left is a fault of the server, or an answer so broken that the SDK tripped over it.
    return "model", True, "the server failed"


def _detail(error: Exception) -> str:
    if isinstance(error, ai.ModelConnectionError):
        return str(_causes(error)[-1])  # the outer ones say only that the connection failed
    body = getattr(error, "body", None)
    if isinstance(body, list) and body:  # Gemini's way
        body = body[0]
    while isinstance(body, dict) and (inner := body.get("error") or _passed_on(body) or body.get("message")):
        body = inner
    if isinstance(body, str):
        return body
    return str(body or "") if isinstance(error, ai.ModelHTTPError) else str(error) or type(error).__name__


def _passed_on(body: dict[str, object]) -> object:
    """OpenRouter says only "Provider returned error", and puts the provider's own words here."""
    metadata = body.get("metadata")
    return metadata.get("raw") if isinstance(metadata, dict) else None
