"""Spending and budgets."""

import csv
import io
import time
from collections.abc import Callable
from typing import Annotated

import typer
from tzlocal import get_localzone_name

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.exchanges.usage import prompt_tokens
from truss_api.v1 import cost_pb2 as pb
from truss_api.wording import plural
from truss_clients.cli.options import ForTask, InProject, InSession, OnHarness
from truss_clients.cli.report import AsJson, Quiet, print_fields, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.cli.synonyms import command_word
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal_line
from truss_clients.project_names import project_names
from truss_clients.queries import all_projects, filter_for, hosts_by_id

TimeZone = Annotated[
    str, typer.Option("--time-zone", "--tz", metavar="ZONE", help="Where days begin. Default: this machine's.")
]

_DIMENSIONS = {word(pb.Dimension, dimension): dimension for dimension in pb.Dimension.values() if dimension}
_FIGURES = [field.name for field in pb.Spend.DESCRIPTOR.fields]


async def cost(
    client: Client,
    by: Annotated[list[str] | None, typer.Option("--by", metavar="WHAT", help=", ".join(_DIMENSIONS))] = None,
    days: Annotated[int, typer.Option(min=1, max=3660, metavar="N", help="How many, ending with today.")] = 30,
    project: InProject = "",
    session: InSession = "",
    harness: OnHarness = "",
    task: ForTask = "",
    time_zone: TimeZone = "",
    as_csv: Annotated[bool, typer.Option("--csv", help="By default by day, project, harness and model.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what model calls have cost. A figure with ~ is partly from list prices, or from yours.

    $ trussctl cost --by project --days 7
    $ trussctl cost --csv > spending.csv
    """
    usual = ["day", "project", "harness", "model"] if as_csv or as_json else ["harness", "model"]
    names = list(dict.fromkeys(command_word(name.strip()) for each in by or usual for name in each.split(",")))
    if not set(names) <= _DIMENSIONS.keys():
        raise typer.BadParameter(f"choose from {', '.join(_DIMENSIONS)}.", param_hint="--by")
    zone, narrowed = time_zone or get_localzone_name(), await filter_for(client, project, session, harness, task)
    request = pb.ListSpendingRequest(
        time_zone=zone, filter=narrowed, days=days, group_by=map(_DIMENSIONS.__getitem__, names)
    )
    groups = await client.rows(client.costs.ListSpending, request, lambda page: page.spending)
    projects = project_names(await all_projects(client), await hosts_by_id(client))

    def label(name: str) -> Callable[[pb.Spending], str]:
        if name == "project":
            return lambda group: projects.get(group.project_id, group.project_id)
        return lambda group: getattr(group, name if hasattr(group, name) else f"{name}_id")

    if as_csv:
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow([*names, *_FIGURES])
        writer.writerows([*(_cell(label(name)(group)) for name in names), *_figures(group.spend)] for group in groups)
        screen.pour(table.getvalue().encode())
        return
    if not as_json:
        summary = await client.call(
            client.costs.GetCostSummary, pb.GetCostSummaryRequest(time_zone=zone, filter=narrowed)
        )
        spans = {"today": summary.today, "7 days": summary.week, "30 days": summary.month}
        print_fields({name: _amount(spend) for name, spend in spans.items()} | await _quotas(client))
        screen.print("")
    columns: dict[str, Callable[[pb.Spending], object]] = {name.upper(): label(name) for name in names}
    if "task" in names:
        columns["CARD"] = lambda group: group.task_title or ("A deleted card" if group.task_id else "No card")
    if "session" in names:
        columns["CHAT"] = lambda group: group.session_title or "A deleted chat"
    columns |= {
        "CALLS": lambda group: group.spend.calls,
        "IN": lambda group: f"{prompt_tokens(group.spend):,}" if group.spend.HasField("input_tokens") else "-",
        "CACHED": lambda group: f"{group.spend.cached_tokens:,}" if group.spend.HasField("cached_tokens") else "-",
        "OUT": lambda group: f"{group.spend.output_tokens:,}" if group.spend.HasField("output_tokens") else "-",
        "COST": lambda group: _amount(group.spend),
    }
    print_list(groups, columns, as_json=as_json, quiet=False, if_empty="No model call was reported in those days.")
    if not as_json and any(group.spend.unpriced_calls for group in groups):
        screen.note("Calls with no price count towards no budget. `trussctl price set` gives a model one.", "dim")


async def list_budgets(client: Client, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the budgets, with what is spent of each.

    $ trussctl budget list
    """
    budgets = await client.rows(client.costs.ListBudgets, pb.ListBudgetsRequest(), lambda page: page.budgets)
    projects = project_names(await all_projects(client), await hosts_by_id(client))
    print_list(
        budgets,
        {
            "ID": lambda budget: budget.id,
            "PER": lambda budget: word(pb.BudgetScope, budget.scope),
            "FOR": lambda budget: (
                budget.target_title or projects.get(budget.target_id, budget.target_id) or _everyone(budget)
            ),
            "LIMIT": lambda budget: _dollars(budget.limit_usd),
            "SPENT": lambda budget: _dollars(budget.spent_usd) if budget.HasField("spent_usd") else "",
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no budgets.",
    )


async def set_budget(
    client: Client,
    dollars: Annotated[float, typer.Argument(metavar="DOLLARS")],
    project: Annotated[str, typer.Option("--project", metavar="PROJECT", help="For a day in this project.")] = "",
    session: Annotated[
        str, typer.Option("--session", "--chat", metavar="SESSION", help="For this chat, or `each`.")
    ] = "",
    task: Annotated[str, typer.Option("--task", "--card", metavar="TASK", help="For this card, or `each`.")] = "",
    time_zone: TimeZone = "",
    as_json: AsJson = False,
) -> None:
    """Limit what a day, a session or a card may cost. At 80% it warns, and at 100% work stops until you raise it.

    $ trussctl budget set 20
    $ trussctl budget set 5 --session each
    $ trussctl budget set 50 --task 3fa2
    """
    if sum(map(bool, (project, session, task))) > 1:
        raise typer.BadParameter("give at most one of --project, --session and --task.")
    budget = pb.Budget(limit_usd=dollars, time_zone=time_zone or get_localzone_name())
    if session:
        budget.scope, budget.target_id = pb.BUDGET_SCOPE_SESSION, "" if session == "each" else session
    elif task:
        budget.scope, budget.target_id = pb.BUDGET_SCOPE_TASK, "" if task == "each" else task
    else:
        budget.scope, budget.target_id = pb.BUDGET_SCOPE_DAY, (await filter_for(client, project)).project_id
    budget = (await client.call(client.costs.SetBudget, pb.SetBudgetRequest(budget=budget))).budget
    if as_json:
        print_json(budget)
    else:
        screen.print(budget.id)


async def remove_budget(client: Client, budget_id: Annotated[str, typer.Argument(metavar="BUDGET")]) -> None:
    """Remove a budget, and send the prompts that it held.

    $ trussctl budget remove 5c0d
    """
    await client.call(client.costs.RemoveBudget, pb.RemoveBudgetRequest(budget_id=budget_id))


async def ceiling_of(client: Client, task_id: str) -> str:
    """Where a card stops, in words. Empty for a token that may not read budgets."""
    try:
        held_by = await client.call(client.costs.ListBudgets, pb.ListBudgetsRequest(task_id=task_id))
    except TrussError as error:
        if error.reason is Reason.FORBIDDEN:
            return ""
        raise
    limits = [budget.limit_usd for budget in held_by.budgets if budget.scope == pb.BUDGET_SCOPE_TASK]
    return f"it stops at {_dollars(min(limits))}" if limits else "none"


def _everyone(budget: pb.Budget) -> str:
    return "all" if budget.scope == pb.BUDGET_SCOPE_DAY else "each"


async def _quotas(client: Client) -> dict[str, str]:
    hosts = await hosts_by_id(client)
    lines = {}
    for heard in await client.rows(client.costs.ListQuotas, pb.ListQuotasRequest(), lambda page: page.quotas):
        quota = heard.quota
        used = f"{quota.used_fraction:.0%} used" if quota.HasField("used_fraction") else "use not reported"
        standing = "used up" if quota.exhausted else used
        if quota.reset_time.seconds > time.time():
            standing = f"{standing}, resets {when(quota.reset_time)}"
        elif quota.reset_time.seconds:
            standing = f"reset {when(quota.reset_time)}; before that, {standing}"
        lines[f"{heard.harness} on {hosts[heard.host_id].name}, {quota.name} quota"] = standing
    return lines


def _dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def _amount(spend: pb.Spend) -> str:
    if not spend.HasField("usd"):
        return "unknown" if spend.calls else "no calls"
    more = f", and {plural(spend.unpriced_calls, 'call')} with no price" if spend.unpriced_calls else ""
    return f"{'~' if spend.estimated_usd else ''}{_dollars(spend.usd)}{more}"


def _figures(spend: pb.Spend) -> list[str]:
    """What was not reported is blank, not 0."""
    given = {field.name for field, _ in spend.ListFields()}
    known = [field.name in given or not field.has_presence for field in pb.Spend.DESCRIPTOR.fields]
    values = [getattr(spend, name) for name in _FIGURES]
    return [(f"{v:.6f}" if isinstance(v, float) else str(v)) if k else "" for v, k in zip(values, known, strict=True)]


def _cell(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    text = literal_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
