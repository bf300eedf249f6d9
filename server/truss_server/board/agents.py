"""What an agent may do to cards."""

from google.protobuf.message import Message

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.task_pb2 import Task
from truss_api.v1.token_pb2 import ROLE_MANAGER, Token
from truss_server.board.rows import TASKS
from truss_server.chat.sessions.rows import session_of
from truss_server.core.auth.agents import identity
from truss_server.core.store.transaction import Reader
from truss_server.fleet.forges.tickets import require_operator

_NO_CHECKS = (
    "Only a person sets a card's checks, its branch or its target. Say what to check in its completion criteria."
)
_NO_ORDER = "Only a manager sets dependencies. Say in the card what it needs first."


async def find_task(db: Reader, prefix: str, caller: Token) -> Task:
    """A session's agent is held to its project, and with no prefix gets its own card."""
    if not caller.session_id:
        return await TASKS.find(db, prefix)
    session = await session_of(db, caller)
    if not (prefix or session.task_id):
        raise TrussError(Reason.NOT_FOUND, "This session is not working on a card.")
    return await TASKS.find(db, prefix or session.task_id, "project_id = ?", session.project_id)


async def confine_draft(db: Reader, draft: rpc.TaskDraft, caller: Token) -> rpc.TaskDraft:
    """A copy that is in the agent's own project."""
    own = rpc.TaskDraft()
    own.CopyFrom(draft)
    if identity(caller) and (draft.checks or draft.target or draft.branch):
        raise TrussError(Reason.FORBIDDEN, _NO_CHECKS)
    if draft.ticket:
        require_operator(caller)
    await _check_order(db, list(draft.dependencies), caller)
    await _check_order(db, [draft.stack_on] if draft.stack_on else [], caller)
    if caller.session_id:
        own.project_id = (await session_of(db, caller)).project_id
    return own


async def check_update(db: Reader, task: Task, request: rpc.UpdateTaskRequest, caller: Token) -> None:
    if not identity(caller):
        return
    if request.HasField("checks") or request.HasField("target"):
        raise TrussError(Reason.FORBIDDEN, _NO_CHECKS)
    if caller.role != ROLE_MANAGER and task.owner != identity(caller):
        raise TrussError(Reason.FORBIDDEN, "You may change only the cards that you filed. Post a report instead.")
    if request.risk and request.risk < task.risk:
        raise TrussError(Reason.FORBIDDEN, "Only a person lowers a card's risk.")
    if request.HasField("dependencies"):
        named = await _check_order(db, list(request.dependencies.values), caller)
        if not named >= set(task.dependencies):
            raise TrussError(
                Reason.FORBIDDEN, f"Only a person removes a dependency. Keep {', '.join(task.dependencies)}."
            )


def check_report(task: Task, leased: bool, caller: Token) -> None:
    if caller.session_id and not (leased and task.lease.session_id == caller.session_id):
        raise TrussError(Reason.LEASE_LOST, "You do not hold this card's lease. Stop working on it.")
    if identity(caller) and not caller.session_id and task.state != pb.TASK_STATE_EXTERNAL:
        raise TrussError(Reason.FORBIDDEN, "An outside agent reports only on a card that is worked on outside Truss.")


async def _check_order(db: Reader, prefixes: list[str], caller: Token) -> set[str]:
    if prefixes and identity(caller) and caller.role != ROLE_MANAGER:
        raise TrussError(Reason.FORBIDDEN, _NO_ORDER)
    return {(await find_task(db, each, caller)).id for each in prefixes if caller.role == ROLE_MANAGER}


def withhold_pulls(response: Message) -> None:
    """Their words may be a stranger's. ReadPull gives an agent what it may have of its own."""
    for field, value in response.ListFields():
        if field.message_type is Task.DESCRIPTOR:
            for task in [value] if isinstance(value, Task) else value:
                task.ClearField("pull")
