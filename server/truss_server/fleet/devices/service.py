import hashlib
from dataclasses import dataclass
from datetime import timedelta

from truss_api.credentials import hash_secret, new_id, new_secret
from truss_api.errors import Reason, TrussError
from truss_api.v1 import token_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.core.auth import tokens
from truss_server.core.auth.keyring import Keyring
from truss_server.core.auth.roles import PEOPLE
from truss_server.core.auth.tokens import LOCAL_NODE_ID, LOCAL_OPERATOR_ID, TOKENS
from truss_server.core.names import one_line, required_name
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.devices.pairing import remote_link
from truss_server.fleet.network.routes import Endpoints

LOGIN_CODE_LIFE = timedelta(minutes=10)


@dataclass
class TokenService(Service):
    """Responses hold secrets and cannot be stored for a retry, so a row's id comes from the request's instead."""

    descriptor = pb.DESCRIPTOR.services_by_name["TokenService"]
    keyring: Keyring
    endpoints: Endpoints

    async def CreateLoginCode(self, request: pb.CreateLoginCodeRequest, caller: Token) -> pb.CreateLoginCodeResponse:
        role = _personal(request.role or pb.ROLE_OPERATOR)
        code = new_secret()
        remote = request.remote or request.address
        response = (
            remote_link(self.endpoints, request.address, code)
            if remote
            else pb.CreateLoginCodeResponse(url=f"{self.endpoints.web_url}/#code={code}")
        )
        response.code = code

        async def create(tx: Transaction) -> pb.CreateLoginCodeResponse:
            expiry = tx.now + LOGIN_CODE_LIFE
            await tx.execute(
                "REPLACE INTO login_codes (id, code_hash, role, expire_time) VALUES (?, ?, ?, ?)",
                *(_id_for(request.request_id), hash_secret(code), role, expiry.timestamp()),
            )
            await tx.log(caller.name, None, request)
            response.expire_time.FromDatetime(expiry)
            return response

        return await self.database.write(create)

    async def ExchangeLoginCode(self, request: pb.ExchangeLoginCodeRequest, _: Token) -> pb.ExchangeLoginCodeResponse:
        async def exchange(tx: Transaction) -> pb.ExchangeLoginCodeResponse:
            rows = await tx.rows("SELECT * FROM login_codes WHERE code_hash = ?", hash_secret(request.code))
            if not rows or rows[0]["expire_time"] <= tx.now.timestamp():
                raise _bad_code("has expired or is not from this hub")
            (code,) = rows
            retried = request.request_id and request.request_id == code["request_id"]
            if code["token_id"] and not (retried and await TOKENS.get(tx, code["token_id"])):
                raise _bad_code("has been used already")
            name = one_line(request.device_name) or "browser"
            token = Token(id=code["token_id"] or new_id(), name=name, role=code["role"])
            token.use_time.FromDatetime(tx.now)
            secret = await tokens.issue(tx, token)
            await tx.execute(
                "UPDATE login_codes SET request_id = ?, token_id = ? WHERE id = ?",
                *(request.request_id, token.id, code["id"]),
            )
            await tx.log(name, None, token)
            return pb.ExchangeLoginCodeResponse(token=token, secret=secret)

        return await self.database.write(exchange)

    async def CreateToken(self, request: pb.CreateTokenRequest, caller: Token) -> pb.CreateTokenResponse:
        name = required_name("A token", request.name)
        role = request.role if request.role == pb.ROLE_AGENT else _personal(request.role)
        token = Token(id=_id_for(request.request_id), name=name, role=role)

        async def create(tx: Transaction) -> str:
            await tx.log(caller.name, None, request)
            return await tokens.issue(tx, token)

        return pb.CreateTokenResponse(secret=await self.database.write(create), token=token)

    async def ListTokens(self, request: pb.ListTokensRequest, _: Token) -> pb.ListTokensResponse:
        async with self.database.read() as db:
            rows, token = await TOKENS.page(db, request)
            for row in rows:
                tokens.update_use(self.keyring, row)
            return pb.ListTokensResponse(tokens=rows, next_page_token=token, cursor=db.cursor)

    async def RenameToken(self, request: pb.RenameTokenRequest, caller: Token) -> pb.RenameTokenResponse:
        name = required_name("A token", request.name)

        async def rename(tx: Transaction) -> pb.RenameTokenResponse:
            token = await TOKENS.find(tx, request.token_id)
            if token.host_id:
                raise TrussError(Reason.UNSUPPORTED, "That is a host's or a chat's token, and keeps its name.")
            tokens.update_use(self.keyring, token)
            await tokens.rename(tx, token, name)
            return pb.RenameTokenResponse(token=token)

        return await self.once(request, caller, pb.RenameTokenResponse, rename)

    async def RevokeToken(self, request: pb.RevokeTokenRequest, caller: Token) -> pb.RevokeTokenResponse:
        async def revoke(tx: Transaction) -> pb.RevokeTokenResponse:
            token = await TOKENS.find(tx, request.token_id)
            if token.id in (LOCAL_OPERATOR_ID, LOCAL_NODE_ID):
                raise TrussError(
                    Reason.UNSUPPORTED,
                    f"Revoking {token.id} would lock this machine out. "
                    "To replace it, delete its file in TRUSS_HOME and restart the hub.",
                )
            if token.role == pb.ROLE_NODE:
                raise TrussError(Reason.UNSUPPORTED, "That is a host's token. Use `trussctl host revoke` or `rotate`.")
            await tokens.revoke(tx, token)
            return pb.RevokeTokenResponse()

        return await self.once(request, caller, pb.RevokeTokenResponse, revoke)


def _id_for(request_id: str) -> str:
    return hashlib.sha256(request_id.encode()).hexdigest()[:16] if request_id else new_id()


def _personal(role: pb.Role.ValueType) -> pb.Role.ValueType:
    if role not in PEOPLE:
        raise TrussError(Reason.INVALID, "The role must be operator or viewer.")
    return role


def _bad_code(why: str) -> TrussError:
    return TrussError(Reason.BAD_LOGIN_CODE, f"This sign-in link {why}. Run `trussctl login-url` for a new one.")
