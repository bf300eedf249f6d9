"""Making and hashing secrets."""

import hashlib
import secrets


def new_secret() -> str:
    return "truss_" + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    """A plain hash is enough: secrets are 256 random bits, not passwords."""
    return hashlib.sha256(secret.encode()).hexdigest()


def new_id() -> str:
    """Random throughout, so that a short prefix is unique."""
    return secrets.token_hex(8)
