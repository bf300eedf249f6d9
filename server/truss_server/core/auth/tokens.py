"""Issuing, renaming and revoking tokens. Only a secret's hash is stored."""

from datetime import UTC

from truss_api.credentials import hash_secret, new_secret
from truss_api.v1.token_pb2 import Token
from truss_api.v1.watch_pb2 import TOPIC_TOKENS
from truss_server.core.auth.keyring import Keyring
from truss_server.core.store.signals import TokenIssued, TokenRenamed, TokenRevoked
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction

# The tokens that the hub keeps in files for the programs on its own machine.
LOCAL_OPERATOR_ID = "local-operator"
LOCAL_NODE_ID = "local-node"

TOKENS = Table[Token](
    "tokens", "token", Token.FromString, lambda token: {"session_id": token.session_id}, followed_as(TOPIC_TOKENS)
)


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


async def rename(tx: Transaction, token: Token, name: str) -> None:
    token.name = name
    await TOKENS.save(tx, token)
    tx.signals.append(TokenRenamed(token.id, name))


def update_use(keyring: Keyring, token: Token) -> bool:
    """Gives a stored token its latest use, and says whether that was news."""
    used = keyring.use_times.get(token.id)
    if used is None or used == token.use_time.ToDatetime(UTC):
        return False
    token.use_time.FromDatetime(used)
    return True


async def record_uses(tx: Transaction, keyring: Keyring) -> None:
    for token_id in list(keyring.use_times):
        if (token := await TOKENS.get(tx, token_id)) and update_use(keyring, token):
            await TOKENS.save(tx, token)


async def revoke(tx: Transaction, token: Token) -> None:
    await TOKENS.delete(tx, token, TOPIC_TOKENS)
    tx.signals.append(TokenRevoked(token.id))


async def revoke_agents(tx: Transaction, session_id: str) -> None:
    for token in await TOKENS.select(tx, "session_id = ?", session_id):
        await revoke(tx, token)


async def fill_keyring(db: Reader, keyring: Keyring) -> None:
    for row in await db.rows("SELECT secret_hash, data FROM tokens"):
        keyring.add(row["secret_hash"], Token.FromString(row["data"]))
