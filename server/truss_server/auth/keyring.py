"""The valid tokens, in memory, so that admitting a call reads nothing from disk."""

import asyncio
from dataclasses import dataclass, field

from truss_api.credentials import hash_secret
from truss_api.v1.token_pb2 import Token


@dataclass(frozen=True)
class Key:
    token: Token
    revoked: asyncio.Event = field(default_factory=asyncio.Event)


class Keyring:
    def __init__(self) -> None:
        self._by_hash: dict[str, Key] = {}
        self._hashes: dict[str, str] = {}

    def add(self, secret_hash: str, token: Token) -> None:
        """Takes the place of any secret that the token had."""
        self.remove(token.id)
        self._by_hash[secret_hash] = Key(token)
        self._hashes[token.id] = secret_hash

    def remove(self, token_id: str) -> None:
        if secret_hash := self._hashes.pop(token_id, None):
            self._by_hash.pop(secret_hash).revoked.set()

    def look_up(self, secret: str) -> Key | None:
        return self._by_hash.get(hash_secret(secret))
