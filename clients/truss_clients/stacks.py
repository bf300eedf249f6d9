"""A worktree's place on another: in words, and changing it."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import Stack
from truss_api.v1.work_pb2 import Work
from truss_api.v1.work_service_pb2 import UpdateWorkRequest
from truss_clients.client import Client
from truss_clients.literal import literal_line


def stack_line(stack: Stack) -> str:
    """What it stands on. Empty unless it is stacked."""
    if not stack.below_id:
        return ""
    if stack.leaving:
        state = ", until it is restacked on its target"
    elif stack.below_gone:
        state = ", which was dropped"
    else:
        state = ", which has changed since" if stack.behind else ""
    return literal_line(f"“{stack.below_title}” ({stack.below_id[:8]}){state}")


def synced_words(work: Work) -> str:
    stack = work.stack
    if not stack.below_id or stack.leaving:
        return f"Synced with {work.target}."
    return "What it stands on was dropped." if stack.below_gone else f"It stands on the latest “{stack.below_title}”."


def require_unstacked(work: Work) -> None:
    """Before anything is shown or pushed for a merge that would be refused."""
    if work.HasField("stack"):
        raise TrussError(Reason.MOVE_REFUSED, literal_line(work.stack.refusal))


async def set_below(client: Client, work_id: str, below_id: str, *, keep_below: bool = False) -> Work:
    """An empty `below_id` takes it off. It does not wait for the restack."""
    request = UpdateWorkRequest(worktree_id=work_id, stack_on=below_id, keep_below=keep_below)
    return (await client.call(client.work.UpdateWork, request)).work
