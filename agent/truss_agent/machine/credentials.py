"""Where this node's hub is, and its token there. Both are read afresh each time, since joining may replace them."""

import asyncio
from collections.abc import Awaitable, Callable, Container
from typing import TypeVar

import grpc

from truss_api.channel import Target, bearer
from truss_api.credentials import hash_secret, new_secret
from truss_api.errors import Reason, TrussError
from truss_api.home import Home, LineFile

T = TypeVar("T")
Metadata = tuple[tuple[str, str]]

_RETRY_SECONDS = 2.0


class Credentials:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._next = LineFile(home.node / "next-token")

    def read(self) -> tuple[Target, str]:
        target, token = self._home.hub_of_node(), self._home.node_token.read()
        if not (target and token):
            raise TrussError(Reason.HUB_UNREACHABLE, f"none has started on {self._home.root} yet, or been joined.")
        if not (token.isascii() and token.isprintable()):
            raise TrussError(Reason.BAD_TOKEN, f"{self._home.node_token.path} does not hold a token.")
        return target, token

    def prepare_next(self) -> str:
        """Its hash. The present token stays until it is refused, so no crash leaves the node without a good one."""
        self._next.write(secret := self._next.read() or new_secret())
        return hash_secret(secret)

    def take_next(self) -> bool:
        if prepared := self._next.path.exists():
            self._next.path.replace(self._home.node_token.path)
        return prepared

    def drop_next(self) -> None:
        self._next.path.unlink(missing_ok=True)

    async def call(
        self, attempt: Callable[[grpc.aio.Channel, Metadata], Awaitable[T]], passing: Container[Reason] = ()
    ) -> T:
        """On a connection of its own. It waits out a hub that is away, a rotation, and refusals that are `passing`."""
        while True:
            try:
                target, token = self.read()
                async with target.open() as channel:
                    return await attempt(channel, bearer(token))
            except grpc.RpcError as error:
                refusal = TrussError.from_rpc(error)
                if refusal.reason not in (Reason.HUB_UNREACHABLE, Reason.BAD_TOKEN) and refusal.reason not in passing:
                    raise refusal from error
            await asyncio.sleep(_RETRY_SECONDS)
