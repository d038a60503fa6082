"""Says what a failed request means: whether it will pass, and what the user can do."""

import re

from pydantic_ai import exceptions as ai

from worker.agent.models.address import Address
from worker.agent.models.step import ModelFailure
from worker.core.data import mend_text
from worker.core.secrets import mask

_MAX_DETAIL = 400
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|prompt is too long|exceed_context_size"
    r"|exceeds? (the )?(available )?context|context (size|window) has been exceeded|request_too_large",
    re.IGNORECASE,
)
_QUOTA = re.compile(r"insufficient_quota|credit balance is too low|API usage limits", re.IGNORECASE)


def classify(error: Exception, address: Address) -> ModelFailure:
    code, passing, meaning = _meaning(error, address)
    detail = " ".join(mask(mend_text(_detail(error))).split())[:_MAX_DETAIL]
    status = f" (HTTP {error.status_code})" if isinstance(error, ai.ModelHTTPError) else ""
    message = f"model {address}: {meaning}{status}" + (f": {detail}" if detail else "")
    retry_after = getattr(error, "retry_after", None) if passing else None
    return ModelFailure(message, code, passing=passing, retry_after=retry_after)


def _meaning(error: Exception, address: Address) -> tuple[str, bool, str]:
    status = getattr(error, "status_code", 0) or getattr(error.__cause__, "status_code", 0)
    said = f"{error} {getattr(error, 'body', '')}" if isinstance(error, ai.ModelAPIError) else ""
    if isinstance(error, ai.ModelContextWindowExceededError) or status == 413 or _OVERFLOW.search(said):
        return "context_overflow", False, "the conversation is too long"
    if isinstance(error, ai.ModelQuotaExceededError) or _QUOTA.search(said):
        return "quota", False, "the account's quota is used up; see the provider's billing page"
    if isinstance(error, ai.ModelAuthenticationError):
        return "model", False, "access was refused; check the API key"
    if isinstance(error, ai.ModelNotFoundError):
        return "model", False, "not found; check the model's name and the base URL"
    if isinstance(error, ai.ContentFilterError):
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
        return "model", False, "the request was rejected"
    # What is left is a fault of the server, or an answer so broken that the SDK tripped over it.
    return "model", True, "the server failed"


def _detail(error: Exception) -> str:
    if isinstance(error, ai.ModelConnectionError):
        cause: BaseException = error
        while cause.__cause__:  # the SDKs call a refused connection a timeout
            cause = cause.__cause__
        return str(cause)
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    if isinstance(body, str):
        return body
    return str(body or "") if isinstance(error, ai.ModelHTTPError) else str(error) or type(error).__name__
