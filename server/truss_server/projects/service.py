from truss_api.v1 import project_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.names import required_name
from truss_server.projects.rows import PROJECTS
from truss_server.rpc.service import Service
from truss_server.store.transaction import Transaction


class ProjectService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["ProjectService"]

    async def ListProjects(self, request: pb.ListProjectsRequest, _: Token) -> pb.ListProjectsResponse:
        async with self.hub.database.read() as db:
            rows, token = await PROJECTS.page(db, request)
            return pb.ListProjectsResponse(projects=rows, next_page_token=token, cursor=db.cursor)

    async def RenameProject(self, request: pb.RenameProjectRequest, caller: Token) -> pb.RenameProjectResponse:
        async def rename(tx: Transaction) -> pb.RenameProjectResponse:
            project = await PROJECTS.find(tx, request.project_id)
            project.name = required_name("A project", request.name)
            await PROJECTS.save(tx, project)
            return pb.RenameProjectResponse(project=project)

        return await self.once(request, caller, pb.RenameProjectResponse, rename)
