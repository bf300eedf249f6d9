"""Starting work on top of a worktree, putting that on another, and taking it off."""

from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import Brief, Task
from truss_api.v1.work_pb2 import Work
from truss_clients.stacks import stack_line
from truss_clients.tui.dialogs import Form, Pick
from truss_clients.tui.view import View
from truss_clients.worktrees import Worktree

_ENDED = (pb.WORK_STATE_MERGED, pb.WORK_STATE_DROPPED)


async def add_card_on(view: View, work: Work) -> None:
    async def create(texts: list[str]) -> Task:
        draft = rpc.TaskDraft(title=texts[0], brief=Brief(prompt=texts[1]), stack_on=work.id)
        return (await view.client.call(view.client.tasks.CreateTask, rpc.CreateTaskRequest(draft=draft))).task

    if await view.ask(Form(f"New card on top of “{work.title}”", {"Title": "", "Goal (empty takes it)": ""}, create)):
        view.say("It is on the board, in Backlog.")


async def choose_below(view: View, work: Work) -> None:
    """Each choice is the id of the one to stand on, and whether the work below stays."""
    choices: list[tuple[str, tuple[str, bool]]] = []
    if work.HasField("stack"):
        choices.append((f"Nothing: restack it on {work.target}", ("", False)))
    if work.stack.below_gone:
        choices.append((f"Nothing, and keep the work of “{work.stack.below_title}”", ("", True)))
    for other in view.store.worktrees.values():
        is_beside = (other.host_id, other.root, other.target) == (work.host_id, work.root, work.target)
        if is_beside and other.state not in _ENDED and other.id not in (work.id, work.stack.below_id):
            choices.append((other.title, (other.id, False)))
    if not choices:
        view.say(f"No other worktree is on its way into {work.target}.")
    elif choice := await view.ask(Pick("What it stands on", choices)):
        below_id, keep_below = choice
        worktree = Worktree(view.client, work)
        work = await (worktree.stack_on(below_id) if below_id else worktree.unstack(keep_below=keep_below))
        view.say(f"It stands on {stack_line(work.stack) or work.target}.")
