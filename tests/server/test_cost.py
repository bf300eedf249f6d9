"""Prices, the ledger, days and budgets."""

import csv
import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import cost_pb2, session_pb2
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED
from truss_server.cost.sums import days_ending

SONNET = {"model": "claude-sonnet-4-5", "provider": "anthropic", "input_tokens": 100_000, "output_tokens": 10_000}
# At $3 and $15 a million.
SONNET_USD = 0.45


def call(item_id, **fields):
    return {"item": {"id": item_id, "status": ITEM_STATUS_COMPLETED, "call": fields}}


def session_of(node, session_id):
    return node.api.GetSession(session_id=session_id).session


def test_a_price_is_the_harnesses_or_else_a_marked_estimate_or_else_unknown(node):
    session_id = node.new_session()
    local = SONNET | {"provider": "ollama"}
    unknown = SONNET | {"model": "nobody-sells-this"}
    node.emit(
        session_id, call("a", **SONNET, cost_usd=2), call("b", **SONNET), call("c", **unknown), call("d", **local)
    )

    own, listed, *unpriced = node.api.ListCalls(session_id=session_id).calls
    assert (own.cost_usd, own.cost_estimated) == (2, False)
    assert (listed.cost_usd, listed.cost_estimated) == (pytest.approx(SONNET_USD), True)
    assert [each.HasField("cost_usd") or each.HasField("context_window") for each in unpriced] == [False, False]
    today = node.api.GetCostSummary().today
    assert (today.usd, today.estimated_usd) == pytest.approx((2 + SONNET_USD, SONNET_USD))
    assert (today.calls, today.unpriced_calls, today.HasField("cached_tokens")) == (4, 2, False)


def test_a_harnesses_total_replaces_the_estimates_and_nothing_counts_twice(node):
    session_id = node.new_session()
    node.emit(session_id, call("a", **SONNET), call("a", **SONNET), call("b", **SONNET))
    assert session_of(node, session_id).cost_usd == pytest.approx(2 * SONNET_USD)
    node.emit(session_id, {"facts": {"added_cost_usd": 1.0}}, call("b", **SONNET), {"facts": {"added_cost_usd": 0.25}})
    session = session_of(node, session_id)
    assert (session.cost_usd, session.cost_estimated) == (pytest.approx(1.25), False)
    node.api.DeleteSession(session_id=session_id)
    assert node.api.GetCostSummary().month.usd == pytest.approx(1.25)


def test_days_begin_in_the_viewers_zone_and_a_csv_runs_no_formula(node, bare_stack):
    zone = ZoneInfo("Pacific/Kiritimati")
    midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    times = (midnight, midnight - timedelta(seconds=1), midnight - timedelta(days=8), midnight - timedelta(days=31))
    calls = [call(str(n), model="=cmd|x", cost_usd=10**n, start_time=time) for n, time in enumerate(times)]
    node.emit(node.new_session(), *calls)

    summary = node.api.GetCostSummary(time_zone=zone.key)
    assert (summary.today.usd, summary.week.usd, summary.month.usd) == (1, 11, 111)
    rows = list(csv.DictReader(io.StringIO(bare_stack.trussctl("cost", "--csv", "--time-zone", zone.key).stdout)))
    assert [(row["day"], float(row["usd"])) for row in rows] == [(str(times[n].date()), 10**n) for n in (2, 1, 0)]
    assert {(row["model"], row["input_tokens"]) for row in rows} == {("'=cmd|x", "")}
    assert "$111.00" in bare_stack.trussctl("cost", "--time-zone", zone.key).stdout
    with refused(Reason.INVALID, "time zone"):
        node.api.GetCostSummary(time_zone="../etc/passwd")


def test_a_day_on_which_the_clocks_change_is_as_long_as_it_was():
    days = days_ending(datetime(2026, 3, 30, 12, tzinfo=UTC), ZoneInfo("Europe/Paris"), 3)
    assert [(end - start) / 3600 for _, start, end in days] == [24, 23, 24]


@pytest.mark.parametrize("scope", [[], ["--session", "each"]])
def test_a_budget_warns_once_then_holds_new_turns_until_it_is_raised(node, bare_stack, scope):
    session_id = node.new_session()
    bare_stack.trussctl("budget", "set", "1", *scope)
    node.api.SendPrompt(session_id=session_id, text="first")
    first = node.take()
    held = node.api.SendPrompt(session_id=session_id, text="second").turn
    node.emit(session_id, call("a", cost_usd=0.7), call("b", cost_usd=0.15), call("c", cost_usd=0.05))
    assert [item.notice.title[:5] for item in node.api.items(session_id) if item.HasField("notice")] == ["$0.85"]

    node.finish(first, call("d", cost_usd=0.2))
    session = session_of(node, session_id)
    assert (session.state, session.queued_turns) == (session_pb2.SESSION_STATE_WAITING, 1)
    assert "$1.10 is spent" in session.held_by
    bare_stack.trussctl("budget", "set", "5", *scope)
    assert node.take().start_turn.turn_id == held.id
    assert session_of(node, session_id).held_by == ""
    assert len(bare_stack.trussctl("budget", "list", "-q").stdout.split()) == 1


def test_a_sessions_own_budget_stands_for_the_general_one(node):
    general, special = node.new_session(), node.new_session()
    scope = cost_pb2.BUDGET_SCOPE_SESSION
    node.api.SetBudget(budget={"scope": scope, "limit_usd": 1})
    node.api.SetBudget(budget={"scope": scope, "limit_usd": 9, "target_id": special[:8]})
    for session_id in (general, special):
        node.emit(session_id, call("a", cost_usd=2))
        node.api.SendPrompt(session_id=session_id, text="more")
    assert [bool(session_of(node, each).held_by) for each in (general, special)] == [True, False]
    for amount in (0, -1, float("nan"), float("inf")):
        with refused(Reason.INVALID, "above 0"):
            node.api.SetBudget(budget={"scope": scope, "limit_usd": amount})
