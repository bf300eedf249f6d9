"""What a transaction tells the rest of the hub once it has committed."""

from typing import NamedTuple

from truss_api.v1.token_pb2 import Token


class CommandPosted(NamedTuple):
    host_id: str


class TokenIssued(NamedTuple):
    secret_hash: str
    token: Token


class TokenRenamed(NamedTuple):
    token_id: str
    name: str


class TokenRevoked(NamedTuple):
    token_id: str


class EntryDue(NamedTuple):
    pass


class NewsStored(NamedTuple):
    news_id: str


class OpinionDue(NamedTuple):
    worktree_id: str


Signal = CommandPosted | EntryDue | NewsStored | OpinionDue | TokenIssued | TokenRenamed | TokenRevoked
