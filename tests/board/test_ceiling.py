"""What a card may cost."""

import pytest

from tests.support.cards import GOOD_WORK, doing
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.turn_pb2 import TURN_STATE_CANCELLED, TURN_STATE_COMPLETED


def spending(usd):
    cost = {"amount": usd, "currency": "USD"}
    return {"update": {"sessionUpdate": "usage_update", "used": 1, "size": 100, "cost": cost}}


@pytest.mark.slow
def test_a_card_stops_at_the_ceiling_that_each_has_and_goes_on_once_its_own_is_higher(add, api, shared_stack, tmp_path):
    card = add(GOOD_WORK, spending(21), {"wait_for": str(tmp_path / "never")}).dispatch()
    wait_for(lambda: card.task.reason == "$21.00 is spent of this card's budget, $20.00.", "the card to be held")
    assert card.task.state == pb.TASK_STATE_RUNNING
    (ceiling,) = api.ListBudgets(task_id=card.id[:8]).budgets
    assert (ceiling.limit_usd, ceiling.spent_usd) == (20, 21)
    assert "it stops at $20.00" in shared_stack.trussctl("task", "show", card.id).stdout

    shared_stack.trussctl("budget", "set", "30", "--task", card.id)
    task = card.rests(pb.TASK_STATE_REVIEW)
    turns = api.ListTurns(session_id=task.lease.session_id).turns
    assert [turn.state for turn in turns] == [TURN_STATE_CANCELLED, TURN_STATE_COMPLETED]
    assert [budget.limit_usd for budget in api.ListBudgets(task_id=card.id).budgets] == [30]


def test_a_fork_of_its_chat_spends_from_the_same_ceiling(add, api, tmp_path):
    card = add(GOOD_WORK, spending(15)).ready()
    fork = api.ForkSession(session_id=card.task.lease.session_id).session.id
    turn = api.SendPrompt(session_id=fork, text=doing(spending(6), {"wait_for": str(tmp_path / "never")})).turn
    assert "$21.00 is spent of this card's budget" in api.wait_turn(turn).error
