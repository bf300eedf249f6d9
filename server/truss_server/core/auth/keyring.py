"""The valid tokens, in memory, so that admitting a call reads nothing from disk."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from truss_api.credentials import hash_secret
from truss_api.v1.token_pb2 import Token


@dataclass(frozen=True)
class Key:
    token: Token
    secret_hash: str = ""
    revoked: asyncio.Event = field(default_factory=asyncio.Event)


class Keyring:
    def __init__(self, clock: Callable[[], datetime]) -> None:
        self._clock = clock
        # By token: its last use since the hub started.
        self.use_times: dict[str, datetime] = {}
        self._by_hash: dict[str, Key] = {}
        self._hashes: dict[str, str] = {}

    def add(self, secret_hash: str, token: Token) -> None:
        """Takes the place of any secret that the token had."""
        self.remove(token.id)
        self._by_hash[secret_hash] = Key(token, secret_hash)
        self._hashes[token.id] = secret_hash

    def rename(self, token_id: str, name: str) -> None:
        self._by_hash[self._hashes[token_id]].token.name = name

    def note_use(self, token: Token) -> None:
        if token.id in self._hashes and not token.host_id:
            self.use_times[token.id] = self._clock()

    def remove(self, token_id: str) -> None:
        self.use_times.pop(token_id, None)
        if secret_hash := self._hashes.pop(token_id, None):
            self._by_hash.pop(secret_hash).revoked.set()

    def key_of(self, token_id: str) -> Key | None:
        return self._by_hash.get(self._hashes.get(token_id, ""))

    def look_up(self, secret: str) -> Key | None:
        return self._by_hash.get(hash_secret(secret))
