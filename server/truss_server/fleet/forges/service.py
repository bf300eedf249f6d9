from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import forge_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.paging import number_in
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.forges.rows import BUILT_IN, all_forges
from truss_server.fleet.forges.spelling import forge_url, token_variable


@dataclass
class ForgeService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["ForgeService"]
    # Sends every host the list, and returns once they have it.
    tell_hosts: Callable[[], Awaitable[None]]

    async def AddForge(self, request: pb.AddForgeRequest, caller: Token) -> pb.AddForgeResponse:
        async def add(tx: Transaction) -> pb.AddForgeResponse:
            forge = await _whole(tx, request.forge)
            await tx.execute("REPLACE INTO forges VALUES (?, ?)", forge.url, forge.SerializeToString())
            return pb.AddForgeResponse(forge=forge)

        response = await self.once(request, caller, pb.AddForgeResponse, add)
        await self.tell_hosts()
        return response

    async def ListForges(self, request: pb.ListForgesRequest, _: Token) -> pb.ListForgesResponse:
        async with self.database.read() as db:
            forges = await all_forges(db)
        start = number_in(request.page_token)
        end = start + limits.page_rows(request.page_size)
        return pb.ListForgesResponse(forges=forges[start:end], next_page_token=str(end) if end < len(forges) else "")

    async def RemoveForge(self, request: pb.RemoveForgeRequest, caller: Token) -> pb.RemoveForgeResponse:
        async def remove(tx: Transaction) -> pb.RemoveForgeResponse:
            url = forge_url(request.url)
            if await tx.execute("DELETE FROM forges WHERE url = ?", url):
                return pb.RemoveForgeResponse()
            if url in BUILT_IN:
                raise TrussError(Reason.INVALID, f"{BUILT_IN[url].name} is built in, and is as it came.")
            raise TrussError(Reason.NOT_FOUND, f"No forge at {url} was added. See `trussctl forge list`.")

        response = await self.once(request, caller, pb.RemoveForgeResponse, remove)
        await self.tell_hosts()
        return response


async def _whole(db: Reader, given: pb.Forge) -> pb.Forge:
    """One that is known already keeps its kind, unless another is given."""
    url = forge_url(given.url)
    host = urlsplit(url).hostname or ""
    known = next((each for each in await all_forges(db) if each.url == url), pb.Forge(name=host))
    forge = pb.Forge(url=url, kind=given.kind or known.kind, name=known.name, built_in=known.built_in)
    forge.token_env = token_variable(given.token_env)
    built_in = BUILT_IN.get(f"https://{host.removeprefix('www.').removeprefix('api.')}")
    if built_in and (url, forge.kind) != (built_in.url, built_in.kind):
        raise TrussError(
            Reason.INVALID, f"{built_in.name} is built in, at {built_in.url}. Only its token's variable can be changed."
        )
    if not forge.kind or forge.kind not in pb.ForgeKind.values():
        raise TrussError(Reason.INVALID, "Say what kind of forge it is: github, gitlab, or gitea (for Forgejo too).")
    return forge
