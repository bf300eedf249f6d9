from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from google.protobuf.message import Message

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import watch_pb2
from truss_api.v1.host_pb2 import HOST_STATE_REMOVED
from truss_api.v1.session_pb2 import ApprovalMode
from truss_api.v1.task_pb2 import Task
from truss_api.v1.task_worktree_pb2 import GetRepositoryRequest, GetRepositoryResponse
from truss_api.v1.token_pb2 import Token
from truss_server.auth.agents import identity, session_of, throttle
from truss_server.harnesses.service import usable_harness
from truss_server.hosts.forwarding import ask_host
from truss_server.hosts.rows import find_host
from truss_server.projects.rows import PROJECTS, project_at
from truss_server.sessions.children import mode_under
from truss_server.store.transaction import Transaction
from truss_server.tasks import agents, cards, chains, handoff
from truss_server.tasks.agents import find_task
from truss_server.tasks.board import drop_grants, refresh_dependents, settle, working_on
from truss_server.tasks.machine import Machine
from truss_server.tasks.reading import TaskReading
from truss_server.tasks.rows import TASKS, dependents_of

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
        async with self.hub.database.read() as db:
            draft = await agents.confine_draft(db, request.draft, caller)
        home, origin = await self._home_for(draft)
        home.owner = identity(caller)

        async def create(tx: Transaction) -> rpc.CreateTaskResponse:
            await throttle(tx, caller)
            home.project_id = await project_at(tx, home.host_id, home.root, origin)
            task = await cards.create(tx, home, draft, caller.name, planned=request.planned)
            await settle(tx)
            return rpc.CreateTaskResponse(task=task)

        return await self.once(request, caller, rpc.CreateTaskResponse, create)

    async def CreateChain(self, request: rpc.CreateChainRequest, caller: Token) -> rpc.CreateChainResponse:
        if earlier := await self.earlier_answer(request, rpc.CreateChainResponse):
            return earlier
        limits.check_size("The chain", request.ByteSize(), cards.DRAFT_BYTES)
        home, origin = await self._home_for(request.draft)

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
            return rpc.UpdateTaskResponse(task=task)

        return await self.once(request, caller, rpc.UpdateTaskResponse, update)

    async def MoveTask(self, request: rpc.MoveTaskRequest, caller: Token) -> rpc.MoveTaskResponse:
        async def move(tx: Transaction) -> rpc.MoveTaskResponse:
            task = await TASKS.find(tx, request.task_id)
            async with working_on(tx, task, caller.name) as machine:
                if request.column not in (pb.COLUMN_UNSPECIFIED, task.column):
                    machine.set_aside(_action_for(task, request.column), request.reason)
            await cards.place(tx, task, request.before_task_id)
            await settle(tx)
            return rpc.MoveTaskResponse(task=await TASKS.find(tx, task.id))

        return await self.once(request, caller, rpc.MoveTaskResponse, move)

    async def DeleteTask(self, request: rpc.DeleteTaskRequest, caller: Token) -> rpc.DeleteTaskResponse:
        async def delete(tx: Transaction) -> rpc.DeleteTaskResponse:
            task = await TASKS.find(tx, request.task_id)
            if task.state != pb.TASK_STATE_COMPLETE and (waiting := await dependents_of(tx, task.id)):
                why = f"“{waiting[0].title}” waits for it. Delete that first, or take this out of its dependencies."
                raise TrussError(Reason.MOVE_REFUSED, why)
            async with working_on(tx, task, caller.name) as machine:
                machine.delete()
            await TASKS.delete(tx, task, watch_pb2.TOPIC_TASKS)
            await tx.execute("DELETE FROM budgets WHERE target_id = ?", task.id)
            await drop_grants(tx, task.id)
            await refresh_dependents(tx, task.id)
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
        if request.approval_mode not in ApprovalMode.values() or request.workspace not in pb.Workspace.values():
            raise TrussError(Reason.INVALID, "This hub has no such approval mode or workspace.")
        limits.check_size("The model's name", len(request.model), limits.KIB)
        task = await self._startable(request.task_id, pb.TASK_ACTION_DISPATCH, caller)
        async with self.hub.database.read() as db:
            manager = await session_of(db, caller)
            host = await find_host(db, request.host_id or task.host_id)
        if host.id != task.host_id and request.workspace == pb.WORKSPACE_CHECKOUT:
            raise TrussError(Reason.UNSUPPORTED, f"On {host.name}, which does not merge it, a card runs in a worktree.")
        harness = await usable_harness(self.hub, host, request.harness)
        dispatch = pb.Dispatch(harness=harness.name, model=request.model, host_id=host.id, workspace=request.workspace)
        dispatch.approval_mode = mode_under(manager, request.approval_mode) if manager.id else request.approval_mode
        if manager.id or host.id != task.host_id:
            dispatch.workspace = pb.WORKSPACE_WORKTREE
        return await self._act(request, caller, rpc.DispatchTaskResponse, lambda card: card.dispatch(dispatch))

    async def ApproveTask(self, request: rpc.ApproveTaskRequest, caller: Token) -> rpc.ApproveTaskResponse:
        return await self._act(request, caller, rpc.ApproveTaskResponse, lambda card: card.approve(caller.name))

    async def StopTask(self, request: rpc.StopTaskRequest, caller: Token) -> rpc.StopTaskResponse:
        return await self._act(request, caller, rpc.StopTaskResponse, Machine.stop)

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
        async with self.hub.database.read() as db:
            task = await TASKS.find(db, request.task_id)
        if task.state == pb.TASK_STATE_EXTERNAL:
            found = await self.compare(task)
            if not found.tip:
                raise TrussError(Reason.NOT_FOUND, f"{task.root} has no branch {task.branch}.")
            if not found.file_count:
                advice = (
                    f"Commit the changes in {found.uncommitted_in}."
                    if found.uncommitted_in
                    else "Commit the work there."
                )
                raise TrussError(Reason.MOVE_REFUSED, f"{task.branch} has no diff from {task.target}. {advice}")
        return await self._act(request, caller, rpc.VerifyTaskResponse, Machine.verify)

    async def ReportTask(self, request: rpc.ReportTaskRequest, caller: Token) -> rpc.ReportTaskResponse:
        limits.check_size("The report", len(request.text.encode()), _REPORT_BYTES)
        text = request.text.strip()

        def report(card: Machine) -> None:
            agents.check_report(card.task, card.leased, caller)
            card.task.note = text or card.task.note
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

        return await self._act(request, caller, rpc.ReportTaskResponse, report)

    async def SendTaskBack(self, request: rpc.SendTaskBackRequest, caller: Token) -> rpc.SendTaskBackResponse:
        limits.check_size("The review", request.ByteSize(), cards.DRAFT_BYTES)
        if not (feedback := handoff.review(request.note, request.comments)) and not request.merge_target:
            raise TrussError(Reason.INVALID, "Say what is to change.")
        return await self._act(
            request,
            caller,
            rpc.SendTaskBackResponse,
            lambda card: card.send_back(feedback, merge_target=request.merge_target),
        )

    async def CompleteTask(self, request: rpc.CompleteTaskRequest, caller: Token) -> rpc.CompleteTaskResponse:
        return await self._act(
            request,
            caller,
            rpc.CompleteTaskResponse,
            lambda card: card.complete(caller.name, request.commit.strip(), no_checks=request.no_checks),
        )

    async def _act(
        self, request: _OnCard, caller: Token, response_type: type[R], action: Callable[[Machine], None]
    ) -> R:
        async def act(tx: Transaction) -> R:
            await throttle(tx, caller)
            task = await find_task(tx, request.task_id, caller)
            async with working_on(tx, task, caller.name) as machine:
                action(machine)
            await settle(tx)
            fields: dict[str, Any] = {"task": await TASKS.find(tx, task.id)}
            return response_type(**fields)

        return await self.once(request, caller, response_type, act)

    async def _startable(self, task_id: str, action: pb.TaskAction.ValueType, caller: Token) -> Task:
        """Refuses at once what its host would only refuse later."""
        async with self.hub.database.read() as db:
            task = await find_task(db, task_id, caller)
            Machine(task, db.now).require(action)
        if problem := (await self._repository(task.host_id, task.root, task.target)).problem:
            raise TrussError(Reason.GIT_FAILED, problem)
        return task

    async def _home_for(self, draft: rpc.TaskDraft) -> tuple[Task, str]:
        """With its repository's origin."""
        limits.check_size("The card", draft.ByteSize(), cards.DRAFT_BYTES)
        target = draft.target and cards.branch_name(draft.target)
        async with self.hub.database.read() as db:
            if draft.project_id:
                project = await PROJECTS.find(db, draft.project_id)
                hosts = {each.host_id: await find_host(db, each.host_id) for each in project.checkouts}
                named = draft.host_id and (await find_host(db, draft.host_id)).id
                checkout = min(
                    project.checkouts,
                    key=lambda each: (each.host_id != named, hosts[each.host_id].state == HOST_STATE_REMOVED),
                )
                host_id, folder = checkout.host_id, checkout.path
            else:
                host_id, folder = (await find_host(db, draft.host_id)).id, draft.folder
        if draft.project_id and target:
            return Task(host_id=host_id, root=folder, target=target), ""
        found = await self._repository(host_id, folder, target)
        return Task(host_id=host_id, root=found.root, target=found.target, project_checks=found.checks), found.origin

    async def _repository(self, host_id: str, folder: str, target: str) -> GetRepositoryResponse:
        async with self.hub.database.read() as db:
            host = await find_host(db, host_id)
        request = GetRepositoryRequest(host_id=host.id, folder=folder, target=target)
        return await ask_host(self.hub, host, request, GetRepositoryResponse)


def _action_for(task: Task, column: pb.Column.ValueType) -> pb.TaskAction.ValueType:
    """A drag never skips a gate: the other columns each have an RPC that guards them."""
    move = next((move for move in task.moves if move.column == column), pb.Move(refusal="There is no such column."))
    if move.action not in (pb.TASK_ACTION_SHELVE, pb.TASK_ACTION_PLAN, pb.TASK_ACTION_BLOCK):
        raise TrussError(Reason.MOVE_REFUSED, move.refusal or "A card gets there by being run, checked or merged.")
    return move.action
