"""Budgets warn, stop work at their limit, and let it go on once there is room."""

import pytest

from tests.server.test_cost import call, session_of
from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1 import cost_pb2, session_pb2
from truss_api.v1.item_pb2 import ITEM_STATUS_RUNNING
from truss_api.v1.turn_pb2 import TURN_STATE_CANCELLED
from truss_server.extras.cost.limiting import GO_ON


def at_work(node):
    """A new session, and its running turn's command."""
    session_id = node.new_session()
    node.api.SendPrompt(session_id=session_id, text="first")
    return session_id, node.take()


def obey_stop(node):
    """Returns the id of the session whose turn was stopped."""
    stop = node.take()
    node.emit(stop.session_id, {"turn_ended": {"turn_id": stop.stop_turn.turn_id, "state": TURN_STATE_CANCELLED}})
    return stop.session_id


@pytest.mark.parametrize("scope", [[], ["--session", "each"]])
def test_a_budget_warns_once_then_stops_the_turn_which_goes_on_first_when_it_is_raised(node, bare_stack, scope):
    bare_stack.trussctl("budget", "set", "1", *scope)
    session_id, _ = at_work(node)
    node.api.SendPrompt(session_id=session_id, text="second")
    node.emit(session_id, call("a", cost_usd=0.7), call("b", cost_usd=0.15), call("c", cost_usd=0.05))
    assert [item.notice.title[:5] for item in node.api.items(session_id) if item.HasField("notice")] == ["$0.85"]

    node.emit(session_id, call("d", cost_usd=0.2), call("e", cost_usd=0.01))
    obey_stop(node)
    session = session_of(node, session_id)
    assert (session.state, session.queued_turns) == (session_pb2.SESSION_STATE_WAITING, 2)
    assert "$1.11 is spent" in session.held_by
    notices = [item.text for item in node.api.items(session_id) if "when you raise it" in item.text]
    assert ["Once it is spent" in notice for notice in notices] == [True, False]
    assert "Stopped by a budget" in node.api.ListTurns(session_id=session_id).turns[0].error

    bare_stack.trussctl("budget", "set", "5", *scope)
    node.finish(going_on := node.take())
    assert [going_on.start_turn.text, node.take().start_turn.text] == [GO_ON, "second"]
    assert session_of(node, session_id).held_by == ""
    assert [budget.limit_usd for budget in node.api.ListBudgets().budgets] == [20, 5]


def test_a_turn_that_finished_or_that_a_person_stopped_is_not_taken_up_again(node):
    node.api.SetBudget(budget={"scope": cost_pb2.BUDGET_SCOPE_SESSION, "limit_usd": 1})
    finished, first = at_work(node)
    node.finish(first, call("a", cost_usd=2))
    assert node.take().HasField("stop_turn")
    stopped, _ = at_work(node)
    node.api.CancelTurn(session_id=stopped)
    node.emit(stopped, call("a", cost_usd=2))
    obey_stop(node)
    closed, _ = at_work(node)
    node.emit(closed, call("a", cost_usd=2))
    node.api.CloseSession(session_id=closed)
    obey_stop(node)
    assert [session_of(node, each).queued_turns for each in (finished, stopped, closed)] == [0, 0, 0]
    assert session_of(node, closed).state == session_pb2.SESSION_STATE_CLOSED


def test_a_days_budget_stops_every_chat_whether_it_is_reached_or_lowered(node):
    (spender, _), (other, _) = at_work(node), at_work(node)
    day = {"scope": cost_pb2.BUDGET_SCOPE_DAY}
    node.api.SetBudget(budget=day | {"limit_usd": 1})
    node.emit(spender, call("a", cost_usd=2))
    assert {obey_stop(node), obey_stop(node)} == {spender, other}
    node.api.SetBudget(budget=day | {"limit_usd": 3})
    assert [node.take().start_turn.text for _ in range(2)] == [GO_ON] * 2
    node.api.SetBudget(budget=day | {"limit_usd": 2})
    assert {obey_stop(node), obey_stop(node)} == {spender, other}


def test_subagents_that_outlive_their_turn_are_stopped_too(node):
    node.api.SetBudget(budget={"scope": cost_pb2.BUDGET_SCOPE_SESSION, "limit_usd": 1})
    session_id, first = at_work(node)
    helper = {"item": {"id": "helper", "status": ITEM_STATUS_RUNNING, "subagent": {"background": True}}}
    node.finish(first, {"harness_started": {"token_hash": "1"}}, helper)
    node.emit(session_id, call("a", cost_usd=2, subagent_id="helper"), call("b", cost_usd=1, subagent_id="helper"))
    assert node.take().HasField("stop_harness")
    node.emit(session_id, {"harness_stopped": {}})
    node.api.RemoveBudget(budget_id=node.api.ListBudgets().budgets[-1].id)
    assert node.take().start_turn.text == GO_ON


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
