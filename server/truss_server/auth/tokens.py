"""Issuing and revoking tokens. Only a secret's hash is stored."""

from truss_api.credentials import hash_secret, new_secret
from truss_api.v1.token_pb2 import Token
from truss_server.auth.keyring import Keyring
from truss_server.store.signals import TokenIssued, TokenRevoked
from truss_server.store.table import Table
from truss_server.store.transaction import Snapshot, Transaction

TOKENS = Table[Token]("tokens", "token", Token.FromString, lambda token: {"session_id": token.session_id}, lambda _: [])


async def register(tx: Transaction, token: Token, secret_hash: str) -> None:
    """Stores a token, in place of any with its id."""
    token.create_time.FromDatetime(tx.now)
    await TOKENS.save(tx, token)
    await tx.execute("UPDATE tokens SET secret_hash = ? WHERE id = ?", secret_hash, token.id)
    tx.signals.append(TokenIssued(secret_hash, token))


async def issue(tx: Transaction, token: Token) -> str:
    """Registers it with a new secret, and returns that."""
    secret = new_secret()
    await register(tx, token, hash_secret(secret))
    return secret


async def revoke(tx: Transaction, token: Token) -> None:
    await tx.execute("DELETE FROM tokens WHERE id = ?", token.id)
    tx.signals.append(TokenRevoked(token.id))


async def revoke_agents(tx: Transaction, session_id: str) -> None:
    for token in await TOKENS.select(tx, "session_id = ?", session_id):
        await revoke(tx, token)


async def fill_keyring(db: Snapshot, keyring: Keyring) -> None:
    for row in await db.rows("SELECT secret_hash, data FROM tokens"):
        keyring.add(row["secret_hash"], Token.FromString(row["data"]))
