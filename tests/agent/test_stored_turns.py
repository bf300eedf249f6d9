"""Telling the turns that were taken in a harness's own terminal from those that Truss sent."""

from datetime import UTC, datetime

import pytest

from truss_agent.features.sessions.stored_turns import last_time, rest, whole
from truss_agent.harnesses.adapter import History, StoredItem, StoredTurn
from truss_agent.harnesses.rows import chat_title
from truss_api import prefaces
from truss_api.v1.item_pb2 import Item
from truss_link.node_pb2 import ImportHistory

HANDOFF = f"{prefaces.TAKING_OVER}. More.\n\n{prefaces.RECORD_START}\n\nUser: [x]\n\n{prefaces.RECORD_END}"


class Stored(History):
    def __init__(self, *turns):
        self.stored = turns

    def sessions(self):
        return iter(())

    def turns(self, native_id):
        return iter(self.stored)


def at(second):
    return datetime.fromtimestamp(second, UTC) if second else None


def turn(prompt, start=0, *answers):
    return StoredTurn(prompt, at(start), [StoredItem(Item(message={}), time=at(time)) for time in answers])


def after(history, second=0, **since):
    return rest(history, "chat", "native", ImportHistory.Since(time=at(second), **since))


def after_reading(history, named):
    return after(history, last_time(named.turn).timestamp(), turn_id=named.id, prompt=named.turn.prompt)


def test_each_turn_comes_once_and_again_only_while_it_goes_on():
    sent = turn("go on", 10, 11)
    (first,) = after(Stored(sent, turn("", 13, 14), turn("go on", 20, 21), turn("/exit", 22)), 12)
    assert first.turn.time == at(20)
    assert after_reading(Stored(sent, turn("", 13, 14), turn("go on", 20, 21)), first) == []

    grown = Stored(sent, turn("", 13, 14), turn("go on", 20, 21, 25), turn("more", 30, 31))
    again, more = after_reading(grown, first)
    assert again[1:] == first[1:] and more.turn.prompt == "more" and more.item_prefix != first.item_prefix


def test_an_imported_turn_goes_on_under_its_own_ids_unless_another_took_its_place():
    (imported,) = whole(Stored(turn("one", 10, 11)), "chat", "native")
    assert [each[1:] for each in after_reading(Stored(turn("one", 10, 11, 12)), imported)] == [imported[1:]]
    (other,) = after_reading(Stored(turn("other", 20, 21)), imported)
    assert other.id != imported.id


def test_a_turn_of_trusss_that_got_no_answer_hides_none_and_is_not_taken_for_one():
    history = Stored(turn("one", 10, 11), turn("there", 20, 21), turn("refused", 31), turn("refused", 40, 41))
    found = after(history, 12, unanswered=[{"start": at(30), "end": at(32)}])
    assert [each.turn.time for each in found] == [at(20), at(40)]


def test_without_times_the_prompts_are_counted():
    sequel = turn("<truss>\nAllowed.\n</truss>\n\nGo on with the task.")
    history = Stored(turn(f"{HANDOFF}\n\nagain"), turn("again"), sequel, turn("again"), turn("new"))
    assert [each.turn.prompt for each in after(history, 1, prompt="again", prompt_count=2)] == ["again", "new"]
    assert after(history, 1, prompt="never arrived", prompt_count=1) == []


@pytest.mark.parametrize("given", ["", "<truss> …", "You are taking over a", "[Truss: the user"])
def test_a_title_is_what_the_person_typed(given):
    prompt = f"[image]\n<truss>\nRules.\n</truss>\n\n{HANDOFF}\n\n[Truss: a [b] c\n- d]\n\n[Truss: e]\n\nFix [it]"
    assert chat_title(given, prompt) == "Fix [it]"
    assert chat_title("You are right", prompt) == "You are right"
