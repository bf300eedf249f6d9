"""Signs what the gate hands to browsers, so that it need store none of it."""

import hmac
from functools import cached_property

from truss_api.credentials import new_secret
from truss_api.home import LineFile


class Seal:
    def __init__(self, file: LineFile) -> None:
        self._file = file

    def sign(self, purpose: str, *parts: str) -> str:
        """96 bits in hex, which a host's name and a cookie can both hold."""
        return hmac.digest(self._key, repr((purpose, *parts)).encode(), "sha256")[:12].hex()

    def holds(self, signature: str, purpose: str, *parts: str) -> bool:
        return hmac.compare_digest(signature.encode(), self.sign(purpose, *parts).encode())

    @cached_property
    def _key(self) -> bytes:
        """It is kept out of the database, so that a backup signs nobody in."""
        key = self._file.read() or new_secret()
        self._file.write(key)
        return key.encode()
