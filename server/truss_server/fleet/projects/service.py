from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from truss_api.errors import Reason, TrussError
from truss_api.v1 import project_pb2 as pb
from truss_api.v1.file_pb2 import ResolveFolderRequest, ResolveFolderResponse
from truss_api.v1.host_pb2 import Host
from truss_api.v1.token_pb2 import Token
from truss_link.host_work_pb2 import FollowCheckoutRequest, FollowCheckoutResponse
from truss_server.core.names import required_name
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet import hooks
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.moves import Move
from truss_server.fleet.projects.levels import check_level
from truss_server.fleet.projects.rows import (
    PROJECTS,
    add_checkout,
    move_checkout,
    owner_of,
    project_at,
    root_of,
    set_level,
    set_trust,
)


@dataclass
class ProjectService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["ProjectService"]
    links: Links

    async def ListProjects(self, request: pb.ListProjectsRequest, _: Token) -> pb.ListProjectsResponse:
        async with self.database.read() as db:
            rows, token = await PROJECTS.page(db, request)
            return pb.ListProjectsResponse(projects=rows, next_page_token=token, cursor=db.cursor)

    async def RenameProject(self, request: pb.RenameProjectRequest, caller: Token) -> pb.RenameProjectResponse:
        async def rename(tx: Transaction) -> pb.RenameProjectResponse:
            project = await PROJECTS.find(tx, request.project_id)
            project.name = required_name("A project", request.name)
            await PROJECTS.save(tx, project)
            return pb.RenameProjectResponse(project=project)

        return await self.once(request, caller, pb.RenameProjectResponse, rename)

    async def AddCheckout(self, request: pb.AddCheckoutRequest, caller: Token) -> pb.AddCheckoutResponse:
        async with self.database.read() as db:
            host = await find_host(db, request.host_id)
        asked = ResolveFolderRequest(path=request.folder)
        root = (await self.links.ask(host, asked, ResolveFolderResponse)).checkout

        async def add(tx: Transaction) -> pb.AddCheckoutResponse:
            project = await PROJECTS.find(tx, request.project_id)
            present = await root_of(tx, project.id, host.id)
            if present not in ("", root):
                raise TrussError(Reason.FILE_EXISTS, f"{project.name} is on {host.name} already, in {present}.")
            if not present:
                if other := await PROJECTS.get(tx, await owner_of(tx, host.id, root)):
                    raise TrussError(Reason.FILE_EXISTS, f"{root} on {host.name} is the project {other.name} already.")
                await add_checkout(tx, project, host.id, root)
            return pb.AddCheckoutResponse(project=project)

        return await self.once(request, caller, pb.AddCheckoutResponse, add)

    async def MoveProject(self, request: pb.MoveProjectRequest, caller: Token) -> pb.MoveProjectResponse:
        if earlier := await self.earlier_answer(request, pb.MoveProjectResponse):
            return earlier
        async with self.database.read() as db:
            project = await PROJECTS.find(db, request.project_id)
            host = await find_host(db, request.host_id)
        found = await self.links.ask(host, ResolveFolderRequest(path=request.folder), ResolveFolderResponse)
        async with self.database.read() as db:
            planned = await _plan_move(db, project, host, found.checkout)
        asked = FollowCheckoutRequest(old_root=planned.old_root, folder=planned.new_root)
        await self.links.ask(host, asked, FollowCheckoutResponse)

        async def move(tx: Transaction) -> pb.MoveProjectResponse:
            await move_checkout(tx, await _plan_move(tx, project, host, planned.new_root))
            return pb.MoveProjectResponse(project=await PROJECTS.find(tx, project.id))

        return await self.once(request, caller, pb.MoveProjectResponse, move)

    async def TrustProject(self, request: pb.TrustProjectRequest, caller: Token) -> pb.TrustProjectResponse:
        if request.trust not in (pb.TRUST_TRUSTED, pb.TRUST_UNTRUSTED):
            raise TrussError(Reason.INVALID, "Say whether the project is trusted or untrusted.")
        named = await self._named(request)

        async def trust(tx: Transaction) -> pb.TrustProjectResponse:
            project = await named(tx)
            await set_trust(tx, project, request.trust, caller.name)
            return pb.TrustProjectResponse(project=project)

        return await self.once(request, caller, pb.TrustProjectResponse, trust)

    async def SetProjectSandbox(
        self, request: pb.SetProjectSandboxRequest, caller: Token
    ) -> pb.SetProjectSandboxResponse:
        check_level(request.sandbox)
        named = await self._named(request)

        async def choose(tx: Transaction) -> pb.SetProjectSandboxResponse:
            project = await named(tx)
            tx.project_id = project.id
            await set_level(tx, project, request.sandbox)
            await hooks.capacity_changed(tx)
            return pb.SetProjectSandboxResponse(project=project)

        return await self.once(request, caller, pb.SetProjectSandboxResponse, choose)

    async def _named(
        self, request: pb.TrustProjectRequest | pb.SetProjectSandboxRequest
    ) -> Callable[[Transaction], Awaitable[pb.Project]]:
        """What finds the project in the write, and makes it if its folder is new."""
        if bool(request.project_id) == bool(request.folder):
            raise TrussError(Reason.INVALID, "Name either the project or one of its folders.")
        if request.folder:
            async with self.database.read() as db:
                host = await find_host(db, request.host_id)
            found = await self.links.ask(host, ResolveFolderRequest(path=request.folder), ResolveFolderResponse)

        async def find(tx: Transaction) -> pb.Project:
            project_id = request.project_id or await project_at(tx, host.id, found.checkout, found.origin)
            return await PROJECTS.find(tx, project_id)

        return find


async def _plan_move(db: Reader, project: pb.Project, host: Host, root: str) -> Move:
    """Another project in that folder must be one that a chat there has made since: younger, and nowhere else."""
    if not (old_root := await root_of(db, project.id, host.id)):
        advice = "Name its host with --host, or use `trussctl project add-checkout`."
        raise TrussError(Reason.NOT_FOUND, f"{project.name} has no checkout on {host.name}. {advice}")
    other = await PROJECTS.get(db, await owner_of(db, host.id, root))
    if not other or other.id == project.id:
        return Move(project.id, host.id, old_root, root, "")
    younger = other.create_time.ToNanoseconds() > project.create_time.ToNanoseconds()
    if not younger or other.origin != project.origin or len(other.checkouts) > 1:
        raise TrussError(Reason.FILE_EXISTS, f"{root} on {host.name} is the project {other.name} already.")
    return Move(project.id, host.id, old_root, root, other.id)
