import re
from dataclasses import dataclass

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.manifest import NAME_PATTERN
from truss_api.sandbox import checked_opening
from truss_api.v1 import harness_pb2 as pb
from truss_api.v1.host_pb2 import Host
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.harnesses.keys import refuse_keys
from truss_server.fleet.harnesses.rows import HARNESSES, as_seen_by, definitions, find_harness, require_available
from truss_server.fleet.harnesses.scans import scan, scan_all
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host


@dataclass
class HarnessService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["HarnessService"]
    links: Links

    async def ListHarnesses(self, request: pb.ListHarnessesRequest, caller: Token) -> pb.ListHarnessesResponse:
        async with self.database.read() as db:
            host_id = request.host_id and (await find_host(db, request.host_id)).id
            rows, token = await HARNESSES.page(db, request, "? IN ('', host_id)", host_id, key="id")
            seen = [as_seen_by(caller, harness) for harness in rows]
            return pb.ListHarnessesResponse(harnesses=seen, next_page_token=token, cursor=db.cursor)

    async def AddHarness(self, request: pb.AddHarnessRequest, caller: Token) -> pb.AddHarnessResponse:
        definition = request.definition

        async def add(tx: Transaction) -> pb.AddHarnessResponse:
            await _check(tx, definition)
            await _require_free_name(tx, definition)
            await tx.execute(
                "REPLACE INTO harness_definitions VALUES (?, ?)", definition.name, definition.SerializeToString()
            )
            return pb.AddHarnessResponse()

        without_values = pb.AddHarnessRequest()
        without_values.CopyFrom(request)
        without_values.definition.env.update(dict.fromkeys(definition.env, ""))
        await self.once(request, caller, pb.AddHarnessResponse, add, logged=without_values)
        await scan_all(self.database, self.links)
        async with self.database.read() as db:
            return pb.AddHarnessResponse(harnesses=await HARNESSES.select(db, "name = ?", definition.name))

    async def RemoveHarness(self, request: pb.RemoveHarnessRequest, caller: Token) -> pb.RemoveHarnessResponse:
        async def remove(tx: Transaction) -> pb.RemoveHarnessResponse:
            if not await tx.execute("DELETE FROM harness_definitions WHERE name = ?", request.name):
                raise TrussError(
                    Reason.UNKNOWN_HARNESS,
                    f"No harness {request.name[:80]!r} was added. One from a manifest goes with its plugin.",
                )
            return pb.RemoveHarnessResponse()

        response = await self.once(request, caller, pb.RemoveHarnessResponse, remove)
        await scan_all(self.database, self.links)
        return response

    async def RescanHarnesses(self, request: pb.RescanHarnessesRequest, _: Token) -> pb.RescanHarnessesResponse:
        if request.host_id:
            async with self.database.read() as db:
                host = await find_host(db, request.host_id)
            await scan(self.database, await self.links.require(host))
        else:
            await scan_all(self.database, self.links)
        return pb.RescanHarnessesResponse()


async def usable_harness(database: Database, links: Links, host: Host, name: str) -> pb.Harness:
    """One that was missing at the last scan is looked for again, since it may just have been installed."""
    if host.pool_id:
        raise TrussError(Reason.UNSUPPORTED, f"{host.name} is a pool's runner, and works on one card only.")
    link = await links.require(host)
    async with database.read() as db:
        harness = await HARNESSES.get(db, f"{host.id}/{name}")
    if not (harness and harness.available):
        await scan(database, link)
        async with database.read() as db:
            harness = await find_harness(db, host, name)
        require_available(host, harness)
    return harness


async def _check(db: Reader, definition: pb.HarnessDefinition) -> None:
    limits.check_size("The definition", definition.ByteSize(), limits.INLINE_BODY)
    if not re.match(NAME_PATTERN, definition.name):
        raise TrussError(Reason.INVALID, "A harness's name is up to 64 letters, digits, '.', '_' and '-'.")
    if not definition.base and not (definition.command and definition.command[0]):
        raise TrussError(Reason.INVALID, "Give the command that starts the agent, or a harness to be a profile of.")
    for variable in (*definition.env, *definition.unset_env):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
            raise TrussError(Reason.INVALID, f"{variable[:80]!r} is not the name of an environment variable.")
    if any("\0" in text for text in (*definition.command, *definition.args, *definition.env.values())):
        raise TrussError(Reason.INVALID, "A command or variable cannot hold a NUL character.")
    for path in definition.state:
        if not (path.startswith(("/", "~/", "${")) and path.strip("~/.") and path.isprintable()):
            raise TrussError(Reason.INVALID, f"{path[:80]!r} cannot be its state. Name a folder such as ~/.NAME.")
    for host in definition.hosts:
        if not re.fullmatch(r"(https?://)?(\*\.)?[\w.:\[\]-]+(/\S*)?|\$\{\S+\}", host, re.ASCII):
            raise TrussError(Reason.INVALID, f"{host[:80]!r} is not a host. Name one such as api.example.com.")
        if "://" not in host and "$" not in host:
            checked_opening(OPENING_KIND_HOST, host)
    refuse_keys(definition)
    if definition.base:
        # An added harness that is a profile of its own name still stands for a declared one.
        bases = {h.name for h in await HARNESSES.select(db) if h.definition.name in ("", h.definition.base)}
        if definition.base not in bases:
            raise TrussError(
                Reason.UNKNOWN_HARNESS,
                f"A profile cannot be based on {definition.base[:80]!r}. Choose from: {', '.join(sorted(bases))}.",
            )


async def _require_free_name(db: Reader, definition: pb.HarnessDefinition) -> None:
    """Chats know their harness by its name, and another program would not find their context."""
    name = definition.name
    if stored := next((each for each in await definitions(db) if each.name == name), None):
        if stored.base != definition.base:
            kind = f"a profile of {stored.base}" if stored.base else "an ACP agent"
            raise TrussError(Reason.NAME_TAKEN, f"{name} is {kind} already. Choose another name, or remove it first.")
        return
    for declared in await HARNESSES.select(db, "name = ?", name):
        sets_it_up = declared.HasField("setup") and definition.base == name and not definition.command
        if not (declared.HasField("definition") or sets_it_up):
            raise TrussError(
                Reason.NAME_TAKEN, f"There is a harness called {name}. Choose another name, such as {name}-2."
            )
