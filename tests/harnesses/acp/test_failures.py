"""What kind of failure ended a turn."""

import pytest

from tests.harnesses.chat import Chat
from tests.support.scripted_model import Step
from truss_api.v1.turn_pb2 import FAILURE_RATE_LIMITED, FAILURE_UNSPECIFIED, TURN_STATE_FAILED

LOOSE_WORDS = "Disk quota exceeded at line 429: the rate limit module is overloaded"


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
    assert (turn.failure, turn.error) == (failure, error["message"])
