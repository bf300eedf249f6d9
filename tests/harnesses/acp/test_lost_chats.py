"""A harness that has lost a chat is given the hub's transcript."""

import shutil

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import requests, script
from tests.harnesses.puppet import SESSION_ID
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1.turn_pb2 import TURN_STATE_CANCELLED, TURN_STATE_FAILED

# Under HOME.
STORED_CHATS = {
    "mm": "**/mm/chats",
    "hermes": ".hermes/state.db*",
    "dsh": ".dsh/sessions",
    "opencode": ".local/share/opencode",
    "gemini": ".gemini/tmp",
    "codex": ".codex/sessions",
}
LOADS = {"loadSession": True}


@pytest.mark.slow
def test_a_real_agent_whose_chats_were_deleted_goes_on_from_the_transcript(real):
    chat = Chat(real)
    chat.run(f"The password is walrus. {script(real, Step('Noted, pelican.'))}")
    chat.close()
    for path in list(real.stack.user_home.glob(STORED_CHATS[real.name])):
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    chat.run(prompt := script(real, Step("Still here.")))

    (notice,) = (item for item in chat.items("notice") if "lost its context" in item.notice.title)
    assert "walrus" in notice.text and prompt not in notice.text
    assert "walrus" in requests(real, prompt)[0] and "pelican" in requests(real, prompt)[0]


def lose(agent, window=200_000):
    """A chat and its second turn, for which a new process is about to be asked for a new conversation."""
    chat, turn = agent.begin(LOADS)
    agent.say("Gone before. " * 1000)
    agent.update("usage_update", used=1, size=window)
    agent.end_turn()
    chat.finish(turn)
    agent.exit()
    wait_for(lambda: not chat.session.harness_running, "the exit to be noticed")
    turn = chat.send("Again.")
    agent.connect(LOADS)
    agent.refuse("session/load", "No such chat")
    agent.connect(LOADS)
    return chat, turn


def test_the_transcript_goes_with_each_prompt_until_one_is_answered(agent):
    chat, turn = lose(agent)
    agent.serve("session/new", sessionId="native-2")
    sent = [agent.take_prompt()]
    agent.fail_turn("No model")
    chat.finish(turn, TURN_STATE_FAILED)
    for prompt in ("Once more.", "And on."):
        turn = chat.send(prompt)
        sent.append(agent.take_prompt())
        agent.say("Yes.")
        agent.end_turn()
        chat.finish(turn)

    (notice,) = (item for item in chat.items("notice") if "No such chat" in item.notice.title)
    assert "User: Go.\n\nAgent: Gone before." in notice.text
    texts = [block["text"] for (block,) in sent]
    assert texts == [f"{notice.text}\n\nAgain.", f"{notice.text}\n\nOnce more.", "And on."]


def test_the_transcript_fits_a_small_window(agent):
    lose(agent, window=4096)
    agent.serve("session/new", sessionId="native-2")

    (block,) = agent.take_prompt()
    assert "Gone before." in block["text"] and len(block["text"]) < 4096


def test_a_chat_that_turns_out_not_to_be_lost_gets_no_transcript(agent):
    chat, turn = lose(agent)
    agent.expect("session/new")
    chat.api.CancelTurn(session_id=chat.id)
    chat.finish(turn, TURN_STATE_CANCELLED)
    wait_for(lambda: not chat.session.harness_running, "the process to end")

    chat.send("Later.")
    agent.connect(LOADS)
    assert agent.serve("session/load")["sessionId"] == SESSION_ID
    assert [block["text"] for block in agent.take_prompt()] == ["Later."]
    assert not [item for item in chat.items("notice") if "lost" in item.notice.title]
