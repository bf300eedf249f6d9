"""Writing and reading cards."""

from typing import Annotated, Literal

import typer

from truss_api.enums import value_of, word
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import level_word
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1.task_worktree_pb2 import GetRepositoryResponse
from truss_api.v1.work_pb2 import Work
from truss_api.wording import agent_of, card_title
from truss_clients.blame_lines import history_line
from truss_clients.card_lines import describe, left_out_line, race_at_stake, size_line
from truss_clients.cli.board import tell_dispatch
from truss_clients.cli.commands.costs import ceiling_of
from truss_clients.cli.confinement import tell_sandbox
from truss_clients.cli.options import (
    Approve,
    Folder,
    HostName,
    InProject,
    ModelName,
    Sandbox,
    StackOn,
    TaskId,
    UsualHarness,
    approval_mode,
    sandbox_level,
    usual_harness,
)
from truss_clients.cli.report import AsJson, Quiet, print_fields, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal
from truss_clients.new_chat import repository_at
from truss_clients.pull_lines import pull_fields, pull_line
from truss_clients.queries import filter_for, folder_on_host, get_task, get_work
from truss_clients.reading_lines import pointer_summary
from truss_clients.stacks import stack_line

Prompt = Annotated[str | None, typer.Option(metavar="TEXT", help="The goal. Default: the title.")]
Verify = Annotated[list[str] | None, typer.Option(metavar="CMD", help="A check. Default: those of truss.toml.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="LABEL")]
After = Annotated[list[str] | None, typer.Option(metavar="TASK", help="A card that must be merged first.")]
Target = Annotated[str | None, typer.Option(metavar="BRANCH", help="Default: the branch that is checked out.")]
Risk = Annotated[Literal["low", "medium", "high", "critical"] | None, typer.Option(case_sensitive=False)]


def draft_of(
    title: str, folder: str, host: str, prompt: str | None, risk: str | None, target: str | None
) -> rpc.TaskDraft:
    where = folder_on_host(folder)
    brief = pb.Brief(prompt=prompt or "")
    return rpc.TaskDraft(
        title=title, host_id=host, folder=where, brief=brief, risk=value_of(pb.Risk, risk), target=target or ""
    )


async def add(
    client: Client,
    title: Annotated[
        str, typer.Argument(metavar="TITLE", help="With --issue or --chat it may be left out.", show_default=False)
    ] = "",
    folder: Folder = ".",
    issue: Annotated[
        str, typer.Option(metavar="NUMBER_OR_URL", help="An issue to close, or a pull request to go on with.")
    ] = "",
    prompt: Prompt = None,
    verify: Verify = None,
    labels: Labels = None,
    risk: Risk = None,
    after: After = None,
    below: StackOn = "",
    target: Target = None,
    branch: Annotated[str, typer.Option(metavar="NAME", help="Default: truss/card-ID.")] = "",
    host: HostName = "",
    chat: Annotated[
        str, typer.Option("--chat", "--session", metavar="SESSION", help="Make it of this chat and its worktree.")
    ] = "",
    run: Annotated[bool, typer.Option("--run", help="Dispatch it too, as `task run` does.")] = False,
    harness: UsualHarness = "",
    model: ModelName = "",
    approve: Approve = None,
    sandbox: Sandbox = None,
    as_json: AsJson = False,
) -> None:
    """Put a card on the board.

    $ trussctl task add "Round refunds once" --verify "pytest -q"
    $ trussctl task add --issue 471
    $ trussctl task add "Show the rounding" --on 3fa2 --run
    $ trussctl task add "Round refunds once" --run -H pi --approve all
    """
    if not (title or chat or issue):
        raise typer.BadParameter("give the card a TITLE, or an --issue.")
    if chat and (issue or run or after or below or target or branch or host):
        raise typer.BadParameter(
            "its worktree is there, so only a title, goal, checks, labels and risk can be given.", param_hint="--chat"
        )
    if not run and (harness or model or approve or sandbox):
        raise typer.BadParameter("--harness, --model, --approve and --sandbox go with --run.")
    draft = draft_of(title, folder, host, prompt, risk, target)
    draft.MergeFrom(rpc.TaskDraft(checks=verify, labels=labels, dependencies=after, branch=branch, ticket=issue))
    draft.stack_on = below
    if run and not harness:
        harness = usual_harness(await _repository_of(client, draft))
    task = (await client.call(client.tasks.CreateTask, rpc.CreateTaskRequest(draft=draft, session_id=chat))).task
    if as_json:
        print_json(task)
    else:
        screen.print(task.id)
    if not task.checks and not task.project_checks:
        screen.note("It has no checks. Give it --verify, or commit a truss.toml.", "dim")
    if run:
        request = rpc.DispatchTaskRequest(task_id=task.id, harness=harness, model=model, when_ready=bool(after))
        request.approval_mode = approval_mode(approve)
        request.sandbox = sandbox_level(sandbox)
        try:
            tell_dispatch((await client.call(client.tasks.DispatchTask, request)).task)
        except TrussError as error:
            kept = f"The card is on the board: start it with `trussctl task run {task.id[:8]} -H NAME`."
            raise TrussError(error.reason, f"{error.message}\n{kept}") from None
        await tell_sandbox(client, task.project_id, request.sandbox)


async def _repository_of(client: Client, draft: rpc.TaskDraft) -> GetRepositoryResponse | None:
    if not draft.stack_on:
        return await repository_at(client, draft.host_id, draft.folder, draft.target)
    lower: Work | pb.Task
    try:
        lower = await get_work(client, draft.stack_on)
    except TrussError as error:
        if error.reason is not Reason.NOT_FOUND:
            raise
        lower = await get_task(client, draft.stack_on)  # it has not been run
    return await repository_at(client, lower.host_id, lower.root, lower.target)


async def chain(
    client: Client,
    goal: Annotated[str, typer.Argument(metavar="GOAL")],
    folder: Folder = ".",
    template: Annotated[str, typer.Option(metavar="NAME")] = "product",
    roles: Annotated[list[str] | None, typer.Option("--role", metavar="ROLE", help="Only these, or your own.")] = None,
    prompt: Prompt = None,
    verify: Verify = None,
    risk: Risk = None,
    target: Target = None,
    host: HostName = "",
) -> None:
    """Add a card for each role of a template, each waiting until the one before is merged.

    $ trussctl task chain "A habit tracker" --role "core flow" --role qa --role release
    """
    templates = (await client.call(client.tasks.ListChainTemplates, rpc.ListChainTemplatesRequest())).templates
    if not (chosen := next((each for each in templates if each.name == template.lower()), None)):
        raise TrussError(Reason.NOT_FOUND, f"The templates are: {', '.join(each.name for each in templates)}.")
    if roles:
        known = {role.name.lower(): role for role in chosen.roles}
        chosen = rpc.ChainTemplate(roles=[known.get(name.lower(), rpc.ChainTemplate.Role(name=name)) for name in roles])
    draft = draft_of(goal, folder, host, prompt, risk, target)
    draft.checks.extend(verify or ())
    made = await client.call(client.tasks.CreateChain, rpc.CreateChainRequest(draft=draft, template=chosen))
    screen.print("\n".join(task.id for task in made.tasks))


async def list_tasks(
    client: Client,
    project: InProject = "",
    label: Annotated[str, typer.Option(metavar="LABEL")] = "",
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List the cards, by column.

    $ trussctl task list
    """
    wanted = rpc.TaskFilter(project_id=(await filter_for(client, project)).project_id, label=label)
    tasks = await client.rows(client.tasks.ListTasks, rpc.ListTasksRequest(filter=wanted), lambda page: page.tasks)
    print_list(
        sorted(tasks, key=lambda task: task.column),
        {
            "ID": lambda task: task.id,
            "COLUMN": lambda task: word(pb.Column, task.column),
            "RISK": lambda task: word(pb.Risk, task.risk),
            "TITLE": card_title,
            "NOTE": lambda task: ". ".join(filter(None, (pull_line(task.pull), task.reason))),
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no cards. Add one with `trussctl task add`.",
    )


async def show(
    client: Client,
    task_id: TaskId,
    handoff: Annotated[bool, typer.Option("--handoff", help="Print the prompt that its agent gets.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a card: its state, checks, commit, conflicts and overlap.

    $ trussctl task show 3fa2
    """
    found = await client.call(client.tasks.GetTask, rpc.GetTaskRequest(task_id=task_id))
    task, checked = found.task, found.task.verification
    if as_json:
        print_json(task)
        return
    if handoff:
        screen.print(literal(found.handoff))
        return
    merged_by = "outside Truss" if task.merge.elsewhere else f"by {task.merge.operator}"
    fields: dict[str, object] = {
        "id": task.id,
        "title": card_title(task),
        "state": describe(task),
        "risk": word(pb.Risk, task.risk),
        "labels": ", ".join(task.labels),
        "branch": f"{task.branch}, into {task.target} in {task.root}",
        "stands on": stack_line(task.stack),
        "folder": task.folder,
        "sandbox": task.dispatch.sandbox and level_word(task.dispatch.sandbox),
        "checks": "; ".join(task.checks or task.project_checks) or "none, so nothing is proved",
        "session": task.lease.session_id and f"{task.lease.session_id} on {agent_of(task)}",
        "note": task.note,
        "cost": task.HasField("cost_usd") and f"${task.cost_usd:.4f}",
        "budget": await ceiling_of(client, task.id),
        "commit": checked.commit and f"{checked.commit}: {size_line(checked)}",
        "merged as": task.state == pb.TASK_STATE_COMPLETE and f"{task.merge.commit}, {merged_by}",
        "closes": ", ".join(each.label for each in task.issues),
        **pull_fields(task.pull),
    }
    if task.state == pb.TASK_STATE_REVIEW:
        review = await client.call(client.tasks.GetReview, rpc.GetReviewRequest(task_id=task.id))
        fields |= {
            "passed": "; ".join(dict.fromkeys(each.command for each in review.evidence if each.passed)),
            "flaky": " ".join(map(history_line, review.flaky_checks)),
            "look at": pointer_summary(review.comparison),
            "left out": "; ".join(map(left_out_line, checked.left_out)),
            "warning": review.host_problem or (review.comparison.tip != checked.commit and "Its branch has moved."),
            "conflicts": "not known: its host's git is older than 2.38"
            if review.comparison.conflicts_unknown
            else ", ".join(review.comparison.conflicts),
            "overlaps": "; ".join(f"{each.task.title} ({', '.join(each.paths[:3])})" for each in review.overlaps),
        }
    print_fields(fields)


async def edit(
    client: Client,
    task_id: TaskId,
    title: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    prompt: Prompt = None,
    verify: Verify = None,
    labels: Labels = None,
    risk: Risk = None,
    after: After = None,
    target: Target = None,
) -> None:
    """Change a card. A list that is given replaces the one that it has; give '' for none.

    $ trussctl task edit 3fa2 --risk high --verify "make test"
    """
    request = rpc.UpdateTaskRequest(task_id=task_id, title=title, risk=value_of(pb.Risk, risk), target=target)
    for field, values in ((request.checks, verify), (request.labels, labels), (request.dependencies, after)):
        if values:
            field.values.extend(values)
    if prompt is not None:
        request.brief.CopyFrom((await get_task(client, task_id)).brief)
        request.brief.prompt = prompt
    await client.call(client.tasks.UpdateTask, request)


async def move(
    client: Client,
    task_id: TaskId,
    column: Annotated[Literal["backlog", "planned", "blocked"], typer.Argument(case_sensitive=False)],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it is blocked.")] = "",
    before: Annotated[str, typer.Option(metavar="TASK", help="Put it above this card.")] = "",
) -> None:
    """Take a card to Backlog, Planned or Blocked, which stops whatever is under way.

    $ trussctl task move 3fa2 blocked --reason "Waiting for the API key"
    """
    to, was = pb.Column.Value(f"COLUMN_{column.upper()}"), await get_task(client, task_id)
    await client.call(
        client.tasks.MoveTask, rpc.MoveTaskRequest(task_id=task_id, column=to, reason=reason, before_task_id=before)
    )
    if to != was.column and (dropped := race_at_stake(was)):
        screen.note(dropped)


async def delete(client: Client, task_id: TaskId) -> None:
    """Delete a card and its evidence. Its branch stays, and so does a worktree that holds any work.

    $ trussctl task delete 3fa2
    """
    await client.call(client.tasks.DeleteTask, rpc.DeleteTaskRequest(task_id=task_id))
