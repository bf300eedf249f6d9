"""What the commands about cards have in common."""

import asyncio
from collections.abc import Callable

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_api.v1.task_service_pb2 import GetTaskRequest
from truss_api.wording import plural
from truss_clients.card_lines import caveat_lines, standing
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line

_POLL_SECONDS = 0.2


async def get_task(client: Client, task_id: str) -> Task:
    return (await client.call(client.tasks.GetTask, GetTaskRequest(task_id=task_id))).task


def describe(task: Task) -> str:
    waits = f"{plural(task.open_approvals, 'approval waits', 'approvals wait')}: see `trussctl approval list`."
    return literal_line(f"{standing(task)} {waits if task.open_approvals else ''}".strip())


def tell_caveats(task: Task) -> None:
    """Says on stderr what the card's diff does not show."""
    for line in caveat_lines(task.verification):
        screen.note(line)
    if task.state in (pb.TASK_STATE_REVIEW, pb.TASK_STATE_BLOCKED) and any(
        each.includable for each in task.verification.left_out
    ):
        screen.note(f"Take one in with `trussctl task include {task.id[:8]} PATH`.", "dim")


async def follow(client: Client, task: Task, until: Callable[[Task], bool], timeout: float | None = None) -> Task:
    """Says on stderr how it goes meanwhile. It asks rather than watches, since an agent may not watch the board."""
    said = ""
    try:
        async with asyncio.timeout(timeout):
            while not until(task):
                if (state := describe(task)) != said:
                    screen.note(said := state, "dim")
                await asyncio.sleep(_POLL_SECONDS)
                task = await get_task(client, task.id)
    except TimeoutError:
        raise TrussError(Reason.TIMED_OUT, f"After {timeout:g} s: {describe(task)}") from None
    return task


async def await_review(client: Client, task: Task, timeout: float | None = None) -> Task:
    """Fails once nothing more can happen to it without a person, unless it is then ready or merged."""
    ready = {pb.TASK_STATE_REVIEW, pb.TASK_STATE_COMPLETE}
    resting = {pb.TASK_STATE_BACKLOG, pb.TASK_STATE_PLANNED, pb.TASK_STATE_BLOCKED, pb.TASK_STATE_DROPPED, *ready}
    checking = task.state == pb.TASK_STATE_VERIFYING

    def rests(now: Task) -> bool:
        if now.state == pb.TASK_STATE_RACING:
            return not now.race.at_work
        return now.state in resting or (checking and now.state == pb.TASK_STATE_EXTERNAL)

    task = await follow(client, task, rests, timeout)
    if task.state == pb.TASK_STATE_RACING and task.race.ready:
        screen.note(f"{describe(task)} Compare them with `trussctl task attempts {task.id}`.")
        return task
    if task.state in (pb.TASK_STATE_BACKLOG, pb.TASK_STATE_PLANNED):
        hint = f"It is not running: start it with `trussctl task run {task.id[:8]} -H NAME`."
        raise TrussError(Reason.MOVE_REFUSED, f"{describe(task)} {hint}")
    if task.state not in ready:
        raise TrussError(Reason.MOVE_REFUSED, describe(task))
    screen.note(f"{describe(task)} Its commit is {task.verification.commit[:12]}.")
    return task
