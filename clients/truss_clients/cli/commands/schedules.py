"""schedule."""

from datetime import UTC
from typing import Annotated, Any

import typer
from dateutil import tz
from tzlocal import get_localzone_name

from truss_api.enums import value_of
from truss_api.v1 import schedule_pb2 as pb
from truss_api.v1.schedule_pb2 import Schedule
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL, APPROVAL_MODE_NONE
from truss_api.v1.task_pb2 import Dispatch
from truss_api.v1.task_pb2 import Risk as RiskLevel
from truss_api.v1.task_service_pb2 import TaskDraft
from truss_clients.cli.commands.tasks import Labels, Prompt, Risk, Target, Verify, draft_of
from truss_clients.cli.options import (
    Approve,
    DraftPull,
    Fallback,
    Folder,
    HostName,
    InPool,
    ModelName,
    Sandbox,
    UsualHarness,
    approval_mode,
    sandbox_level,
    usual_harness,
)
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.new_chat import repository_at
from truss_clients.queries import folder_on_host

ScheduleId = Annotated[str, typer.Argument(metavar="SCHEDULE", help="Its id, or a unique prefix of it.")]
Zone = Annotated[
    str | None,
    typer.Option("--time-zone", "--tz", metavar="ZONE", help="Such as Europe/Paris. Default: this machine's."),
]
_CRON_HELP = "Five fields, as in crontab, or @daily and the like."


async def add(
    client: Client,
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    cron: Annotated[str, typer.Option(metavar="EXPRESSION", help=_CRON_HELP)],
    harness: UsualHarness = "",
    zone: Zone = None,
    folder: Folder = ".",
    prompt: Prompt = None,
    verify: Verify = None,
    labels: Labels = None,
    risk: Risk = None,
    target: Target = None,
    model: ModelName = "",
    approve: Approve = None,
    sandbox: Sandbox = None,
    host: HostName = "",
    pool: InPool = "",
    fallback: Fallback = "",
    draft_pull: DraftPull = False,
    as_json: AsJson = False,
) -> None:
    """Make and run a card at set times. Its next three go to stderr.

    $ trussctl schedule add "Update the dependencies" --cron "0 3 * * 1" -H claude --approve all
    """
    draft = draft_of(title, folder, host, prompt, risk, target)
    draft.MergeFrom(TaskDraft(checks=verify, labels=labels))
    harness = harness or usual_harness(await repository_at(client, host, draft.folder, draft.target))
    dispatch = Dispatch(harness=harness, model=model, pool_id=pool, approval_mode=approval_mode(approve))
    dispatch.draft_pull = draft_pull
    dispatch.sandbox = sandbox_level(sandbox)
    dispatch.fallback_harness, _, dispatch.fallback_model = fallback.partition(":")
    when = pb.Cron(expression=cron, time_zone=zone or get_localzone_name())
    request = pb.CreateScheduleRequest(cron=when, draft=draft, dispatch=dispatch)
    schedule = (await client.call(client.schedules.CreateSchedule, request)).schedule
    print_json(schedule) if as_json else screen.print(schedule.id)
    _say_when(schedule)


async def list_schedules(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the schedules, and when each runs next.

    $ trussctl schedule list
    """
    print_list(
        await client.rows(client.schedules.ListSchedules, pb.ListSchedulesRequest(), lambda page: page.schedules),
        {
            "ID": lambda each: each.id,
            "CRON": lambda each: each.cron.expression,
            "NEXT": lambda each: next(iter(_times(each)), "paused"),
            "HARNESS": lambda each: each.dispatch.harness,
            "TITLE": lambda each: each.draft.title,
            "LAST": lambda each: f"Skipped. {each.skipped}" if each.skipped else each.last_task_id,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no schedules. `trussctl schedule add` makes one.",
    )


async def edit(
    client: Client,
    schedule_id: ScheduleId,
    cron: Annotated[str | None, typer.Option(metavar="EXPRESSION", help=_CRON_HELP)] = None,
    zone: Zone = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    prompt: Prompt = None,
    verify: Verify = None,
    labels: Labels = None,
    risk: Risk = None,
    folder: Annotated[str | None, typer.Option("--folder", "-C", metavar="DIR")] = None,
    target: Target = None,
    harness: Annotated[str | None, typer.Option("--harness", "-H", metavar="NAME")] = None,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="MODEL")] = None,
    approve: Approve = None,
    sandbox: Sandbox = None,
    host: Annotated[str | None, typer.Option("--host", metavar="HOST")] = None,
    pool: Annotated[str | None, typer.Option("--pool", metavar="POOL")] = None,
    fallback: Annotated[str | None, typer.Option(metavar="NAME[:MODEL]")] = None,
    draft_pull: Annotated[bool | None, typer.Option("--draft-pr/--no-draft-pr")] = None,
) -> None:
    """Change anything that `schedule add` takes. A list that is given replaces the one that it has; give '' for none.

    $ trussctl schedule edit 7b20 --cron @weekly -m haiku --approve all
    """
    draft: dict[str, Any] = {"checks": verify, "labels": labels, "risk": risk and value_of(RiskLevel, risk)}
    draft |= {"host_id": host, "folder": folder and folder_on_host(folder), "target": target}
    dispatch: dict[str, Any] = {"harness": harness, "model": model, "pool_id": pool, "draft_pull": draft_pull}
    dispatch["approval_mode"] = approve and approval_mode(approve)
    dispatch["sandbox"] = sandbox and sandbox_level(sandbox)
    if fallback is not None:
        dispatch["fallback_harness"], _, dispatch["fallback_model"] = fallback.partition(":")
    request = pb.UpdateScheduleRequest(
        schedule_id=schedule_id, expression=cron, time_zone=zone, title=title, prompt=prompt
    )
    request.MergeFrom(pb.UpdateScheduleRequest(draft=TaskDraft(**draft), dispatch=Dispatch(**dispatch)))
    for part, fields in (("draft", draft), ("dispatch", dispatch)):
        request.mask.paths.extend(f"{part}.{name}" for name, value in fields.items() if value is not None)
    _say_when((await client.call(client.schedules.UpdateSchedule, request)).schedule)


async def pause(client: Client, schedule_id: ScheduleId) -> None:
    """Make no more cards for now.

    $ trussctl schedule pause 7b20
    """
    await client.call(client.schedules.UpdateSchedule, pb.UpdateScheduleRequest(schedule_id=schedule_id, paused=True))


async def resume(client: Client, schedule_id: ScheduleId) -> None:
    """Go on from now, with no catching up.

    $ trussctl schedule resume 7b20
    """
    request = pb.UpdateScheduleRequest(schedule_id=schedule_id, paused=False)
    _say_when((await client.call(client.schedules.UpdateSchedule, request)).schedule)


async def run(client: Client, schedule_id: ScheduleId) -> None:
    """Make and run its card now, and print the card's id.

    $ trussctl schedule run 7b20
    """
    screen.print(
        (await client.call(client.schedules.RunSchedule, pb.RunScheduleRequest(schedule_id=schedule_id))).task.id
    )


async def remove(client: Client, schedule_id: ScheduleId) -> None:
    """Delete a schedule. Its cards stay.

    $ trussctl schedule remove 7b20
    """
    await client.call(client.schedules.DeleteSchedule, pb.DeleteScheduleRequest(schedule_id=schedule_id))


def _times(schedule: Schedule) -> list[str]:
    zone = tz.gettz(schedule.cron.time_zone or "UTC")
    return [f"{each.ToDatetime(UTC).astimezone(zone):%a %Y-%m-%d %H:%M %Z}" for each in schedule.next_times]


def _say_when(schedule: Schedule) -> None:
    screen.note(f"{schedule.meaning}. Next: {'; '.join(_times(schedule)) or 'none while it is paused'}.")
    if schedule.dispatch.approval_mode not in (APPROVAL_MODE_ALL, APPROVAL_MODE_NONE):
        screen.note("Its cards will wait for you at each permission that no grant covers. See --approve.", "dim")
