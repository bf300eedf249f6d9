"""Limits on spending, and what is spent of each. `limiting` stops the work that is over one."""

from truss_api.v1 import cost_pb2 as pb
from truss_api.v1 import feed_pb2, item_pb2
from truss_api.v1.cost_pb2 import Budget
from truss_api.v1.session_pb2 import Session
from truss_api.v1.task_pb2 import Task
from truss_server.chat.items.rows import add_notice
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.table import Table
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.core.time_zones import zone_named
from truss_server.extras import cards
from truss_server.extras.cost.sums import days_ending
from truss_server.extras.feed import rows as feed

WARN_AT = 0.8

# A raced card spends what its attempts do.
_OF_CARD = "task_id != '' AND task_id IN (SELECT ?1 UNION SELECT id FROM tasks WHERE race_id = ?1 AND ?1 != '')"

BUDGETS = Table[Budget](
    "budgets",
    "budget",
    Budget.FromString,
    lambda budget: {"scope": budget.scope, "target_id": budget.target_id},
    lambda _: [],
)


async def spent(db: Reader, budget: Budget, target_id: str) -> float:
    if budget.scope == pb.BUDGET_SCOPE_DAY:
        ((_, start, end),) = days_ending(db.now, zone_named(budget.time_zone), 1)
        sql = "SELECT total(usd) FROM spending WHERE time >= ? AND time < ? AND ? IN ('', project_id)"
        return float(await db.value(sql, start, end, target_id))
    where = "session_id = ?" if budget.scope == pb.BUDGET_SCOPE_SESSION else _OF_CARD
    return float(await db.value(f"SELECT total(usd) FROM spending WHERE {where}", target_id))


async def objection(db: Reader, session: Session) -> str:
    """Why the session may start no turn. Empty if it may."""
    return next((_words(each) for each in await holding(db, session) if each.spent_usd >= each.limit_usd), "")


async def warn(tx: Transaction, session: Session) -> bool:
    """Once at 80% of a budget, and once at its end. Returns whether any is spent."""
    applying = await holding(tx, session)
    for budget in applying:
        if budget.spent_usd < WARN_AT * budget.limit_usd:
            continue
        day = tx.now.astimezone(zone_named(budget.time_zone)).date() if budget.scope == pb.BUDGET_SCOPE_DAY else ""
        occasion = f"{day} {budget.spent_usd >= budget.limit_usd}"
        sql = "INSERT OR IGNORE INTO budget_warnings VALUES (?, ?, ?)"
        if await tx.execute(sql, budget.id, session.id, occasion):
            stops = "The work stops" if budget.spent_usd >= budget.limit_usd else "Once it is spent the work stops"
            message = f"{_words(budget)}\n{stops}, and goes on when you raise it."
            await add_notice(tx, session.id, item_pb2.NOTICE_LEVEL_WARNING, message, session.active_turn_id)
            entry = feed.about(session)
            entry.kind, entry.title, entry.link = feed_pb2.ENTRY_KIND_WARNING, _words(budget), "/cost"
            entry.occasion = feed_pb2.OCCASION_FAILURE if budget.spent_usd >= budget.limit_usd else entry.occasion
            await feed.post(tx, entry, f"budget/{budget.id}/{session.id}")
    return any(budget.spent_usd >= budget.limit_usd for budget in applying)


async def resolve_warnings(tx: Transaction) -> None:
    """For when a budget has changed, or a new day may have begun."""
    for (cause,) in await tx.rows("SELECT cause FROM feed WHERE cause > 'budget/' AND cause < 'budget0'"):
        _, budget_id, session_id = cause.split("/")
        applying = await holding(tx, await SESSIONS.find(tx, session_id))
        if not any(each.id == budget_id and each.spent_usd >= WARN_AT * each.limit_usd for each in applying):
            await feed.resolve(tx, cause)


async def stopping(db: Reader, session: Session) -> list[Budget]:
    """The spent budgets that hold a session. One that is for each chat or card is narrowed to this one."""
    targets = await _targets(db, session)
    found = [each for each in await holding(db, session) if each.spent_usd >= each.limit_usd]
    for budget in found:
        if budget.scope != pb.BUDGET_SCOPE_DAY:
            budget.target_id = budget.target_id or targets[budget.scope]
    return found


async def remove_own(tx: Transaction, deleted: Session | Task) -> None:
    await tx.execute("DELETE FROM budgets WHERE target_id = ?", deleted.id)


async def _targets(db: Reader, session: Session) -> dict[int, str]:
    race_id = await cards.race_of(db, session.task_id)
    return {
        pb.BUDGET_SCOPE_DAY: session.project_id,
        pb.BUDGET_SCOPE_SESSION: session.id,
        pb.BUDGET_SCOPE_TASK: race_id or session.task_id,
    }


async def holding(db: Reader, session: Session) -> list[Budget]:
    """The budgets that hold a session, each with what has been spent of it."""
    targets = await _targets(db, session)
    found = await BUDGETS.select(db, "target_id IN ('', ?, ?, ?, ?)", *targets.values(), session.task_id)
    own = {budget.scope for budget in found if budget.target_id}
    applying = []
    for budget in found:
        daily = budget.scope == pb.BUDGET_SCOPE_DAY
        if targets[budget.scope] and (daily or budget.target_id or budget.scope not in own):
            budget.spent_usd = await spent(db, budget, budget.target_id or ("" if daily else targets[budget.scope]))
            applying.append(budget)
    return applying


def _words(budget: Budget) -> str:
    whose = {
        pb.BUDGET_SCOPE_DAY: "this project's budget for today" if budget.target_id else "today's budget",
        pb.BUDGET_SCOPE_SESSION: "this chat's budget",
        pb.BUDGET_SCOPE_TASK: "this card's budget",
    }[budget.scope]
    digits = 2 if budget.limit_usd >= 0.1 else 4
    return f"${budget.spent_usd:,.{digits}f} is spent of {whose}, ${budget.limit_usd:,.{digits}f}."
