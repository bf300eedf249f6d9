from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from google.protobuf.message import Message

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.token_pb2 import Token
from truss_link.host_work_pb2 import TryChangesRequest, TryChangesResponse
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.chat.turns import elsewhere
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links, require_joined
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work import comment_lines, edits, gate, merge_queue, moving, reading
from truss_server.work.looks.sent_back import keep_last_look
from truss_server.work.machine import WorktreeMachine
from truss_server.work.places import WorktreePlaces
from truss_server.work.pulls import refreshing
from truss_server.work.rows import WORK, chats_in, find_worktree
from truss_server.work.saving import changing
from truss_server.work.sending_back import send_back
from truss_server.work.stacks import choosing
from truss_server.work.states import Action, require
from truss_server.work.trains import boarding
from truss_server.work.view import work_of

R = TypeVar("R", bound=Message)

_REVIEW_BYTES = 256 * limits.KIB


class _OnWorktree(Protocol):
    request_id: str
    worktree_id: str


@dataclass
class WorkService(Service):
    descriptor = rpc.DESCRIPTOR.services_by_name["WorkService"]
    links: Links

    async def GetWork(self, request: rpc.GetWorkRequest, _: Token) -> rpc.GetWorkResponse:
        async with self.database.read() as db:
            return rpc.GetWorkResponse(work=work_of(await find_worktree(db, request.worktree_id)), cursor=db.cursor)

    async def ListWork(self, request: rpc.ListWorkRequest, _: Token) -> rpc.ListWorkResponse:
        async with self.database.read() as db:
            return await reading.listed(db, request)

    async def GetWorkReview(self, request: rpc.GetWorkReviewRequest, _: Token) -> rpc.GetWorkReviewResponse:
        return await reading.for_review(self.database, self.links, request.worktree_id)

    async def MoveToWorktree(self, request: rpc.MoveToWorktreeRequest, caller: Token) -> rpc.MoveToWorktreeResponse:
        if earlier := await self.earlier_answer(request, rpc.MoveToWorktreeResponse):
            return earlier
        await elsewhere.catch_up(self.database, request.session_id, caller)
        chat_id, worktree, planned = await moving.plan(WorktreePlaces(self.database, self.links), request)

        async def move(tx: Transaction) -> rpc.MoveToWorktreeResponse:
            await moving.move(tx, chat_id, worktree, planned)
            return rpc.MoveToWorktreeResponse(work=work_of(worktree), session=await SESSIONS.find(tx, chat_id))

        return await self.once(request, caller, rpc.MoveToWorktreeResponse, move)

    async def UpdateWork(self, request: rpc.UpdateWorkRequest, caller: Token) -> rpc.UpdateWorkResponse:
        if earlier := await self.earlier_answer(request, rpc.UpdateWorkResponse):
            return earlier
        if request.HasField("stack_on"):

            async def restack(tx: Transaction) -> rpc.UpdateWorkResponse:
                return rpc.UpdateWorkResponse(work=work_of(await choosing.change(tx, request)))

            return await self.once(request, caller, rpc.UpdateWorkResponse, restack)
        wanted = await edits.on_its_hosts(self.database, self.links, request)
        return await self._act(request, caller, rpc.UpdateWorkResponse, lambda machine: edits.apply(machine, wanted))

    async def CheckWork(self, request: rpc.CheckWorkRequest, caller: Token) -> rpc.CheckWorkResponse:
        def check(machine: WorktreeMachine) -> None:
            if machine.worktree.state != pb.WORK_STATE_CHECKING or request.include:  # or else it is a second press
                require(machine.worktree, Action.CHECK)
                machine.check(request.include)
            if request.for_merge:
                machine.worktree.opinion_notes.for_merge_job_id = machine.worktree.job.id

        return await self._act(request, caller, rpc.CheckWorkResponse, check)

    async def SyncWork(self, request: rpc.SyncWorkRequest, caller: Token) -> rpc.SyncWorkResponse:
        def sync(machine: WorktreeMachine) -> None:
            require(machine.worktree, Action.SYNC)
            machine.sync(rebase=request.rebase, leave_conflicts=request.leave_conflicts)

        return await self._act(request, caller, rpc.SyncWorkResponse, sync)

    async def SendWorkBack(self, request: rpc.SendWorkBackRequest, caller: Token) -> rpc.SendWorkBackResponse:
        limits.check_size("The review", request.ByteSize(), _REVIEW_BYTES)
        await comment_lines.follow(self.database, self.links, request.worktree_id)

        async def send(tx: Transaction) -> rpc.SendWorkBackResponse:
            chat_id = await send_back(tx, request, caller.name)
            work = work_of(await find_worktree(tx, request.worktree_id))
            return rpc.SendWorkBackResponse(work=work, session_id=chat_id)

        sent = await self.once(request, caller, rpc.SendWorkBackResponse, send)
        await keep_last_look(self.database, self.links, sent.work.id)
        return sent

    async def MergeWork(self, request: rpc.MergeWorkRequest, caller: Token) -> rpc.MergeWorkResponse:
        if earlier := await self.earlier_answer(request, rpc.MergeWorkResponse):
            return earlier
        async with self.database.read() as db:
            worktree = await find_worktree(db, request.worktree_id)
        await refreshing.before_merge(self.database, self.links, worktree)

        def merge(machine: WorktreeMachine) -> None:
            if not machine.worktree.merge.elsewhere:  # or else there is nothing left to do
                require(machine.worktree, Action.MERGE)
                machine.merge(gate.word_of(request, caller), revive=request.revive)

        return await self._act(request, caller, rpc.MergeWorkResponse, merge)

    async def MergeTogether(self, request: rpc.MergeTogetherRequest, caller: Token) -> rpc.MergeTogetherResponse:
        if earlier := await self.earlier_answer(request, rpc.MergeTogetherResponse):
            return earlier
        async with self.database.read() as db:
            worktrees = await boarding.named_in(db, request)
        for worktree in worktrees:
            await refreshing.before_merge(self.database, self.links, worktree)

        async def merge(tx: Transaction) -> rpc.MergeTogetherResponse:
            ordered = await boarding.board(tx, request, caller)
            await merge_queue.advance(tx)
            return rpc.MergeTogetherResponse(worktrees=[await WORK.find(tx, each) for each in ordered])

        return await self.once(request, caller, rpc.MergeTogetherResponse, merge)

    async def StopWork(self, request: rpc.StopWorkRequest, caller: Token) -> rpc.StopWorkResponse:
        def stop(machine: WorktreeMachine) -> None:
            require(machine.worktree, Action.STOP)
            machine.stop()

        return await self._act(request, caller, rpc.StopWorkResponse, stop)

    async def DropWork(self, request: rpc.DropWorkRequest, caller: Token) -> rpc.DropWorkResponse:
        async def drop(tx: Transaction) -> rpc.DropWorkResponse:
            worktree = await find_worktree(tx, request.worktree_id)
            require(worktree, Action.DROP)
            tx.project_id = worktree.project_id
            for chat in await chats_in(tx, worktree.id):
                await lifecycle.close(tx, chat.id)
                async with editing(tx, chat.id) as session:
                    session.archived = True
            async with changing(tx, worktree.id) as machine:
                del machine.worktree.session_ids[:]
                machine.drop(trash=request.trash)
            return rpc.DropWorkResponse(work=work_of(machine.worktree))

        return await self.once(request, caller, rpc.DropWorkResponse, drop)

    async def TryWork(self, request: rpc.TryWorkRequest, caller: Token) -> rpc.TryWorkResponse:
        if earlier := await self.earlier_answer(request, rpc.TryWorkResponse):
            return earlier
        async with self.database.read() as db:
            worktree = await find_worktree(db, request.worktree_id)
            host = await HOSTS.find(db, worktree.host_id)
        if not request.take_out:
            require(worktree, Action.TRY)
        asked = TryChangesRequest(
            request_id=request.request_id,
            worktree_id=worktree.id,
            root=worktree.root,
            branch=worktree.branch,
            target=worktree.target,
            take_out=request.take_out,
        )
        paths = (await self.links.ask(host, asked, TryChangesResponse)).paths
        if request.take_out and not (paths or worktree.tried):  # a crash may have kept the hub from hearing of a trial
            raise TrussError(Reason.MOVE_REFUSED, "Its changes are not being tried in the checkout.")

        async def record(tx: Transaction) -> rpc.TryWorkResponse:
            tx.project_id = worktree.project_id
            async with changing(tx, worktree.id) as machine:
                machine.worktree.tried = not request.take_out
            return rpc.TryWorkResponse(work=work_of(machine.worktree), paths=paths)

        return await self.once(request, caller, rpc.TryWorkResponse, record)

    async def _act(
        self, request: _OnWorktree, caller: Token, response_type: type[R], step: Callable[[WorktreeMachine], None]
    ) -> R:
        async def act(tx: Transaction) -> R:
            worktree = await find_worktree(tx, request.worktree_id)
            tx.project_id = worktree.project_id
            tx.task_id = worktree.id if worktree.HasField("card") else ""
            async with changing(tx, worktree.id) as machine:
                step(machine)
                await require_joined(tx, *machine.awaited_hosts)
            await merge_queue.advance(tx)
            fields: dict[str, Any] = {"work": await WORK.find(tx, worktree.id)}
            return response_type(**fields)

        return await self.once(request, caller, response_type, act)
