"""Running cards."""

import asyncio
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_clients.card_lines import describe, race_at_stake
from truss_clients.cli.board import await_review, followed, tell_dispatch
from truss_clients.cli.confinement import tell_sandbox
from truss_clients.cli.options import (
    Approve,
    DraftPull,
    Fallback,
    HostName,
    InPool,
    Sandbox,
    TaskId,
    Timeout,
    UsualHarness,
    approval_mode,
    sandbox_level,
    usual_harness,
)
from truss_clients.cli.report import AsJson, print_fields, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal
from truss_clients.new_chat import repository_at
from truss_clients.queries import get_task

_MOST = 1_000_000


async def run(
    client: Client,
    task_id: TaskId,
    harness: UsualHarness = "",
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="MODEL", help="Default: its last run's. Give '' for the harness's own."),
    ] = None,
    approve: Approve = None,
    sandbox: Sandbox = None,
    host: HostName = "",
    in_checkout: Annotated[bool, typer.Option("--in-checkout", help="Use the project's own, not a worktree.")] = False,
    pool: InPool = "",
    fallback: Fallback = "",
    when_ready: Annotated[bool, typer.Option("--when-ready", help="Start once its dependencies are merged.")] = False,
    draft_pull: DraftPull = False,
    as_json: AsJson = False,
) -> None:
    """Dispatch a card to an agent, and return.

    $ trussctl task run 3fa2 -H pi --approve all
    """
    if not harness:
        card = await get_task(client, task_id)
        harness = usual_harness(await repository_at(client, card.host_id, card.root, card.target))
    request = rpc.DispatchTaskRequest(task_id=task_id, harness=harness, model=model or "", host_id=host)
    request.draft_pull = draft_pull
    request.default_model = model == ""
    request.approval_mode, request.pool_id, request.when_ready = approval_mode(approve), pool, when_ready
    request.fallback_harness, _, request.fallback_model = fallback.partition(":")
    request.sandbox = sandbox_level(sandbox)
    request.workspace = pb.WORKSPACE_CHECKOUT if in_checkout else pb.WORKSPACE_WORKTREE
    task = (await client.call(client.tasks.DispatchTask, request)).task
    if as_json:
        print_json(task)
    tell_dispatch(task)
    await tell_sandbox(client, task.project_id, task.dispatch.sandbox)


async def approve(client: Client, task_id: TaskId) -> None:
    """Let one dispatch of a critical card go ahead.

    $ trussctl task approve 3fa2
    """
    await client.call(client.tasks.ApproveTask, rpc.ApproveTaskRequest(task_id=task_id))


async def wait(
    client: Client,
    task_ids: Annotated[list[str], typer.Argument(metavar="TASK...", help="Cards' ids, or unique prefixes of them.")],
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Exit 0 once a card is ready for review, and 1 once it is blocked or stopped.

    It exits 1 too if it was to end in a draft pull request, and that push failed. Given several, it waits for them
    all, and exits 1 unless each is ready.

    $ trussctl task wait 3fa2 7c1e
    """
    named = [await get_task(client, task_id) for task_id in task_ids]
    tasks = list({task.id: task for task in named}.values())
    several = len(tasks) > 1
    not_ready: list[str] = []

    async def wait_for(task: pb.Task) -> None:
        label = f"{task.id[:8]}: " if several else ""
        try:
            task = await await_review(client, task, timeout, label)
        except TrussError as error:
            if not several:
                raise
            screen.note(literal(label + error.message), "bad")
            not_ready.append(task.id[:8])
            return
        if as_json:
            print_json(task)

    await asyncio.gather(*map(wait_for, tasks))
    if not_ready:
        raise TrussError(
            Reason.MOVE_REFUSED, f"Not ready: {', '.join(not_ready)}. See `trussctl task show {not_ready[0]}`."
        )


async def stop(client: Client, task_id: TaskId) -> None:
    """Stop a card's agent and plan it again, or call off its race or its merge.

    $ trussctl task stop 3fa2
    """
    task = await get_task(client, task_id)
    await client.call(client.tasks.StopTask, rpc.StopTaskRequest(task_id=task.id))
    if dropped := race_at_stake(task):
        screen.note(dropped)


async def start_external(
    client: Client,
    task_id: TaskId,
    worktree: Annotated[bool, typer.Option("--worktree", help="Check the branch out in a worktree too.")] = False,
) -> None:
    """Make a card's branch, and print a prompt for another tool or for yourself.

    $ trussctl task start-external 3fa2 | pbcopy
    """
    started = await client.call(
        client.tasks.StartExternalTask, rpc.StartExternalTaskRequest(task_id=task_id, worktree=worktree)
    )
    card = followed(client, started.task)
    await card.until(lambda: card.task.state != pb.TASK_STATE_PREPARING)
    task = card.task
    if task.state != pb.TASK_STATE_EXTERNAL:
        raise TrussError(Reason.MOVE_REFUSED, describe(task))
    screen.print(literal((await client.call(client.tasks.GetTask, rpc.GetTaskRequest(task_id=task.id))).handoff))


async def ready(client: Client, task_id: TaskId) -> None:
    """Run a card's checks on its branch as it is, and exit 0 if it is then ready for review.

    $ trussctl task ready 3fa2
    """
    await await_review(
        client, (await client.call(client.tasks.VerifyTask, rpc.VerifyTaskRequest(task_id=task_id))).task
    )


async def limits(
    client: Client,
    running: Annotated[int | None, typer.Option(min=0, max=_MOST, metavar="N", help="Cards at once.")] = None,
    critical: Annotated[int | None, typer.Option(min=0, max=_MOST, metavar="N", help="Critical ones at once.")] = None,
    lease: Annotated[int | None, typer.Option(min=0, max=_MOST, metavar="SECONDS", help="Until one expires.")] = None,
    longest_run: Annotated[
        int | None, typer.Option("--run", min=0, max=_MOST, metavar="SECONDS", help="Of an agent's work. 0: no limit.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set how many cards run at once, how long one may run, and how long a lease lasts unrenewed.

    $ trussctl task limits --running 5
    """
    wanted = pb.BoardLimits(max_running=running, max_critical=critical, lease_seconds=lease, run_seconds=longest_run)
    if wanted.ListFields():
        await client.call(client.tasks.SetBoardLimits, rpc.SetBoardLimitsRequest(limits=wanted))
    board = (await client.call(client.tasks.GetBoard, rpc.GetBoardRequest(counts_only=True))).board
    if as_json:
        print_json(board)
        return
    print_fields(
        {
            "running": f"{board.running} of {board.limits.max_running}, and {board.queued} waiting",
            "critical": f"{board.running_critical} of {board.limits.max_critical}",
            "longest run": f"{board.limits.run_seconds} s" if board.limits.run_seconds else "no limit",
            "lease": f"{board.limits.lease_seconds} s",
        }
    )
