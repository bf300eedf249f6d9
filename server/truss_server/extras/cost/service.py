import copy
import json
import math
from collections.abc import Iterable

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import cost_pb2 as pb
from truss_api.v1.common_pb2 import Filter
from truss_api.v1.session_pb2 import Session
from truss_api.v1.token_pb2 import Token
from truss_api.wording import card_title
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.names import required_name
from truss_server.core.rpc.service import Service
from truss_server.core.store.paging import Listing, number_in
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.core.time_zones import zone_named
from truss_server.extras import cards, filters
from truss_server.extras.cost import given_prices, prices
from truss_server.extras.cost.budgets import BUDGETS, holding, spent, stopping
from truss_server.extras.cost.limiting import advance_held, stop_overspent
from truss_server.extras.cost.sums import SUMS, days_ending, spend_in

MOST_DAYS = 3660
# For a million tokens, which is a dollar a token.
HIGHEST_PRICE = 1_000_000
_COLUMNS = {
    pb.DIMENSION_DAY: "day",
    pb.DIMENSION_PROJECT: "project_id",
    pb.DIMENSION_HARNESS: "harness",
    pb.DIMENSION_MODEL: "model",
    pb.DIMENSION_SESSION: "session_id",
    pb.DIMENSION_TASK: "task_id",
}
_TARGETS = {pb.BUDGET_SCOPE_DAY: "project_id", pb.BUDGET_SCOPE_SESSION: "session_id", pb.BUDGET_SCOPE_TASK: "task_id"}


class CostService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["CostService"]

    async def GetCostSummary(self, request: pb.GetCostSummaryRequest, caller: Token) -> pb.GetCostSummaryResponse:
        async with self.database.read() as db:
            wanted = await filters.resolve(db, request.filter)
            days = days_ending(db.now, zone_named(request.time_zone), 30)
            sql = f"SELECT {SUMS} FROM spending WHERE time >= ? AND time < ? AND {filters.condition(wanted)}"
            today, week, month = [
                spend_in((await db.rows(sql, days[-count][1], days[-1][2], *wanted.values()))[0])
                for count in (1, 7, 30)
            ]
            return pb.GetCostSummaryResponse(today=today, week=week, month=month)

    async def ListSpending(self, request: pb.ListSpendingRequest, caller: Token) -> pb.ListSpendingResponse:
        if request.days > MOST_DAYS or not set(request.group_by) <= _COLUMNS.keys():
            raise TrussError(Reason.INVALID, f"Ask for at most {MOST_DAYS} days, by dimensions that this hub has.")
        columns = [column for dimension, column in _COLUMNS.items() if dimension in request.group_by]
        start, count = number_in(request.page_token), limits.page_rows(request.page_size)
        async with self.database.read() as db:
            wanted = await filters.resolve(db, request.filter)
            days = days_ending(db.now, zone_named(request.time_zone), request.days or 30)
            rows = await db.rows(
                f"""
                WITH days AS (
                    SELECT json_extract(value, '$[0]') AS day, json_extract(value, '$[1]') AS start,
                           json_extract(value, '$[2]') AS stop
                    FROM json_each(?) LIMIT -1 -- which keeps it from being worked out again for each row
                )
                SELECT {", ".join([*columns, SUMS])}
                FROM days CROSS JOIN spending ON time >= start AND time < stop WHERE {filters.condition(wanted)}
                GROUP BY {", ".join(columns) or "NULL"}
                ORDER BY {", ".join([*({"day"} & set(columns)), "total(usd) DESC", "calls DESC", *columns])}
                LIMIT ? OFFSET ?
                """,
                *(json.dumps(days, default=str), *wanted.values(), count + 1, start),
            )
            groups = [pb.Spending(spend=spend_in(row), **{name: row[name] for name in columns}) for row in rows[:count]]
            titles = await _titles(db, (each for group in groups for each in (group.session_id, group.task_id)))
        for group in groups:
            group.session_title, group.task_title = titles.get(group.session_id, ""), titles.get(group.task_id, "")
        return pb.ListSpendingResponse(spending=groups, next_page_token=str(start + count) if rows[count:] else "")

    async def ListQuotas(self, request: pb.ListQuotasRequest, caller: Token) -> pb.ListQuotasResponse:
        async with self.database.read() as db:
            rows, token = await Listing("quotas", "1", ()).page(db, request)
        return pb.ListQuotasResponse(quotas=[pb.HeardQuota.FromString(r["data"]) for r in rows], next_page_token=token)

    async def SetBudget(self, request: pb.SetBudgetRequest, caller: Token) -> pb.SetBudgetResponse:
        given = request.budget
        if given.scope not in _TARGETS:
            raise TrussError(Reason.INVALID, "A budget is for a day, a session or a task.")
        if not 0 < given.limit_usd < math.inf:
            raise TrussError(Reason.INVALID, "A budget is an amount of dollars above 0.")
        zone_named(given.time_zone)

        async def put(tx: Transaction) -> pb.SetBudgetResponse:
            budget = pb.Budget(id=new_id(), scope=given.scope, limit_usd=given.limit_usd, time_zone=given.time_zone)
            target = await filters.resolve(tx, Filter(**{_TARGETS[given.scope]: given.target_id}))
            budget.target_id = "".join(target.values())
            await tx.execute("DELETE FROM budgets WHERE scope = ? AND target_id = ?", budget.scope, budget.target_id)
            await BUDGETS.save(tx, budget)
            await _apply_budgets(tx)
            return pb.SetBudgetResponse(budget=budget)

        return await self.once(request, caller, pb.SetBudgetResponse, put)

    async def ListBudgets(self, request: pb.ListBudgetsRequest, caller: Token) -> pb.ListBudgetsResponse:
        async with self.database.read() as db:
            if request.stopping_session_id:
                return pb.ListBudgetsResponse(
                    budgets=await stopping(db, await SESSIONS.find(db, request.stopping_session_id))
                )
            if request.task_id:
                task = await cards.find(db, request.task_id)
                return pb.ListBudgetsResponse(
                    budgets=await holding(db, Session(project_id=task.project_id, task_id=task.id))
                )
            budgets, token = await BUDGETS.page(db, request)
            titles = await _titles(db, (budget.target_id for budget in budgets))
            for budget in budgets:
                budget.target_title = titles.get(budget.target_id, "")
                if budget.target_id or budget.scope == pb.BUDGET_SCOPE_DAY:
                    budget.spent_usd = await spent(db, budget, budget.target_id)
            return pb.ListBudgetsResponse(budgets=budgets, next_page_token=token)

    async def RemoveBudget(self, request: pb.RemoveBudgetRequest, caller: Token) -> pb.RemoveBudgetResponse:
        async def remove(tx: Transaction) -> pb.RemoveBudgetResponse:
            await tx.execute("DELETE FROM budgets WHERE id = ?", (await BUDGETS.find(tx, request.budget_id)).id)
            await _apply_budgets(tx)
            return pb.RemoveBudgetResponse()

        return await self.once(request, caller, pb.RemoveBudgetResponse, remove)

    async def SetPrice(self, request: pb.SetPriceRequest, caller: Token) -> pb.SetPriceResponse:
        price = copy.copy(request.price)
        price.model = required_name("A price's model", price.model)
        amounts = (price.input_usd, price.output_usd, price.cached_usd, price.cache_write_usd)
        if not all(0 <= amount <= HIGHEST_PRICE for amount in amounts):
            raise TrussError(Reason.INVALID, f"A price is from 0 to {HIGHEST_PRICE:,} dollars for a million tokens.")

        async def put(tx: Transaction) -> pb.SetPriceResponse:
            await tx.execute(
                "INSERT INTO prices VALUES (NULL, ?1, ?2) ON CONFLICT (model) DO UPDATE SET data = ?2",
                *(price.model, price.SerializeToString()),
            )
            calls = await given_prices.reprice(tx, price.model)
            await _apply_budgets(tx)
            return pb.SetPriceResponse(price=price, calls=calls)

        return await self.once(request, caller, pb.SetPriceResponse, put)

    async def ListPrices(self, request: pb.ListPricesRequest, caller: Token) -> pb.ListPricesResponse:
        async with self.database.read() as db:
            rows, token = await Listing("prices", "1", ()).page(db, request)
        return pb.ListPricesResponse(prices=[pb.Price.FromString(row["data"]) for row in rows], next_page_token=token)

    async def RemovePrice(self, request: pb.RemovePriceRequest, caller: Token) -> pb.RemovePriceResponse:
        async def remove(tx: Transaction) -> pb.RemovePriceResponse:
            if not await tx.execute("DELETE FROM prices WHERE model = ?", request.model):
                raise TrussError(Reason.NOT_FOUND, f"No price was given for the model {request.model[:80]!r}.")
            await given_prices.reprice(tx, request.model)
            await _apply_budgets(tx)
            return pb.RemovePriceResponse()

        await prices.load()  # now, so that the writer does not wait for it
        return await self.once(request, caller, pb.RemovePriceResponse, remove)


async def _titles(db: Reader, ids: Iterable[str]) -> dict[str, str]:
    """Of those that are chats or cards."""
    wanted = list(set(ids))
    among = "id IN (SELECT value FROM json_each(?))", json.dumps(wanted)
    chats = {chat.id: chat.title or "New chat" for chat in await SESSIONS.select(db, *among)}
    return chats | {card.id: card_title(card) for card in await cards.with_ids(db, wanted)}


async def _apply_budgets(tx: Transaction) -> None:
    """For when a limit, or what is spent of it, has been changed by hand."""
    await stop_overspent(tx)
    await advance_held(tx)
    await cards.settle(tx)
