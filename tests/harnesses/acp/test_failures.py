"""What kind of failure ended a turn."""

import signal

import psutil
import pytest

from tests.harnesses.chat import Chat
from tests.support import fake_agent
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1.turn_pb2 import FAILURE_RATE_LIMITED, FAILURE_UNSPECIFIED, TURN_STATE_FAILED, TURN_STATE_INTERRUPTED

LOOSE_WORDS = "Disk quota exceeded at line 429: the rate limit module is overloaded"


@pytest.mark.slow
def test_a_status_makes_a_rate_limit_and_words_do_not(real):
    chat = Chat(real)
    limited = chat.run(real.model.script("a", *[Step("No.", status=429, retry_after=0)] * 40), TURN_STATE_FAILED)
    other = chat.run(real.model.script("b", *[Step(LOOSE_WORDS, status=400)] * 40), TURN_STATE_FAILED)

    assert (limited.failure, other.failure) == (FAILURE_RATE_LIMITED, FAILURE_UNSPECIFIED)


@pytest.mark.parametrize(
    ("base", "error", "failure"),
    [
        ("", {"message": "Try later", "code": 529}, FAILURE_RATE_LIMITED),
        ("", {"message": f"HTTP 429: {LOOSE_WORDS}"}, FAILURE_UNSPECIFIED),
        ("codex", {"message": "Later", "data": {"codexErrorInfo": "usageLimitExceeded"}}, FAILURE_RATE_LIMITED),
        ("codex", {"message": "Later", "data": {"codexErrorInfo": "badRequest"}}, FAILURE_UNSPECIFIED),
        ("hermes", {"message": "HTTP 400: upstream said HTTP 429"}, FAILURE_UNSPECIFIED),
        # They have no record of this chat.
        ("opencode", {"message": LOOSE_WORDS}, FAILURE_UNSPECIFIED),
        ("dsh", {"message": LOOSE_WORDS}, FAILURE_UNSPECIFIED),
    ],
)
def test_only_what_an_agent_declares_is_read(unregistered, base, error, failure):
    unregistered.register(base=base)
    chat, turn = unregistered.begin()
    unregistered.fail_turn(**error)

    turn = chat.finish(turn, TURN_STATE_FAILED)
    assert (turn.failure, turn.error.splitlines()[0]) == (failure, error["message"])


@pytest.mark.parametrize("exits", [True, False])
def test_a_turn_that_an_agent_cancels_unasked_is_not_completed(agent, exits):
    chat, turn = agent.begin()
    agent.end_turn("cancelled")
    if exits:
        agent.exit()

    chat.finish(turn, TURN_STATE_INTERRUPTED if exits else TURN_STATE_FAILED)


def test_an_agent_that_outlives_its_killed_launcher_completes_no_turn(puppet_stack, tmp_path):
    api, pid_file, go = puppet_stack.api, tmp_path / "pid", tmp_path / "go"
    command = ["sh", "-c", f'echo $$ > {pid_file}; "$@"; exit', "sh", *fake_agent.COMMAND, "--stubborn"]
    api.AddHarness(definition={"name": "launched", "command": command})
    session = api.CreateSession(harness="launched", folder=str(tmp_path)).session
    turn = api.SendPrompt(session_id=session.id, text=fake_agent.script({"say": "a"}, {"wait_for": str(go)})).turn
    wait_for(lambda: any(item.text == "a" for item in api.items(session.id)), "the turn to begin")
    launcher = psutil.Process(int(pid_file.read_text()))
    launcher.kill()
    launcher.wait(60)
    go.touch()

    turn = api.wait_turn(turn)
    assert turn.state == TURN_STATE_INTERRUPTED and "SIGKILL" in turn.error


@pytest.mark.slow
@pytest.mark.parametrize("real", ["gemini"], indirect=True)
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_killing_only_a_launcher_interrupts_the_turn(real, signal_number):
    chat = Chat(real)
    turn = chat.send(real.model.script("long", Step("word " * 1000, delay=0.1)))
    wait_for(lambda: chat.items("message")[1:], "the reply to begin", timeout=120)
    (launcher,) = psutil.Process(real.stack.node.pid).children()
    launcher.send_signal(signal_number)

    assert chat.api.wait_turn(turn).state in (TURN_STATE_INTERRUPTED, TURN_STATE_FAILED)
