"""Transcripts written through a played node: the rows that no scripted harness gives, and very long chats."""

import uuid

from tests.server.played_node import text
from truss_api.v1.common_pb2 import TOOL_KIND_EXECUTE, TOOL_KIND_READ
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED, SPEAKER_AGENT, SPEAKER_USER
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

ITEMS_A_TURN = 10
REPLY = """Reply {0}. Each line is rounded **before** the sum, so three lines of `3.333` lose a cent.

- Round once, after the sum
- Keep the shares exact

```python
def refund_total(lines):
    return cents(sum(line.share for line in lines))
```
"""


def item(item_id, words="", status=ITEM_STATUS_COMPLETED, **fields):
    """The events that write one item."""
    return [{"item": {"id": item_id, "status": status, **fields}}, *([text(item_id, words)] if words else [])]


def said(item_id, words, speaker=SPEAKER_AGENT, **fields):
    return item(item_id, words, message={"speaker": speaker}, **fields)


def ran(item_id, command, output="", exit_code=None, **fields):
    call = {"kind": TOOL_KIND_EXECUTE, "title": command, "command": {"text": command}, "exit_code": exit_code}
    return item(item_id, output, tool_call=call, **fields)


def read(item_id, name, **fields):
    call = {"kind": TOOL_KIND_READ, "title": name, "paths": [f"/project/{name}"]}
    return item(item_id, "its text", tool_call=call, **fields)


def asked(**fields):
    return {"approval_opened": {"id": uuid.uuid4().hex, **fields}}


def whole_turn(number):
    """Its items have the ids NUMBER-prompt, NUMBER-run, NUMBER-call, NUMBER-reply and so on."""
    turn_id, prompt = uuid.uuid4().hex, f"Prompt {number}."
    return [
        {"turn_started": {"turn_id": turn_id, "prompt": {"text": prompt}}},
        *said(f"{number}-prompt", prompt, SPEAKER_USER, turn_id=turn_id),
        *item(f"{number}-first-call", call={}, turn_id=turn_id),
        *item(f"{number}-thought", "Where is the rounding?", thought={}, turn_id=turn_id),
        *said(f"{number}-aside", "I will read the code first.", turn_id=turn_id),
        *(event for name in "abc" for event in read(f"{number}-{name}", f"{name}.py", turn_id=turn_id)),
        *ran(f"{number}-run", f"pytest -k case_{number}", f"output {number}", turn_id=turn_id),
        *item(f"{number}-call", call={}, turn_id=turn_id),
        *said(f"{number}-reply", REPLY.format(number), turn_id=turn_id),
        {"turn_ended": {"turn_id": turn_id, "state": TURN_STATE_COMPLETED}},
    ]


def long_chat(node, items):
    session_id = node.new_session(title=f"{items} items")
    numbers = range(1, items // ITEMS_A_TURN + 1)
    for start in range(0, len(numbers), 50):
        node.emit(session_id, *(event for number in numbers[start : start + 50] for event in whole_turn(number)))
    return session_id
