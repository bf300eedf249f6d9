import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.manifest import NAME_PATTERN
from truss_api.v1 import host_pb2 as pb
from truss_api.v1.host_pb2 import Host
from truss_api.v1.token_pb2 import Token
from truss_link.host_work_pb2 import PrepareTokenRequest, PrepareTokenResponse
from truss_server.core.auth import tokens
from truss_server.core.edits import merged
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet import hooks
from truss_server.fleet.hosts import joining, leaving
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS, find_host
from truss_server.fleet.network.routes import Endpoints

_MOST_LABELS = 50


@dataclass
class HostService(Service):
    """Responses with a code cannot be stored for a retry, which gets a new code in place of the first."""

    descriptor = pb.DESCRIPTOR.services_by_name["HostService"]
    links: Links
    endpoints: Endpoints

    async def ListHosts(self, request: pb.ListHostsRequest, _: Token) -> pb.ListHostsResponse:
        where = "(? OR NOT removed) AND (? = '' OR ? IN (SELECT value FROM json_each(labels)))"
        label = request.label.strip().casefold()
        async with self.database.read() as db:
            rows, token = await HOSTS.page(db, request, where, request.include_removed, label, label)
            return pb.ListHostsResponse(hosts=rows, next_page_token=token, cursor=db.cursor)

    async def ListHostLoads(self, request: pb.ListHostLoadsRequest, _: Token) -> pb.ListHostLoadsResponse:
        async with self.database.read() as db:
            hosts, token = await HOSTS.page(db, request, "online")
        response = pb.ListHostLoadsResponse(next_page_token=token)
        for link in filter(None, (self.links.get(host.id) for host in hosts)):
            response.loads.add(host_id=link.host.id, samples=link.samples)
        return response

    async def AddHost(self, request: pb.AddHostRequest, caller: Token) -> pb.AddHostResponse:
        name = _name(request.name)
        route = self.endpoints.route_to(request.address)
        if (life := timedelta(seconds=request.life_seconds) or joining.CODE_LIFE) > joining.LONGEST_CODE_LIFE:
            raise TrussError(Reason.TOO_LARGE, f"A code is good for at most {joining.LONGEST_CODE_LIFE.days} days.")

        async def add(tx: Transaction) -> pb.AddHostResponse:
            host = await _named(tx, name) or Host(id=new_id(), name=name)
            if host.state == pb.HOST_STATE_JOINED:
                advice = "" if host.local else f" For a new code, run `trussctl host rotate {host.name} --code`."
                raise TrussError(Reason.NAME_TAKEN, f"There is a host {host.name} already.{advice}")
            host.labels[:] = _labels(request.labels) or list(host.labels)
            host.max_cards = request.max_cards or host.max_cards
            invitation = await joining.invite(tx, host, self.endpoints, route, life)
            await tx.log(caller.name, None, request)
            return pb.AddHostResponse(host=host, invitation=invitation)

        return await self.database.write(add)

    async def JoinHost(self, request: pb.JoinHostRequest, _: Token) -> pb.JoinHostResponse:
        return await self.database.write(lambda tx: joining.redeem(tx, request))

    async def UpdateHost(self, request: pb.UpdateHostRequest, caller: Token) -> pb.UpdateHostResponse:
        async def update(tx: Transaction) -> pb.UpdateHostResponse:
            host = await find_host(tx, request.host_id)
            if request.HasField("name"):
                host.name = _name(request.name)
                if (await _named(tx, host.name) or host).id != host.id:
                    raise TrussError(Reason.NAME_TAKEN, f"There is a host {host.name} already.")
            if request.HasField("labels"):
                seen = request.seen_labels.values if request.HasField("seen_labels") else host.labels
                host.labels[:] = _labels(merged(seen, _labels(request.labels.values), host.labels))
            if request.HasField("max_cards"):
                host.max_cards = request.max_cards
            if request.HasField("unconfined"):
                _set_unconfined(host, request.unconfined)
            await HOSTS.save(tx, host)
            if request.HasField("unconfined"):
                await hooks.host_level_changed(tx, host.id)
            await hooks.capacity_changed(tx)
            return pb.UpdateHostResponse(host=host)

        response = await self.once(request, caller, pb.UpdateHostResponse, update)
        if link := self.links.get(response.host.id):
            link.host.name = response.host.name
        return response

    async def RotateHost(self, request: pb.RotateHostRequest, caller: Token) -> pb.RotateHostResponse:
        if earlier := await self.earlier_answer(request, pb.RotateHostResponse):
            return earlier
        async with self.database.read() as db:
            host = await _remote(db, request.host_id)
        if host.online and host.state == pb.HOST_STATE_JOINED and not request.by_code:
            prepared = await self.links.ask(host, PrepareTokenRequest(), PrepareTokenResponse)

            async def swap(tx: Transaction) -> pb.RotateHostResponse:
                if (await HOSTS.find(tx, host.id)).state != pb.HOST_STATE_JOINED:
                    raise TrussError(Reason.HOST_OFFLINE, f"{host.name} was revoked meanwhile.")
                await tx.execute("UPDATE join_codes SET revoked = 1 WHERE host_id = ?", host.id)
                await tokens.register(tx, joining.token_of(host), prepared.token_hash)
                return pb.RotateHostResponse(host=host)

            return await self.once(request, caller, pb.RotateHostResponse, swap)
        route = self.endpoints.route_to(request.address)

        async def invite(tx: Transaction) -> pb.RotateHostResponse:
            fresh = await _remote(tx, host.id)
            if fresh.online:  # its node is about to be refused, and so to stop its work
                await leaving.revoke(tx, fresh, f"The token of the host {fresh.name} was revoked.")
            invitation = await joining.invite(tx, fresh, self.endpoints, route)
            await tx.log(caller.name, None, request, subject=fresh.name)
            return pb.RotateHostResponse(host=fresh, invitation=invitation)

        return await self.database.write(invite)

    async def RevokeHost(self, request: pb.RevokeHostRequest, caller: Token) -> pb.RevokeHostResponse:
        async def revoke(tx: Transaction) -> pb.RevokeHostResponse:
            host = await _remote(tx, request.host_id)
            await leaving.revoke(tx, host, f"The host {host.name} was revoked.")
            return pb.RevokeHostResponse(host=host)

        return await self.once(request, caller, pb.RevokeHostResponse, revoke)

    async def RemoveHost(self, request: pb.RemoveHostRequest, caller: Token) -> pb.RemoveHostResponse:
        async def remove(tx: Transaction) -> pb.RemoveHostResponse:
            host = await _remote(tx, request.host_id)
            await leaving.remove(tx, host, f"The host {host.name} was removed.")
            return pb.RemoveHostResponse()

        return await self.once(request, caller, pb.RemoveHostResponse, remove)


async def _named(db: Reader, name: str) -> Host | None:
    return next(iter(await HOSTS.select(db, "name = ? AND NOT removed", name)), None)


async def _remote(db: Reader, given: str) -> Host:
    host = await find_host(db, given)
    if host.local:
        raise TrussError(Reason.UNSUPPORTED, f"{host.name} is the hub's own machine. `trussctl down` stops its node.")
    if host.state == pb.HOST_STATE_REMOVED:
        raise TrussError(Reason.NOT_FOUND, f"{host.name} was removed.")
    return host


def _set_unconfined(host: Host, unconfined: bool) -> None:
    if unconfined and host.sandbox.levels:
        advice = "Turn it off for one chat with `--sandbox off`, or for a project with `trussctl project sandbox`."
        raise TrussError(Reason.INVALID, f"{host.name} can enforce the sandbox. {advice}")
    host.unconfined = unconfined


def _name(text: str) -> str:
    if not re.match(NAME_PATTERN, name := text.strip()) or name.lower() == "local":
        raise TrussError(
            Reason.INVALID, "A host's name is up to 64 letters, digits, '.', '_' and '-', and not `local`."
        )
    return name


def _labels(given: Iterable[str]) -> list[str]:
    labels = list(dict.fromkeys(filter(None, (each.strip().casefold() for each in given))))
    if len(labels) > _MOST_LABELS or not all(re.fullmatch(r"[\w.=:/-]{1,64}", each) for each in labels):
        raise TrussError(
            Reason.INVALID, f"A host has up to {_MOST_LABELS} labels, each one word such as gpu or os=mac."
        )
    return labels
