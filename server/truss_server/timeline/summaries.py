"""A line for each logged message."""

import re
from collections.abc import Iterator

from google.protobuf.message import Message

from truss_api.enums import word
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.item_pb2 import Item
from truss_api.v1.node_pb2 import DeliverAnswer, Event
from truss_api.v1.task_pb2 import TaskState, TaskTransition
from truss_api.v1.turn_pb2 import TurnState
from truss_server.sessions.handoff import status_word

_MOST_FIELDS = 6


def summary_of(message: Message, answered: Approval | None) -> str:
    match message:
        case DeliverAnswer(answer=answer):
            subject = _asked(answered) if answered else message.approval_id
            return f"{'Allowed' if answer.allowed else 'Denied'}: {subject}{answer.note and f' ({answer.note})'}"
        case TaskTransition():
            return f"Now {word(TaskState, message.after)}. {message.reason}".strip()
        case Event() if message.HasField("item"):
            return _item(message.item)
        case Event() if message.HasField("approval_opened"):
            return f"Asked: {_asked(message.approval_opened)}"
        case Event() if message.HasField("turn_ended"):
            ended = message.turn_ended
            return f"Turn {TurnState.Name(ended.state).rpartition('_')[2].lower()}{ended.error and f': {ended.error}'}"
        case Event():
            return (message.WhichOneof("kind") or "event").replace("_", " ").capitalize()
    name = re.sub(r"(?<=.)(?=[A-Z])", " ", message.DESCRIPTOR.name.removesuffix("Request")).capitalize()
    return ": ".join(filter(None, (name, ", ".join(list(_fields(message))[:_MOST_FIELDS]))))


def _asked(approval: Approval) -> str:
    return approval.tool.command.text or approval.tool.title or approval.title


def _item(item: Item) -> str:
    status = status_word(item.status)
    match item.WhichOneof("kind"):
        case "tool_call":
            return f"{item.tool_call.name or 'Tool'} {status}: {item.tool_call.title}"
        case "call":
            return f"Call {status}: {item.call.model} {item.call.error}"
        case "subagent":
            return f"Subagent {status}: {item.subagent.description or item.subagent.name}"
        case "notice":
            return item.notice.title
        case "checkpoint":
            paths = ", ".join(file.path for file in item.checkpoint.files)
            return f"{'Restored' if item.checkpoint.restored_id else 'Changed'} {paths}"
        case kind:
            return f"{(kind or 'item').capitalize()} {status}"


def _fields(message: Message) -> Iterator[str]:
    """Those that mean something to a person."""
    for field, value in message.ListFields():
        if field.name.endswith(("id", "digest", "time")) or field.name in ("env", "arrangement", "data"):
            continue
        label = field.name.replace("_", " ")
        if isinstance(value, Message):
            yield from _fields(value)
        elif field.enum_type and isinstance(value, int):
            known = field.enum_type.values_by_number
            prefix = known[0].name.removesuffix("UNSPECIFIED")
            yield known[value].name.removeprefix(prefix).lower() if value in known else label
        elif isinstance(value, str):
            yield value[:200]
        elif isinstance(value, bool):
            yield label if value else f"not {label}"
        elif isinstance(value, int | float):
            yield f"{label} {value:g}"
        elif hasattr(value, "items"):
            yield from (f"{key}={each}" for key, each in value.items())
        elif not field.message_type:
            yield " ".join(map(str, value))
