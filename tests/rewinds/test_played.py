"""What only a played node can bring about: steers, totals of cost, and a host that refuses or never answers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rewinds.chat import Chat, played
from tests.server.played_node import HARNESSES, message, text
from tests.support.refusal import refused
from truss_api.credentials import hash_secret, new_secret
from truss_api.errors import Reason
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED
from truss_api.v1.turn_pb2 import TURN_STATE_CANCELLED, TURN_STATE_JOINED

pytestmark = pytest.mark.slow


def test_a_steer_goes_with_the_turn_that_it_joined(node):
    chat = Chat(node.stack, node.new_session())
    chat.send("work")
    work, _, steer = node.take(), chat.send("queued"), chat.send("steer", steer=True)
    node.take()
    node.emit(chat.id, {"turn_ended": {"turn_id": steer.id, "state": TURN_STATE_JOINED, "joined_turn_id": work.id}})
    node.finish(work)
    node.finish(node.take())

    done = played(node, lambda: chat.rewind(3))
    assert [(turn.number, turn.prompt.text) for turn in chat.turns()] == [(1, "work"), (2, "steer")]
    played(node, lambda: chat.go_back(done.rewind))
    assert [(turn.number, turn.prompt.text) for turn in chat.turns()] == [(1, "work"), (2, "steer"), (3, "queued")]

    done = played(node, lambda: chat.rewind(2, "other steer"))
    assert "added to turn 1" in done.rewind.remarks[0]
    assert (done.rewind.turn_count, chat.prompts()) == (3, ["work\n\nother steer"])


@pytest.mark.parametrize("removed", [False, True])
def test_a_return_through_two_rewinds_has_the_prompt_that_a_steer_passed(node, removed):
    chat = Chat(node.stack, node.new_session())
    chat.send("work")
    work, queued = node.take(), chat.send("queued")
    if removed:
        chat.api.CancelTurn(session_id=chat.id, turn_id=queued.id)
    steer, _ = chat.send("steer", steer=True), node.take()
    node.emit(chat.id, {"turn_ended": {"turn_id": steer.id, "state": TURN_STATE_JOINED, "joined_turn_id": work.id}})
    node.finish(work)
    if not removed:
        node.finish(node.take())
    node.converse(chat.id, "last", "reply")

    inner = played(node, lambda: chat.rewind(4))
    played(node, lambda: chat.api.RewindSession(session_id=chat.id, point={"turn_id": queued.id}))
    played(node, lambda: chat.go_back(inner.rewind))

    assert (chat.prompts(), chat.rewinds) == (["work", "steer", "queued", "last"], [])


def test_its_cost_still_counts_and_each_conversation_keeps_its_own_total(node):
    chat = Chat(node.stack, node.new_session())
    for number in (1, 2):
        turn, call = chat.send(f"prompt {number}"), {"model": "m", "input_tokens": 100 * number, "output_tokens": 1}
        node.finish(
            node.take(),
            {"turn_mark": {"turn_id": turn.id, "native_id": "first", "after": f"place {number}"}},
            {"item": {"id": f"call {number}", "turn_id": turn.id, "status": ITEM_STATUS_COMPLETED, "call": call}},
            *(message(f"reply {number}", ITEM_STATUS_COMPLETED, turn.id), text(f"reply {number}", "done")),
            {"facts": {"native_id": "first", "added_cost_usd": 1, "total_cost_usd": number}},
            {"facts": {"context": {"used": 100 * number + 1, "size": 1000}}},
        )

    done = played(node, lambda: chat.rewind(2, "again"))
    command = node.take()
    spec = command.start_turn.spec
    assert (spec.native_id, spec.fork_native_id, spec.fork_cut, spec.cost_usd) == ("", "first", "place 1", 0)
    assert (chat.session.cost_usd, chat.session.context.used, command.start_turn.handoff) == (2, 101, "")
    assert len(chat.api.ListCalls(session_id=chat.id).calls) == 2
    node.finish(command, {"facts": {"native_id": "copy"}})

    played(node, lambda: chat.go_back(done.rewind))
    chat.send("on")
    spec = node.take().start_turn.spec
    assert (spec.native_id, spec.fork_native_id, spec.cost_usd, chat.session.context.used) == ("first", "", 2, 201)


def test_a_fork_is_not_given_a_whole_copy_that_has_a_turn_which_its_source_rewound(node):
    chat = Chat(node.stack, node.new_session())
    node.emit(chat.id, {"facts": {"native_id": "first"}})
    node.converse(chat.id, "shared words", "reply")
    fork = node.api.ForkSession(session_id=chat.id)
    node.converse(chat.id, "rewound words", "reply")
    played(node, lambda: chat.rewind(2))

    start = node.converse(fork.session.id, "on", "reply")
    assert fork.native and not start.spec.fork_native_id
    assert "shared words" in start.handoff and "rewound words" not in start.handoff


def test_an_answer_that_a_rewound_turn_never_took_is_not_sent_as_a_prompt(node):
    chat, token = Chat(node.stack, node.new_session()), new_secret()
    chat.send("work")
    work = node.take()
    node.emit(chat.id, {"harness_started": {"token_hash": hash_secret(token)}})
    question = node.stack.connect(token).AskQuestion(text="Which port?").approval
    node.stack.trussctl("approval", "answer", question.id, "5432")

    with ThreadPoolExecutor(1) as threads:
        rewinding = threads.submit(chat.rewind, 1, "instead")
        command = node.take()
        stopped = {"turn_id": work.start_turn.turn_id, "state": TURN_STATE_CANCELLED}
        node.emit(chat.id, {"turn_ended": stopped})
        node.emit(chat.id, {"rewind_ended": {"id": command.rewind.id}})
        rewinding.result()
    assert chat.prompts() == ["instead"]


def test_a_chat_that_last_ran_before_its_harness_had_a_history_is_read_once_it_is_handed_out(node, monkeypatch):
    chat = Chat(node.stack, node.new_session("plain"))
    node.emit(chat.id, {"facts": {"native_id": "own", "capabilities": {"native_terminal": True}}})
    monkeypatch.setitem(HARNESSES[1], "capabilities", {"native_terminal": True, "history": True})
    node.api.RescanHarnesses()

    node.emit("", {"handed_out": {"native_id": "own"}})
    chat.send("on")

    assert node.take().WhichOneof("kind") == "import_history"


def test_a_late_refusal_loses_nothing_that_was_typed(node):
    chat = Chat(node.stack, node.new_session())
    node.converse(chat.id, "first", "reply")
    with refused(Reason.FILE_CHANGED, "a.txt"):
        played(node, lambda: chat.rewind(1, "typed words"), error_name="FILE_CHANGED", error_message="a.txt")
    assert (chat.prompts(), chat.rewinds, chat.session.rewinding) == (["first"], [], False)
    assert "typed words" in chat.notices()

    node.leave()
    with refused(Reason.HOST_OFFLINE):
        chat.rewind(1)
    assert not chat.session.rewinding
