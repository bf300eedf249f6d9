"""Racing a card, and who wins."""

from typing import Annotated

import typer

from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.wording import agent_of
from truss_clients.card_lines import state_of
from truss_clients.cli.options import (
    Approve,
    HostName,
    InPool,
    InProject,
    Sandbox,
    TaskId,
    approval_mode,
    sandbox_level,
)
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.opinion_lines import comparison_lines
from truss_clients.project_names import project_names
from truss_clients.queries import all_projects, conflicts_of, get_task, hosts_by_id, project_id


async def race(
    client: Client,
    task_id: TaskId,
    harnesses: Annotated[
        list[str], typer.Option("--harness", "-H", metavar="NAME[:MODEL]", help="One for each attempt.")
    ],
    approve: Approve = None,
    sandbox: Sandbox = None,
    host: HostName = "",
    pool: InPool = "",
    as_json: AsJson = False,
) -> None:
    """Run a card on several harnesses or models at once, and print the attempts' ids.

    Merge one with `task complete`; the others are then dropped, and their branches kept.

    $ trussctl task race 3fa2 -H pi -H claude:opus --approve all
    """
    request = rpc.RaceTaskRequest(task_id=task_id)
    for name, _, model in (each.partition(":") for each in harnesses):
        attempt = request.attempts.add(harness=name, model=model, host_id=host, pool_id=pool)
        attempt.approval_mode = approval_mode(approve)
        attempt.sandbox = sandbox_level(sandbox)
    task = (await client.call(client.tasks.RaceTask, request)).task
    print_json(task) if as_json else screen.print("\n".join(task.race.attempt_ids))


async def attempts(client: Client, task_id: TaskId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """Compare a raced card's attempts.

    $ trussctl task attempts 3fa2
    """

    def checks(task: pb.Task) -> str:
        checked = task.verification
        return "failed" if checked.failure else f"{len(checked.checks)} passed" if checked.commit else "-"

    request = rpc.ListTasksRequest(filter=rpc.TaskFilter(race_id=task_id))
    found = await client.rows(client.tasks.ListTasks, request, lambda page: page.tasks)
    conflicts = await conflicts_of(client, found)
    print_list(
        found,
        {
            "ID": lambda task: task.id,
            "AGENT": agent_of,
            "STATE": lambda task: state_of(task),
            "CHECKS": checks,
            "DIFF": lambda task: f"+{task.verification.added} -{task.verification.removed}",
            "TIME": lambda task: f"{task.work_seconds:.0f}s" if task.work_seconds else "-",
            "COST": lambda task: f"${task.cost_usd:.4f}" if task.HasField("cost_usd") else "-",
            "CONFLICTS": lambda task: ", ".join(conflicts.get(task.id, ())) or "-",
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="That card has not been raced.",
    )
    if found and not (as_json or quiet):
        for text, tone in comparison_lines((await get_task(client, task_id)).race.comparison):
            screen.print(text, tone)


async def scores(client: Client, project: InProject = "", as_json: AsJson = False) -> None:
    """Show which harness and model win each project's races, and at what mean cost.

    $ trussctl task scores --project webshop
    """
    names = project_names(await all_projects(client), await hosts_by_id(client))
    request = rpc.ListScoresRequest(project_id=project and await project_id(client, project))
    found = await client.rows(client.tasks.ListScores, request, lambda page: page.scores)
    print_list(
        sorted(found, key=lambda score: (names[score.project_id], -score.wins / score.races)),
        {
            "PROJECT": lambda score: names[score.project_id],
            "AGENT": lambda score: f"{score.harness} {score.model}",
            "WON": lambda score: f"{score.wins} of {score.races}",
            "PASSED": lambda score: score.passes,
            "TIME": lambda score: f"{score.mean_seconds:.0f}s",
            "COST": lambda score: f"${score.mean_cost_usd:.4f}" if score.HasField("mean_cost_usd") else "-",
        },
        as_json=as_json,
        quiet=False,
        if_empty="No race has had a winner yet.",
    )
