import mimetypes
from collections.abc import AsyncIterator
from pathlib import PureWindowsPath

from truss_api import limits
from truss_api.v1 import body_pb2 as pb
from truss_api.v1.common_pb2 import Attachment
from truss_api.v1.token_pb2 import Token
from truss_server.chat.sessions.rows import find_session
from truss_server.core.bodies import rows as bodies
from truss_server.core.names import one_line
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction


class BodyService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["BodyService"]

    async def ReadBody(self, request: pb.ReadBodyRequest, caller: Token) -> AsyncIterator[pb.ReadBodyResponse]:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            await bodies.require(db, session.id, request.digest)
            data = await bodies.read(db, request.digest)
        for piece in bodies.pieces_of(data):
            yield pb.ReadBodyResponse(data=piece)

    async def PutAttachment(self, request: pb.PutAttachmentRequest, caller: Token) -> pb.PutAttachmentResponse:
        """Storing by content makes a retry harmless by itself."""
        name = file_name(request.name)
        limits.check_size(f"The attachment {name}", len(request.data), limits.ATTACHMENT)
        media_type = one_line(request.media_type) or mimetypes.guess_type(name)[0] or "application/octet-stream"

        async def put(tx: Transaction) -> str:
            session = await find_session(tx, request.session_id, caller)
            return await bodies.put(tx, session.id, request.data)

        digest = await self.database.write(put)
        attachment = Attachment(name=name, media_type=media_type, size=len(request.data), digest=digest)
        return pb.PutAttachmentResponse(attachment=attachment)


def file_name(given: str) -> str:
    """Safe to save in any folder. A Windows path has both kinds of separator."""
    name = "".join(filter(str.isprintable, PureWindowsPath(given).name))[-60:]
    return name if name.strip(". ") else "attachment"
