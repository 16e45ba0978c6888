"""The API key. Only its digest is kept."""

import hashlib
import os
import secrets

from heedful.service.log.store import Store

VARIABLE = "HEEDFUL_API_KEY"


def key_digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def given_key() -> str:
    return os.environ.get(VARIABLE, "").strip()


def settle_key(store: Store, renew: bool = False) -> tuple[bytes, str | None]:
    """The digest that requests must match, and the key itself if it has just been made."""
    if given := given_key():
        return key_digest(os.fsencode(given)), None
    if renew or store.head().key_digest is None:
        key = secrets.token_urlsafe(32)
        if store.set_key(key_digest(key.encode()), renew):
            return key_digest(key.encode()), key
    return store.head().key_digest or b"", None
