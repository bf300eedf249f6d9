"""What 0.1.0 recorded of spending still adds up."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from truss_api.v1.cost_pb2 import BUDGET_SCOPE_TASK, Budget
from truss_server.board.upgrade import SQL_FUNCTIONS
from truss_server.core.store.migrate import MIGRATIONS, migrate


@pytest.mark.parametrize("ceiling", [None, 3])
def test_its_rows_are_counted_and_can_be_priced_and_its_ceiling_for_cards_stands(bare_stack, tmp_path, ceiling):
    (first := tmp_path / "first").mkdir()
    shutil.copy(MIGRATIONS / "0001_initial.sql", first)
    bare_stack.home.create()
    migrate(path := bare_stack.home.hub / "truss.db", first, functions=SQL_FUNCTIONS)
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(
            f"INSERT INTO spending VALUES ('gone', ?, {time.time()}, '', '', 'pi', 'n', ?, ?, ?, ?, NULL, NULL, NULL)",
            [("a", "m", 4, True, 10), ("b", "listed", 0.5, False, 10), ("c", "m", None, False, 1_000_000)],
        )
        if ceiling:
            data = Budget(id="own", scope=BUDGET_SCOPE_TASK, limit_usd=ceiling).SerializeToString()
            database.execute("INSERT INTO budgets VALUES (NULL, 'own', 1, ?, '', ?)", (BUDGET_SCOPE_TASK, data))
    bare_stack.start_hub()
    api = bare_stack.api

    month = api.GetCostSummary().month
    assert (month.usd, month.estimated_usd, month.calls, month.unpriced_calls) == (4.5, 0.5, 3, 1)
    api.SetPrice(price={"model": "m", "input_usd": 2})
    assert api.GetCostSummary().month.usd == 6.5
    (budget,) = api.ListBudgets().budgets
    assert (budget.scope, budget.target_id, budget.limit_usd) == (BUDGET_SCOPE_TASK, "", ceiling or 20)
    api.RemoveBudget(budget_id=budget.id)
    assert not api.ListBudgets().budgets
