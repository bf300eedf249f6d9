from dataclasses import dataclass

from truss_api import limits, practices
from truss_api.errors import Reason, TrussError
from truss_api.home import Home
from truss_api.v1 import practice_pb2 as pb
from truss_api.v1.skill_pb2 import GetPracticeFilesRequest, GetPracticeFilesResponse
from truss_api.v1.token_pb2 import Token
from truss_server.chat.practices.rows import global_file
from truss_server.chat.sessions.rows import find_session
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host


@dataclass
class PracticeService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["PracticeService"]
    links: Links
    home: Home

    async def GetPractices(self, request: pb.GetPracticesRequest, caller: Token) -> pb.GetPracticesResponse:
        response = pb.GetPracticesResponse(files=[global_file(self.home)])
        host_id, folder = request.host_id, request.folder
        async with self.database.read() as db:
            if session_id := caller.session_id or request.session_id:
                session = await find_session(db, session_id, caller)
                host_id, folder = session.host_id, session.folder
                if told := await db.value("SELECT data FROM briefings WHERE session_id = ?", session.id):
                    response.briefing.ParseFromString(told)
            host = await find_host(db, host_id)
        if folder:
            asked = GetPracticeFilesRequest(host_id=host.id, folder=folder)
            response.files.extend((await self.links.ask(host, asked, GetPracticeFilesResponse)).files)
        response.text = practices.join(response.files)
        return response

    async def SetGlobalPractices(
        self, request: pb.SetGlobalPracticesRequest, caller: Token
    ) -> pb.SetGlobalPracticesResponse:
        limits.check_size(practices.NAME, len(request.text.encode()), practices.MOST_BYTES)

        async def write(tx: Transaction) -> pb.SetGlobalPracticesResponse:
            _replace(self.home, request)
            return pb.SetGlobalPracticesResponse()

        logged = pb.SetGlobalPracticesRequest(request_id=request.request_id)
        return await self.once(request, caller, pb.SetGlobalPracticesResponse, write, logged)


def _replace(home: Home, request: pb.SetGlobalPracticesRequest) -> None:
    path, present = practices.path_in(home.root).resolve(), global_file(home)
    unreadable = present.problem if present.exists else ""
    if unreadable or present.text != request.previous_text:
        why = unreadable or "It has changed since you opened it. Copy your text, and open it again."
        raise TrussError(Reason.FILE_CHANGED, f"{path} was left as it is. {why}")
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text(request.text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise TrussError(Reason.FILE_FAILED, f"Cannot write {path}: {error.strerror}.") from error
