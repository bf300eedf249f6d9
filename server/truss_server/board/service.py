import copy
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from google.protobuf.message import Message

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK
from truss_api.v1.task_pb2 import Task
from truss_api.v1.token_pb2 import Token
from truss_server.board import adopting, agents, cards, chains, deleting, from_ticket, notes, preflight, races
from truss_server.board.agents import find_task
from truss_server.board.board import send_back, settle
from truss_server.board.card import CardMachine
from truss_server.board.reading import TaskReading
from truss_server.board.rows import TASKS, parts_of
from truss_server.board.saving import working_on
from truss_server.chat.sandbox import wishes
from truss_server.core.auth.agents import identity, throttle
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import require_joined
from truss_server.fleet.projects.rows import project_at
from truss_server.work import comment_lines, comments, gate, review
from truss_server.work.looks.sent_back import keep_last_look
from truss_server.work.pulls import refreshing
from truss_server.work.sending_back import take_from_forge

R = TypeVar("R", bound=Message)

_SHORTEST_LEASE_SECONDS = 5
_REPORT_BYTES = 4 * limits.KIB


class _OnCard(Protocol):
    request_id: str
    task_id: str


class TaskService(TaskReading):
    descriptor = rpc.DESCRIPTOR.services_by_name["TaskService"]

    async def CreateTask(self, request: rpc.CreateTaskRequest, caller: Token) -> rpc.CreateTaskResponse:
        if earlier := await self.earlier_answer(request, rpc.CreateTaskResponse):
            return earlier
        if request.session_id:
            return await self._card_from_chat(request, caller)
        async with self.database.read() as db:
            draft = await agents.confine_draft(db, request.draft, caller)
        home, origin = await preflight.locate(self.database, self.links, draft)
        home.owner = identity(caller)
        start = await from_ticket.fill_in(self.database, self.links, draft, home) if draft.ticket else None

        async def create(tx: Transaction) -> rpc.CreateTaskResponse:
            await throttle(tx, caller)
            home.project_id = await project_at(tx, home.host_id, home.root, origin)
            task = await cards.create(tx, home, draft, caller.name, planned=request.planned, start=start)
            await settle(tx)
            return rpc.CreateTaskResponse(task=task)

        return await self.once(request, caller, rpc.CreateTaskResponse, create)

    async def CreateChain(self, request: rpc.CreateChainRequest, caller: Token) -> rpc.CreateChainResponse:
        if earlier := await self.earlier_answer(request, rpc.CreateChainResponse):
            return earlier
        limits.check_size("The chain", request.ByteSize(), cards.DRAFT_BYTES)
        home, origin = await preflight.locate(self.database, self.links, request.draft)

        async def create(tx: Transaction) -> rpc.CreateChainResponse:
            home.project_id = await project_at(tx, home.host_id, home.root, origin)
            made = await chains.create(tx, home, request.draft, request.template, caller.name)
            await settle(tx)
            return rpc.CreateChainResponse(tasks=made)

        return await self.once(request, caller, rpc.CreateChainResponse, create)

    async def UpdateTask(self, request: rpc.UpdateTaskRequest, caller: Token) -> rpc.UpdateTaskResponse:
        async def update(tx: Transaction) -> rpc.UpdateTaskResponse:
            await throttle(tx, caller)
            task = await find_task(tx, request.task_id, caller)
            await agents.check_update(tx, task, request, caller)
            await cards.update(tx, task, request, caller.name)
            await settle(tx)
            return rpc.UpdateTaskResponse(task=await TASKS.find(tx, task.id))

        return await self.once(request, caller, rpc.UpdateTaskResponse, update)

    async def MoveTask(self, request: rpc.MoveTaskRequest, caller: Token) -> rpc.MoveTaskResponse:
        async def move(tx: Transaction) -> rpc.MoveTaskResponse:
            task = await TASKS.find(tx, request.task_id)
            async with working_on(tx, task.id, caller.name) as machine:
                if request.column not in (pb.COLUMN_UNSPECIFIED, task.column):
                    machine.set_aside(_action_for(task, request.column), request.reason)
            await cards.place(tx, task.id, request.before_task_id)
            await settle(tx)
            return rpc.MoveTaskResponse(task=await TASKS.find(tx, task.id))

        return await self.once(request, caller, rpc.MoveTaskResponse, move)

    async def DeleteTask(self, request: rpc.DeleteTaskRequest, caller: Token) -> rpc.DeleteTaskResponse:
        async def delete(tx: Transaction) -> rpc.DeleteTaskResponse:
            await deleting.delete(tx, await TASKS.find(tx, request.task_id), caller.name)
            await settle(tx)
            return rpc.DeleteTaskResponse()

        return await self.once(request, caller, rpc.DeleteTaskResponse, delete)

    async def SetBoardLimits(self, request: rpc.SetBoardLimitsRequest, caller: Token) -> rpc.SetBoardLimitsResponse:
        if request.limits.HasField("lease_seconds") and request.limits.lease_seconds < _SHORTEST_LEASE_SECONDS:
            raise TrussError(Reason.INVALID, f"A lease lasts at least {_SHORTEST_LEASE_SECONDS} seconds.")

        async def change(tx: Transaction) -> rpc.SetBoardLimitsResponse:
            return rpc.SetBoardLimitsResponse(board=await settle(tx, request.limits))

        return await self.once(request, caller, rpc.SetBoardLimitsResponse, change)

    async def DispatchTask(self, request: rpc.DispatchTaskRequest, caller: Token) -> rpc.DispatchTaskResponse:
        if earlier := await self.earlier_answer(request, rpc.DispatchTaskResponse):
            return earlier
        task = await self._startable(request.task_id, pb.TASK_ACTION_DISPATCH, caller, when_ready=request.when_ready)
        shared = set(pb.Dispatch.DESCRIPTOR.fields_by_name) & set(request.DESCRIPTOR.fields_by_name)
        asked = pb.Dispatch(**{name: getattr(request, name) for name in shared})
        if asked.harness == task.dispatch.harness and not (asked.model or request.default_model):
            asked.model = task.dispatch.model
        if task.dispatch.sandbox == SANDBOX_LEVEL_NETWORK:
            asked.sandbox = asked.sandbox or task.dispatch.sandbox
        dispatch = await preflight.resolve(self.database, self.links, task, asked, caller)
        return await self._act(
            request,
            caller,
            rpc.DispatchTaskResponse,
            lambda card: card.dispatch(dispatch, when_ready=request.when_ready),
        )

    async def RaceTask(self, request: rpc.RaceTaskRequest, caller: Token) -> rpc.RaceTaskResponse:
        if earlier := await self.earlier_answer(request, rpc.RaceTaskResponse):
            return earlier
        races.check_attempts(request.attempts)
        task = await self._startable(request.task_id, pb.TASK_ACTION_RACE, caller)
        dispatches = [
            await preflight.resolve(self.database, self.links, task, each, caller) for each in request.attempts
        ]

        async def start(tx: Transaction) -> rpc.RaceTaskResponse:
            await races.start(tx, await TASKS.find(tx, task.id), dispatches, caller.name)
            await settle(tx)
            return rpc.RaceTaskResponse(task=await TASKS.find(tx, task.id))

        return await self.once(request, caller, rpc.RaceTaskResponse, start)

    async def ApproveTask(self, request: rpc.ApproveTaskRequest, caller: Token) -> rpc.ApproveTaskResponse:
        return await self._act(request, caller, rpc.ApproveTaskResponse, lambda card: card.approve(caller.name))

    async def StopTask(self, request: rpc.StopTaskRequest, caller: Token) -> rpc.StopTaskResponse:
        return await self._act(request, caller, rpc.StopTaskResponse, CardMachine.stop)

    async def StartExternalTask(
        self, request: rpc.StartExternalTaskRequest, caller: Token
    ) -> rpc.StartExternalTaskResponse:
        if earlier := await self.earlier_answer(request, rpc.StartExternalTaskResponse):
            return earlier
        await self._startable(request.task_id, pb.TASK_ACTION_START_EXTERNAL, caller)
        return await self._act(
            request, caller, rpc.StartExternalTaskResponse, lambda card: card.start_external(worktree=request.worktree)
        )

    async def VerifyTask(self, request: rpc.VerifyTaskRequest, caller: Token) -> rpc.VerifyTaskResponse:
        if earlier := await self.earlier_answer(request, rpc.VerifyTaskResponse):
            return earlier
        async with self.database.read() as db:
            task = await TASKS.find(db, request.task_id)
            worktree = (await parts_of(db, task.id)).worktree
        if task.state == pb.TASK_STATE_EXTERNAL:
            found = await review.compare(self.database, self.links, worktree)
            if not found.tip:
                raise TrussError(Reason.NOT_FOUND, f"{task.root} has no branch {task.branch}.")
            if not (found.file_count or worktree.merged_in):
                advice = (
                    f"Commit the changes in {found.uncommitted_in}."
                    if found.uncommitted_in
                    else "Commit the work there."
                )
                raise TrussError(Reason.MOVE_REFUSED, f"{task.branch} has no diff from {task.target}. {advice}")
        return await self._act(request, caller, rpc.VerifyTaskResponse, lambda card: card.verify(request.include))

    async def ReportTask(self, request: rpc.ReportTaskRequest, caller: Token) -> rpc.ReportTaskResponse:
        limits.check_size("The report", len(request.text.encode()), _REPORT_BYTES)
        text = request.text.strip()

        def report(card: CardMachine) -> None:
            agents.check_report(card.task, card.run.leased, caller)
            card.card.note = text or card.card.note
            match request.kind:
                case rpc.REPORT_KIND_HEARTBEAT:
                    pass
                case rpc.REPORT_KIND_VERIFY:
                    card.check_now()
                case rpc.REPORT_KIND_BLOCKED if text:
                    card.blocked(text)
                case rpc.REPORT_KIND_DONE:
                    card.done()
                case _:
                    raise TrussError(Reason.INVALID, "Say what you report and, for a blocked card, why.")

        async def keep_note(tx: Transaction, task_id: str) -> None:
            await notes.keep(tx, task_id, caller.session_id, text)

        return await self._act(request, caller, rpc.ReportTaskResponse, report, keep_note if text else None)

    async def SendTaskBack(self, request: rpc.SendTaskBackRequest, caller: Token) -> rpc.SendTaskBackResponse:
        limits.check_size("The review", request.ByteSize(), cards.DRAFT_BYTES)
        await comment_lines.follow(self.database, self.links, request.task_id)
        given = [
            Comment(path=each.path, line=each.line, old_side=each.old_side, quote=each.quote, text=each.text)
            for each in request.comments
        ]

        async def send(tx: Transaction) -> rpc.SendTaskBackResponse:
            await throttle(tx, caller)
            task = await find_task(tx, request.task_id, caller)
            review = await comments.take(tx, task.id, request.note, given), await take_from_forge(tx, task.id)
            feedback = "\n\n".join(filter(None, review))
            if not (feedback or request.merge_target):
                raise TrussError(Reason.INVALID, "Say what is to change.")
            await send_back(tx, task.id, feedback, request.merge_target, caller.name)
            return rpc.SendTaskBackResponse(task=await TASKS.find(tx, task.id))

        sent = await self.once(request, caller, rpc.SendTaskBackResponse, send)
        await keep_last_look(self.database, self.links, sent.task.id)
        return sent

    async def CompleteTask(self, request: rpc.CompleteTaskRequest, caller: Token) -> rpc.CompleteTaskResponse:
        if earlier := await self.earlier_answer(request, rpc.CompleteTaskResponse):
            return earlier
        async with self.database.read() as db:
            worktree = (await parts_of(db, (await TASKS.find(db, request.task_id)).id)).worktree
        await refreshing.before_merge(self.database, self.links, worktree)
        word = gate.word_of(request, caller)
        return await self._act(
            request, caller, rpc.CompleteTaskResponse, lambda card: card.complete(word, revive=request.revive)
        )

    async def _card_from_chat(self, request: rpc.CreateTaskRequest, caller: Token) -> rpc.CreateTaskResponse:
        if identity(caller):
            raise TrussError(Reason.FORBIDDEN, "Only a person makes a card of a chat.")
        limits.check_size("The card", request.ByteSize(), cards.DRAFT_BYTES)
        changed = await adopting.has_changes(self.database, self.links, request.session_id)

        async def create(tx: Transaction) -> rpc.CreateTaskResponse:
            draft = copy.deepcopy(request.draft)
            task = await adopting.card_from_chat(tx, request.session_id, draft, caller.name, changed=changed)
            await settle(tx)
            return rpc.CreateTaskResponse(task=task)

        return await self.once(request, caller, rpc.CreateTaskResponse, create)

    async def _act(
        self,
        request: _OnCard,
        caller: Token,
        response_type: type[R],
        action: Callable[[CardMachine], None],
        then: Callable[[Transaction, str], Awaitable[None]] | None = None,
    ) -> R:
        async def act(tx: Transaction) -> R:
            await throttle(tx, caller)
            task = await find_task(tx, request.task_id, caller)
            async with working_on(tx, task.id, caller.name) as machine:
                action(machine)
                machine.follow()
                if machine.task.state in (pb.TASK_STATE_VERIFYING, pb.TASK_STATE_MERGE_QUEUED):
                    await require_joined(tx, task.host_id)
            if then:
                await then(tx, task.id)
            await settle(tx)
            fields: dict[str, Any] = {"task": await TASKS.find(tx, task.id)}
            return response_type(**fields)

        return await self.once(request, caller, response_type, act)

    async def _startable(
        self, task_id: str, action: pb.TaskAction.ValueType, caller: Token, *, when_ready: bool = False
    ) -> Task:
        """Refuses at once what its host would only refuse later."""
        async with self.database.read() as db:
            task = await find_task(db, task_id, caller)
            CardMachine(await parts_of(db, task.id), db.now).require(
                pb.TASK_ACTION_DISPATCH_WHEN_READY if when_ready and task.waiting_for else action
            )
        found = await preflight.repository(self.database, self.links, task.host_id, task.root, task.target)
        if found.problem:
            raise TrussError(Reason.GIT_FAILED, found.problem)
        await self.database.write(lambda tx: wishes.heed(tx, task.project_id, found))
        return task


def _action_for(task: Task, column: pb.Column.ValueType) -> pb.TaskAction.ValueType:
    """A drag never skips a gate: the other columns each have an RPC that guards them."""
    move = next((move for move in task.moves if move.column == column), pb.Move(refusal="There is no such column."))
    if move.action not in (pb.TASK_ACTION_SHELVE, pb.TASK_ACTION_PLAN, pb.TASK_ACTION_BLOCK):
        raise TrussError(Reason.MOVE_REFUSED, move.refusal or "A card gets there by being run, checked or merged.")
    return move.action
