"""Checks who sent a webhook. Every comparison takes constant time."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Callable, Mapping

from worker.core.config.settings import Settings, variable_of
from worker.core.serving.refusals import Refusal

Headers = Mapping[str, str]
Check = Callable[[Headers, bytes, bytes], bool]

GRAFANA_SIGNATURE = "X-Grafana-Alerting-Signature"
MAX_SIGNATURE_AGE = 300


def authenticate(source: str, headers: Headers, body: bytes, settings: Settings) -> None:
    """Raise a 401 Refusal unless the request carries the credential of its route."""
    field, check = _method(source, headers, settings)
    secret = getattr(settings, field)
    if not secret:
        raise Refusal(401, f"this route is closed until {variable_of(field)} is set")
    if not check(headers, body, _bytes(secret)):
        raise Refusal(401, f"the credential is missing or does not match {variable_of(field)}")


def _method(source: str, headers: Headers, settings: Settings) -> tuple[str, Check]:
    """The setting that holds the route's secret, and how a request proves that it knows it."""
    if source == "github":
        return "github_secret", _github_signed
    if source == "pagerduty":
        return "pagerduty_secret", _pagerduty_signed
    may_sign = source == "grafana" and settings.grafana_secret
    if may_sign and (GRAFANA_SIGNATURE in headers or not settings.webhook_token):
        return "grafana_secret", _grafana_signed
    return "webhook_token", _bears_token


def _bears_token(headers: Headers, _body: bytes, token: bytes) -> bool:
    scheme, _, credential = headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":  # all that older Grafanas can send; any user name will do
        try:
            return _same(base64.b64decode(credential).partition(b":")[2], token)
        except ValueError:
            return False
    return scheme.lower() == "bearer" and _same(_bytes(credential.strip()), token)


def _github_signed(headers: Headers, body: bytes, secret: bytes) -> bool:
    return _same(_bytes(headers.get("X-Hub-Signature-256", "")), b"sha256=" + _signature(secret, body))


def _pagerduty_signed(headers: Headers, body: bytes, secret: bytes) -> bool:
    expected = b"v1=" + _signature(secret, body)
    offered = headers.get("X-PagerDuty-Signature", "").split(",")  # several while a secret is rotated
    return any(_same(_bytes(signature.strip()), expected) for signature in offered)


def _grafana_signed(headers: Headers, body: bytes, secret: bytes) -> bool:
    # The contact point chooses the name of the timestamp's header, if it wants one.
    stamps = [value for name, value in headers.items() if re.fullmatch(r"x-grafana.*timestamp", name.lower())]
    if stamps:
        if (
            not re.fullmatch(r"[0-9]{1,12}", stamps[0])
            or abs(time.time() - int(stamps[0])) > MAX_SIGNATURE_AGE
        ):
            return False
        body = stamps[0].encode() + b":" + body
    return _same(_bytes(headers.get(GRAFANA_SIGNATURE, "")), _signature(secret, body))


def _signature(secret: bytes, message: bytes) -> bytes:
    return hmac.new(secret, message, hashlib.sha256).hexdigest().encode()


def _same(offered: bytes, expected: bytes) -> bool:
    """Digests are compared, so that not even the length of a token shows in the timing."""
    return hmac.compare_digest(hashlib.sha256(offered).digest(), hashlib.sha256(expected).digest())


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a header may hold any bytes
