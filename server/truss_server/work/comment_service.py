from dataclasses import dataclass

from truss_api.errors import Reason, TrussError
from truss_api.v1 import comment_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_link.host_work_pb2 import AnswerThreadRequest
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.work import comment_lines, comments
from truss_server.work.comments import COMMENTS, find_owner, owner_id
from truss_server.work.looks.sent_back import keep_last_look
from truss_server.work.opinions import findings
from truss_server.work.pulls import answers
from truss_server.work.sending_back import send_comments


@dataclass
class CommentService(Service):
    """The log is given no comment's words, since it outlives them."""

    descriptor = pb.DESCRIPTOR.services_by_name["CommentService"]
    links: Links

    async def ListComments(self, request: pb.ListCommentsRequest, _: Token) -> pb.ListCommentsResponse:
        named = request.worktree_id or request.session_id
        if named and not request.page_token:
            await comment_lines.follow(self.database, self.links, named)
        async with self.database.read() as db:
            if named:
                owner = owner_id(await find_owner(db, named))
                rows, token = await COMMENTS.page(db, request, "? IN (worktree_id, session_id)", owner)
            else:
                rows, token = await COMMENTS.page(db, request)
            return pb.ListCommentsResponse(comments=rows, next_page_token=token, cursor=db.cursor)

    async def AddComment(self, request: pb.AddCommentRequest, caller: Token) -> pb.AddCommentResponse:
        if earlier := await self.earlier_answer(request, pb.AddCommentResponse):
            return earlier
        comment = request.comment
        comments.check(comment)
        if not (comment.quote or comment.before or comment.after):
            comment = await self._with_its_line(comment)

        async def add(tx: Transaction) -> pb.AddCommentResponse:
            return pb.AddCommentResponse(comment=await comments.add(tx, comment, caller.name))

        logged = pb.AddCommentRequest(request_id=request.request_id)
        return await self.once(request, caller, pb.AddCommentResponse, add, logged)

    async def EditComment(self, request: pb.EditCommentRequest, caller: Token) -> pb.EditCommentResponse:
        async def edit(tx: Transaction) -> pb.EditCommentResponse:
            return pb.EditCommentResponse(comment=await comments.edit(tx, request))

        logged = pb.EditCommentRequest(request_id=request.request_id, comment_id=request.comment_id)
        return await self.once(request, caller, pb.EditCommentResponse, edit, logged)

    async def DeleteComment(self, request: pb.DeleteCommentRequest, caller: Token) -> pb.DeleteCommentResponse:
        async def delete(tx: Transaction) -> pb.DeleteCommentResponse:
            comment = await comments.find_written_here(tx, request.comment_id)
            await comments.delete(tx, [comment])
            await findings.note_dismissal(tx, comment)
            return pb.DeleteCommentResponse()

        return await self.once(request, caller, pb.DeleteCommentResponse, delete)

    async def SendComments(self, request: pb.SendCommentsRequest, caller: Token) -> pb.SendCommentsResponse:
        for chat_id in (request.session_id, *request.from_session_ids):
            await comment_lines.follow(self.database, self.links, chat_id)

        async def send(tx: Transaction) -> pb.SendCommentsResponse:
            await send_comments(tx, request, caller.name)
            return pb.SendCommentsResponse()

        logged = pb.SendCommentsRequest(request_id=request.request_id, session_id=request.session_id)
        sent = await self.once(request, caller, pb.SendCommentsResponse, send, logged)
        await keep_last_look(self.database, self.links, request.session_id)
        return sent

    async def ReplyToThread(self, request: pb.ReplyToThreadRequest, caller: Token) -> pb.ReplyToThreadResponse:
        if earlier := await self.earlier_answer(request, pb.ReplyToThreadResponse):
            return earlier
        comments.check_text(request.text)
        answer = AnswerThreadRequest(request_id=request.request_id, reply=request.text)
        reply = await answers.on_its_forge(self.database, self.links, request.comment_id, answer)

        async def note(tx: Transaction) -> pb.ReplyToThreadResponse:
            return pb.ReplyToThreadResponse(comment=await answers.note_reply(tx, request.comment_id, reply))

        logged = pb.ReplyToThreadRequest(request_id=request.request_id, comment_id=request.comment_id)
        return await self.once(request, caller, pb.ReplyToThreadResponse, note, logged)

    async def ResolveThread(self, request: pb.ResolveThreadRequest, caller: Token) -> pb.ResolveThreadResponse:
        if earlier := await self.earlier_answer(request, pb.ResolveThreadResponse):
            return earlier
        answer = AnswerThreadRequest(request_id=request.request_id, resolved=not request.reopen)
        await answers.on_its_forge(self.database, self.links, request.comment_id, answer)

        async def note(tx: Transaction) -> pb.ResolveThreadResponse:
            comment = await answers.note_resolved(tx, request.comment_id, resolved=answer.resolved)
            return pb.ResolveThreadResponse(comment=comment)

        return await self.once(request, caller, pb.ResolveThreadResponse, note)

    async def _with_its_line(self, given: pb.Comment) -> pb.Comment:
        async with self.database.read() as db:
            comment = await comments.with_whole_owner(db, given)
        (found,) = await comment_lines.find(self.database, self.links, [comment])
        if found.outdated:
            advice = "Give its path from the top of the repository, and a line that it has now."
            raise TrussError(Reason.NOT_FOUND, f"There is no line {given.line} in {given.path}. {advice}")
        return found
