"""A fork of a chat can end at any turn."""

import pytest

from tests.mm.client import Refused, calls
from tests.support.scripted_model import Step


def test_a_fork_at_a_cursor_has_what_came_before_it(start):
    mm = start(takes={"session": {"cursors": {}}}).open()
    original = mm.session_id
    mm.prompt("One", calls("bash", command="true"), Step("First."))
    (cursor,) = mm.updates("cursor_update")
    said = mm.updates("agent_message_chunk")[-1]
    assert cursor["anchor"] == {"type": "agent_message", "messageId": said["messageId"], "position": "after"}
    mm.prompt("Two", Step("Second."))
    earlier = mm.history[:-1]
    assert mm.updates("cursor_update")[0] == cursor

    mm.open("session/fork", sessionId=original, cursorId=cursor["cursorId"]).prompt("Instead")
    assert mm.history == [*earlier, {"role": "user", "content": "Instead"}]

    mm.lines.clear()
    mm.open("session/load", sessionId=original)
    assert mm.said() == "First.Second." and mm.updates("cursor_update")[0] == cursor
    for unknown in ("", "0", "-1", "999", "x"):
        with pytest.raises(Refused, match="Invalid params"):
            mm.open("session/fork", sessionId=original, cursorId=unknown)
