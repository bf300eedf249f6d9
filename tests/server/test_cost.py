"""The ledger and its days."""

import csv
import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED
from truss_server.extras.cost.sums import days_ending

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


def started(token):
    return {"harness_started": {"token_hash": token}}


def test_a_total_leaves_alone_the_calls_of_a_process_that_died_before_it_gave_one(node):
    session_id = node.new_session()
    node.emit(session_id, started("1"), call("a", **SONNET), {"harness_stopped": {}})
    node.emit(session_id, started("2"), call("b", **SONNET), {"facts": {"added_cost_usd": 0.01}})
    session = session_of(node, session_id)
    assert (session.cost_usd, session.cost_estimated) == (pytest.approx(SONNET_USD + 0.01), True)


def test_a_total_of_the_whole_conversation_has_those_calls_too(node):
    session_id = node.new_session()
    node.emit(session_id, started("1"), {"facts": {"added_cost_usd": 1, "total_cost_usd": 1}}, call("a", **SONNET))
    node.emit(session_id, {"harness_stopped": {}}, started("2"), call("b", **SONNET))
    node.emit(session_id, {"facts": {"added_cost_usd": 2, "total_cost_usd": 3}})
    assert session_of(node, session_id).cost_usd == pytest.approx(3)


def test_a_first_total_with_an_unknown_past_keeps_the_estimates_and_is_what_the_next_process_counts_from(node):
    session_id = node.new_session()
    node.emit(session_id, call("a", **SONNET), {"facts": {"total_cost_usd": 40}})
    node.emit(session_id, call("b", **SONNET), {"facts": {"added_cost_usd": 1, "total_cost_usd": 41}})
    assert session_of(node, session_id).cost_usd == pytest.approx(SONNET_USD + 1)
    assert node.converse(session_id, "More.", "Yes.").spec.cost_usd == 41


def test_a_total_of_nothing_is_no_price(node):
    session_id = node.new_session()
    node.emit(session_id, call("a", **SONNET), {"facts": {"added_cost_usd": 0, "total_cost_usd": 0}})
    node.emit(session_id, call("b", **SONNET), {"facts": {"added_cost_usd": 1, "total_cost_usd": 1}})
    assert session_of(node, session_id).cost_usd == pytest.approx(SONNET_USD + 1)


def test_a_call_that_comes_after_the_total_that_has_it_counts_once(node):
    session_id, now = node.new_session(), datetime.now(UTC)
    first, late = (call(name, **SONNET, start_time=now - timedelta(seconds=5)) for name in "ab")
    node.emit(session_id, first, {"facts": {"added_cost_usd": 1}, "time": now}, late, first)
    assert session_of(node, session_id).cost_usd == pytest.approx(1)


def test_a_running_total_prices_the_calls_with_no_estimate_until_the_real_one_comes(node):
    session_id, new = node.new_session(), SONNET | {"model": "too-new-to-be-listed"}
    node.emit(session_id, call("a", **SONNET), call("b", **new), {"facts": {"running_cost_usd": 1}}, call("b", **new))
    node.emit(session_id, call("c", **new), {"facts": {"running_cost_usd": 3}})
    session = session_of(node, session_id)
    assert (session.cost_usd, session.cost_estimated) == (pytest.approx(3), True)
    node.emit(session_id, {"facts": {"added_cost_usd": 2.996}})
    session = session_of(node, session_id)
    assert (session.cost_usd, session.cost_estimated) == (pytest.approx(2.996), False)


def test_in_is_the_whole_prompt_in_every_table(node, bare_stack):
    session_id = node.new_session()
    node.emit(session_id, call("a", model="m", input_tokens=1, cached_tokens=20, cache_write_tokens=300))
    for command in (("session", "calls", session_id), ("cost", "--by", "model")):
        *_, names, row = (line.split() for line in bare_stack.trussctl(*command).stdout.splitlines())
        assert (row[names.index("IN")], row[names.index("CACHED")]) == ("321", "20")


@pytest.mark.slow
def test_the_cost_command_names_a_quotas_host_and_says_when_it_is_over(node):
    quotas = [
        {"name": "week", "used_fraction": 0.4, "reset_time": {"seconds": 2**32}},
        {"name": "five hour", "exhausted": True, "reset_time": {"seconds": 1}},
    ]
    node.emit(node.new_session(), {"facts": {"quotas": quotas}})
    host = node.api.ListHosts().hosts[0].name
    shown = " ".join(node.stack.trussctl("cost").stdout.split())
    assert f"steerable on {host}, week quota 40% used, resets in " in shown
    assert f"steerable on {host}, five hour quota reset " in shown
    assert "ago; before that, used up" in shown
