"""Events as `session/update`s."""

from collections.abc import Iterator, Sequence

import msgspec

from truss_mm import Json, events
from truss_mm.agent import CLEARED
from truss_mm.events import Action, Called, Ran, Record
from truss_mm.history import shown_arguments

# The extension that reports each model call. docs/harness-authors.md is its reference; other clients ignore it.
CALL = "truss/call"


def chunk(speaker: str, text: str, message_id: str) -> Json:
    return {"sessionUpdate": f"{speaker}_chunk", "messageId": message_id, "content": {"type": "text", "text": text}}


def call(called: Called) -> Json:
    fields = {key: value for key, value in msgspec.to_builtins(called).items() if key != "type"}
    return {"sessionUpdate": "session_info_update", "_meta": {CALL: fields}}


def described(action: Action) -> Json:
    """The fields of a tool call, which a request for permission has too."""
    return {
        "toolCallId": action.call.id,
        "name": action.call.name,
        "title": action.title,
        "kind": action.kind,
        "rawInput": shown_arguments(action.call),
        "locations": [{"path": action.path}] if action.path else [],
        "content": _diff(action),
    }


def proposed(action: Action) -> Json:
    return {"sessionUpdate": "tool_call", "status": "pending", **described(action)}


def progress(action: Action, status: str, output: str) -> Json:
    update: Json = {"sessionUpdate": "tool_call_update", "toolCallId": action.call.id, "status": status}
    if output:
        update["content"] = [*_diff(action), {"type": "content", "content": {"type": "text", "text": output}}]
    return update


def finished(ran: Ran) -> Json:
    # The diff says all that there is to say of a change that was made.
    output = "" if ran.action.change and not ran.failed else ran.output
    update = progress(ran.action, "failed" if ran.failed else "completed", output)
    return update if ran.exit_code is None else update | {"rawOutput": {"exit_code": ran.exit_code}}


def id_of_record(number: int) -> str:
    """For a message that is no model's reply. A reply has the id of its call."""
    return f"record-{number}"


def cursor(records: Sequence[Record], count: int) -> Iterator[Json]:
    """The place after this many records, at which a fork can end. There is none until the agent has said something."""
    for number in reversed(range(count)):
        match records[number]:
            case Ran(action):
                anchor = {"type": "tool_call", "toolCallId": action.call.id}
            case events.Replied(text) if text:
                anchor = {"type": "agent_message", "messageId": _id_of_reply(records, number)}
            case events.Compacted() | events.Cleared():
                anchor = {"type": "agent_message", "messageId": id_of_record(number)}
            case _:
                continue
        update = {"sessionUpdate": "cursor_update", "cursorId": str(count), "capabilities": {"fork": {}}}
        yield update | {"anchor": anchor | {"position": "after"}}
        return


def replay(records: Sequence[Record], *, cursors: bool) -> Iterator[Json]:
    for number, record in enumerate(records):
        message_id = id_of_record(number)
        match record:
            case events.Asked(text):
                yield from cursor(records, number) if cursors else []
                yield chunk("user_message", text, message_id)
            case events.Replied(text, thought):
                message_id = _id_of_reply(records, number)
                yield from [chunk("agent_thought", thought, message_id)] if thought else []
                yield from [chunk("agent_message", text, message_id)] if text else []
            case Called():
                yield call(record)
            case Ran(action):
                yield from (proposed(action), finished(record))
            case events.Compacted():
                yield chunk("agent_message", record.report, message_id)
            case events.Cleared():
                yield chunk("agent_message", CLEARED, message_id)
    yield from cursor(records, len(records)) if cursors else []


def _id_of_reply(records: Sequence[Record], number: int) -> str:
    called = records[number - 1]
    return called.id if isinstance(called, Called) else id_of_record(number)


def _diff(action: Action) -> list[Json]:
    change = action.change
    return [{"type": "diff", "path": action.path, "oldText": change.old, "newText": change.new}] if change else []
