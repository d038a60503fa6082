"""Authenticated encryption of short texts. `cryptography` is imported on first use."""

import hmac
import os
from base64 import b64decode, b64encode
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


def seal(secret: str, label: str, text: str) -> str:
    """It opens only under the same `label`, so a copy in another place is of no use."""
    nonce = os.urandom(_NONCE_BYTES)
    return b64encode(nonce + _cipher(secret).encrypt(nonce, text.encode(), label.encode())).decode()


def unseal(secret: str, label: str, sealed: str) -> str | None:
    """None if it was sealed with another secret or label, or has been changed."""
    from cryptography.exceptions import InvalidTag

    try:
        raw = b64decode(sealed)
        return _cipher(secret).decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], label.encode()).decode()
    except (InvalidTag, ValueError):
        return None


def _cipher(secret: str) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    # A key of its own, since the same secret also signs releases.
    return AESGCM(hmac.digest(secret.encode(), b"moonbus sealing 1", "sha256"))
